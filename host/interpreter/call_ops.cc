// Calls, If, Case and While, and the ops that only look at a value.

#include <algorithm>

#include "host/interpreter/builtins.h"
#include "host/interpreter/numbers.h"

namespace grapnel::host {
namespace {

using Values = Interpreter::Values;

Values Take(std::span<Value> values) {
  return {std::make_move_iterator(values.begin()), std::make_move_iterator(values.end())};
}

std::span<const grapnel_string> FunctionsIn(const OpRun& op, std::string_view attr) {
  return op.node.attr(attr)->Items<grapnel_string>(GRAPNEL_ATTR_FUNCTION);
}

std::string_view FunctionIn(const OpRun& op, std::string_view attr) {
  return FunctionsIn(op, attr).empty() ? "" : FromC(FunctionsIn(op, attr).front());
}

absl::Status GiveAll(OpRun& op, Values results) {
  if (results.size() != op.outputs.size())
    return Error("its function gives ", results.size(), " results, not ", op.outputs.size());
  for (size_t port = 0; port < results.size(); ++port) {
    const TensorPtr& tensor = results[port].tensor;
    if (tensor && !Fits(op.node.typing->outputs[port], tensor->dtype))
      return Error("result ", port, " of its function is of another type");
  }
  std::ranges::move(results, op.outputs.begin());
  return absl::OkStatus();
}

absl::Status CallWith(OpRun& op, std::string_view function, std::span<Value> arguments) {
  ASSIGN_OR_RETURN(Values results,
                   op.interpreter.Call(op.graph.model(), function, Take(arguments)));
  return GiveAll(op, std::move(results));
}

// A scalar is true unless it is zero or empty, and any other tensor unless it has no elements.
absl::StatusOr<bool> IsTrue(const Value& value) {
  ASSIGN_OR_RETURN(const TensorPtr tensor, TensorIn(value));
  if (tensor->rank > 0) return tensor->elements > 0;
  if (tensor->dtype == GRAPNEL_DT_STRING) return !tensor->element(0).empty();
  if (!FloatFormatOf(tensor->dtype)) return tensor->integer(0) != 0;
  double number = 0;
  ReadFloats(*tensor, 0, {&number, 1});
  return number != 0;
}

absl::Status RunCall(OpRun& op) { return CallWith(op, FunctionIn(op, "f"), op.inputs); }

absl::Status RunIf(OpRun& op) {
  ASSIGN_OR_RETURN(const bool holds, IsTrue(op.inputs[0]));
  return CallWith(op, FunctionIn(op, holds ? "then_branch" : "else_branch"), op.inputs.subspan(1));
}

absl::Status RunCase(OpRun& op) {
  ASSIGN_OR_RETURN(const int64_t index, op.integer(0));
  const auto branches = FunctionsIn(op, "branches");
  if (branches.empty()) return Error("it has no branches");
  return CallWith(op, FromC(branches[std::min<uint64_t>(index, branches.size() - 1)]),
                  op.inputs.subspan(1));
}

absl::Status RunWhile(OpRun& op) {
  for (Values state = Take(op.inputs);;) {
    ASSIGN_OR_RETURN(const Values verdict,
                     op.interpreter.Call(op.graph.model(), FunctionIn(op, "cond"), state));
    if (verdict.size() != 1) return Error("its condition gives ", verdict.size(), " results");
    ASSIGN_OR_RETURN(const bool goes_on, IsTrue(verdict[0]));
    if (!goes_on) return GiveAll(op, std::move(state));
    ASSIGN_OR_RETURN(
        state, op.interpreter.Call(op.graph.model(), FunctionIn(op, "body"), std::move(state)));
  }
}

absl::Status RunToBool(OpRun& op) {
  ASSIGN_OR_RETURN(const bool holds, IsTrue(op.inputs[0]));
  return op.Give(0, ScalarOf(GRAPNEL_DT_BOOL, holds));
}

absl::Status RunAssert(OpRun& op) {
  ASSIGN_OR_RETURN(const int64_t holds, op.integer(0));
  return holds != 0 ? absl::OkStatus() : Error("the assertion failed");
}

absl::Status RunFakeParam(OpRun& op) {
  op.outputs[0] = Value::Unknown(Unsupported("the value of a FakeParam is not defined"));
  return absl::OkStatus();
}

constexpr BuiltinOp kCallOps[] = {
    {"PartitionedCall", RunCall},
    {"StatefulPartitionedCall", RunCall},
    {"If", RunIf},
    {"StatelessIf", RunIf},
    {"Case", RunCase},
    {"StatelessCase", RunCase},
    {"While", RunWhile},
    {"StatelessWhile", RunWhile},
    {"ToBool", RunToBool},
    {"Assert", RunAssert},
    {"FakeParam", RunFakeParam},
    // These may pass on a list or a handle, which no evaluator can.
    {"IdentityN", Forward},
    {"RefIdentity", Forward},
    {"StopGradient", Forward},
    {"PreventGradient", Forward},
    {"Print", Forward},
    {"PrintV2", Forward},
};

}  // namespace

absl::Status CallByName(OpRun& op) { return CallWith(op, op.node.op, op.inputs); }

std::span<const BuiltinOp> CallOps() { return kCallOps; }

}  // namespace grapnel::host
