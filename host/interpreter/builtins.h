// The ops that the interpreter runs itself. They move values and never compute one.
#ifndef GRAPNEL_HOST_INTERPRETER_BUILTINS_H_
#define GRAPNEL_HOST_INTERPRETER_BUILTINS_H_

#include "host/interpreter/interpreter.h"

namespace grapnel::host {

// One run of one node. Its inputs are alive, and it may move from them.
struct OpRun {
  absl::StatusOr<TensorPtr> tensor(size_t slot) const { return TensorIn(inputs[slot]); }
  // Of a tensor with one element.
  absl::StatusOr<int64_t> integer(size_t slot) const;
  absl::StatusOr<std::vector<int64_t>> integers(size_t slot) const;
  int64_t number(std::string_view attr) const { return node.attr(attr)->number(); }
  PartialShape shape(std::string_view attr) const;

  template <typename Kind>
  absl::StatusOr<Kind*> object(size_t slot) const {
    const Value& value = inputs[slot];
    if (value.object) RETURN_IF_ERROR(value.object->unknown);
    if (Kind* found = value.As<Kind>()) return found;
    return Unsupported("input ", slot, " is no handle of the kind that it needs");
  }

  // The object that the node's `shared_name` or its own name stands for.
  std::shared_ptr<Object>& SharedObject() const;
  absl::Status CheckMayWrite() const;
  // Null is a tensor that was too large to make.
  absl::Status Give(size_t port, TensorPtr result) const;

  Interpreter& interpreter;
  const Graph& graph;
  const Node& node;
  std::span<Value> inputs;
  std::span<Value> outputs;
};

// The most elements of a list, an array, a stack, a table or a vector of indices.
inline constexpr int64_t kMaxContainerSize = 1 << 22;

struct BuiltinOp {
  std::string_view name;
  Builtin run;
};

// Whether it initializes a lookup table, in a way that the interpreter knows or not.
bool FillsTable(const Node& node);

// One table to a file.
std::span<const BuiltinOp> CallOps();
std::span<const BuiltinOp> ContainerOps();
std::span<const BuiltinOp> TableOps();
std::span<const BuiltinOp> VariableOps();

// Outputs are inputs.
absl::Status Forward(OpRun& op);
// Of a node whose op is the name of a function.
absl::Status CallByName(OpRun& op);
absl::StatusOr<TensorPtr> TensorOfVariable(Variable& variable, DType type);

// Whether a tensor of these sizes is of that shape.
bool Allows(const PartialShape& shape, std::span<const int64_t> dims);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_BUILTINS_H_
