// Variables of both kinds, and restoring them. An update is an op on the variable's value, which
// the evaluators compute.

#include <algorithm>

#include "host/interpreter/builtins.h"
#include "host/interpreter/numbers.h"
#include "host/interpreter/samples.h"

namespace grapnel::host {
namespace {

// A string as a template's argument.
template <size_t kSize>
struct OpName {
  constexpr OpName(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }
  char text[kSize] = {};
};

absl::StatusOr<TensorPtr> Current(const OpRun& op, DType type, size_t slot = 0) {
  ASSIGN_OR_RETURN(Variable* const variable, op.object<Variable>(slot));
  return TensorOfVariable(*variable, WithoutRef(type));
}

// An op on a reference gives that reference.
absl::Status Store(OpRun& op, TensorPtr tensor, const absl::Status& unknown = {}) {
  RETURN_IF_ERROR(op.CheckMayWrite());
  auto* variable = op.inputs[0].As<Variable>();
  if (variable == nullptr) return op.object<Variable>(0).status();
  if (const auto buffer = std::exchange(variable->buffer, nullptr)) buffer->is_overwritten = true;
  variable->tensor = std::move(tensor);
  variable->unknown = unknown;
  variable->was_written = true;
  return Forward(op);
}

std::shared_ptr<Variable> NewVariable(const OpRun& op) {
  auto variable = std::make_shared<Variable>();
  const PartialShape shape = op.shape("shape");
  if (!op.interpreter.seeds_variables || !shape || !ElementCount(*shape)) return variable;
  uint64_t seed = 0;
  const std::string_view shared = op.node.attr("shared_name")->string();
  for (const unsigned char letter : shared.empty() ? op.node.name : shared)
    seed = Random(seed + letter).Bits();
  variable->make_tensor = [=, type = static_cast<DType>(op.number("dtype")),
                           limit = op.interpreter.limits.tensor_bytes](DType /*read_as*/) {
    Random random(seed);
    // A vector may be a variance, of which a root is taken.
    return Sample(type, *shape, shape->size() > 1 ? Spread::kOrdinary : Spread::kPositive, 2,
                  random, limit);
  };
  return variable;
}

absl::Status RunHandle(OpRun& op) {
  std::shared_ptr<Object>& variable = op.SharedObject();
  if (!variable) variable = NewVariable(op);
  op.outputs[0].object = variable;
  return absl::OkStatus();
}

absl::Status RunRead(OpRun& op) {
  if (op.inputs.size() != op.outputs.size()) return Error("it has not one type for each variable");
  for (size_t port = 0; port < op.outputs.size(); ++port) {
    ASSIGN_OR_RETURN(op.outputs[port].tensor, Current(op, op.node.typing->outputs[port], port));
  }
  return absl::OkStatus();
}

absl::Status RunAssign(OpRun& op) {
  const absl::StatusOr<TensorPtr> value = op.tensor(1);
  if (!value.ok()) return Store(op, nullptr, value.status());
  const auto* variable = op.inputs[0].As<Variable>();
  if (variable != nullptr && variable->tensor && op.number("validate_shape") != 0 &&
      !std::ranges::equal(variable->tensor->shape(), (*value)->shape())) {
    return Error("the value is of another shape than the variable");
  }
  return Store(op, *value);
}

absl::Status RunIsInitialized(OpRun& op) {
  ASSIGN_OR_RETURN(const Variable* const variable, op.object<Variable>(0));
  return op.Give(0, ScalarOf(GRAPNEL_DT_BOOL, variable->tensor || variable->make_tensor));
}

absl::Status RunShape(OpRun& op) {
  ASSIGN_OR_RETURN(const TensorPtr value, Current(op, GRAPNEL_DT_INVALID));
  const auto rank = static_cast<int64_t>(value->rank);
  return op.Give(0, FromIntegers(op.node.output_type(0), {&rank, 1}, value->shape()));
}

// `pure` on the variable's value and the node's other inputs, with the node's attributes.
absl::StatusOr<TensorPtr> Apply(OpRun& op, std::string_view pure, DType type,
                                TensorPtr last = nullptr) {
  std::vector<TensorPtr> inputs;
  ASSIGN_OR_RETURN(inputs.emplace_back(), Current(op, type));
  for (size_t slot = 1; slot < op.inputs.size(); ++slot) {
    ASSIGN_OR_RETURN(inputs.emplace_back(), op.tensor(slot));
  }
  if (last) inputs.push_back(std::move(last));
  return op.interpreter.Evaluate(pure, std::move(inputs), op.node.attrs);
}

absl::Status RunGather(OpRun& op) {
  const TensorPtr axis = ScalarOf(GRAPNEL_DT_INT32, op.number("batch_dims"));
  ASSIGN_OR_RETURN(op.outputs[0].tensor, Apply(op, "GatherV2", op.node.output_type(0), axis));
  return absl::OkStatus();
}

absl::Status RunGatherNd(OpRun& op) {
  ASSIGN_OR_RETURN(op.outputs[0].tensor, Apply(op, "GatherNd", op.node.output_type(0)));
  return absl::OkStatus();
}

absl::Status Update(OpRun& op, std::string_view pure) {
  const DType type = op.node.typing->inputs.back();
  ASSIGN_OR_RETURN(const TensorPtr before, Current(op, type));
  ASSIGN_OR_RETURN(TensorPtr after, Apply(op, pure, type));
  if (!std::ranges::equal(before->shape(), after->shape()))
    return Error("the update is of another shape than the variable");
  return Store(op, std::move(after));
}

template <OpName kPure>
absl::Status RunUpdate(OpRun& op) {
  return Update(op, kPure.text);
}

// Each index picks a row, so it is a list of one coordinate.
template <OpName kPure>
absl::Status RunScatter(OpRun& op) {
  ASSIGN_OR_RETURN(const TensorPtr indices, op.tensor(1));
  Dims dims(indices->shape().begin(), indices->shape().end());
  dims.push_back(1);
  op.inputs[1] = {indices->Reshaped(dims)};
  return Update(op, kPure.text);
}

absl::Status RunGradientDescent(OpRun& op) {
  ASSIGN_OR_RETURN(const TensorPtr rate, op.tensor(1));
  ASSIGN_OR_RETURN(const TensorPtr gradient, op.tensor(2));
  ASSIGN_OR_RETURN(TensorPtr step, op.interpreter.Evaluate("Mul", {gradient, rate}));
  op.inputs[1] = {std::move(step)};
  op.inputs = op.inputs.first(2);
  return Update(op, "Sub");
}

// The model's own checkpoint is read, whatever prefix the graph gives.
absl::Status RunRestore(OpRun& op) {
  Checkpoint* checkpoint = op.graph.model().checkpoint.get();
  if (checkpoint == nullptr) return Unsupported("there is no checkpoint; --checkpoint names one");
  ASSIGN_OR_RETURN(const TensorPtr keys, op.tensor(1));
  ASSIGN_OR_RETURN(const TensorPtr slices, op.tensor(2));
  if (keys->elements != std::ssize(op.outputs) || slices->elements != keys->elements)
    return Error("it has not one name for each tensor");
  for (int64_t port = 0; port < keys->elements; ++port) {
    const std::string_view key = keys->element(port);
    ASSIGN_OR_RETURN(const std::optional<int64_t> size, checkpoint->SizeOf(key));
    if (!size) {
      op.outputs[port] = Value::Unknown(
          Unsupported("the checkpoint does not hold ", Quoted(key), " as numbers or strings"));
      continue;
    }
    ASSIGN_OR_RETURN(op.outputs[port].tensor, checkpoint->Read(key, slices->element(port)));
    if (op.outputs[port].tensor->dtype != op.node.typing->outputs[port])
      return Error("the checkpoint holds ", Quoted(key), " with another type");
  }
  return absl::OkStatus();
}

constexpr BuiltinOp kVariableOps[] = {
    {"VarHandleOp", RunHandle},
    {"Variable", RunHandle},
    {"VariableV2", RunHandle},
    {"ReadVariableOp", RunRead},
    {"_ReadVariablesOp", RunRead},
    {"Assign", RunAssign},
    {"AssignVariableOp", RunAssign},
    {"IsVariableInitialized", RunIsInitialized},
    {"VarIsInitializedOp", RunIsInitialized},
    {"VariableShape", RunShape},
    {"ResourceGather", RunGather},
    {"ResourceGatherNd", RunGatherNd},
    {"AssignAdd", RunUpdate<"AddV2">},
    {"AssignAddVariableOp", RunUpdate<"AddV2">},
    {"AssignSub", RunUpdate<"Sub">},
    {"AssignSubVariableOp", RunUpdate<"Sub">},
    {"StridedSliceAssign", RunUpdate<"TensorStridedSliceUpdate">},
    {"ResourceStridedSliceAssign", RunUpdate<"TensorStridedSliceUpdate">},
    {"ScatterNdUpdate", RunUpdate<"TensorScatterUpdate">},
    {"ResourceScatterNdUpdate", RunUpdate<"TensorScatterUpdate">},
    {"ScatterNdAdd", RunUpdate<"TensorScatterAdd">},
    {"ResourceScatterNdAdd", RunUpdate<"TensorScatterAdd">},
    {"ScatterNdSub", RunUpdate<"TensorScatterSub">},
    {"ResourceScatterNdSub", RunUpdate<"TensorScatterSub">},
    {"ScatterUpdate", RunScatter<"TensorScatterUpdate">},
    {"ResourceScatterUpdate", RunScatter<"TensorScatterUpdate">},
    {"ScatterAdd", RunScatter<"TensorScatterAdd">},
    {"ResourceScatterAdd", RunScatter<"TensorScatterAdd">},
    {"ScatterSub", RunScatter<"TensorScatterSub">},
    {"ResourceScatterSub", RunScatter<"TensorScatterSub">},
    {"ApplyGradientDescent", RunGradientDescent},
    {"ResourceApplyGradientDescent", RunGradientDescent},
    {"RestoreV2", RunRestore},
};

}  // namespace

absl::StatusOr<TensorPtr> TensorOfVariable(Variable& variable, DType type) {
  if (!variable.tensor && variable.make_tensor) {
    variable.tensor = variable.make_tensor(type);
    if (!variable.tensor) return Unsupported("no value can be made up for the variable");
  }
  if (!variable.tensor) return Error("the variable has no value yet");
  if (!Fits(variable.tensor->dtype, type)) return Error("the variable is of another type");
  return variable.tensor;
}

std::span<const BuiltinOp> VariableOps() { return kVariableOps; }

}  // namespace grapnel::host
