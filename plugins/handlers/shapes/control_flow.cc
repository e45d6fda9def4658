// Calls, branches and loops. The host keeps the symbols that a function makes from getting out of
// it, and closes the back edges of Switch/Merge loops.
#include <algorithm>

#include "families.h"
#include "grapnel/graph.hpp"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

std::vector<Facts> InputsFrom(ShapeCall call, size_t first) {
  std::vector<Facts> inputs;
  for (size_t slot = first; slot < call.input_count(); ++slot) inputs.push_back(call.input(slot));
  return inputs;
}

void SetOutputs(ShapeCall call, List<Facts> results) {
  for (size_t port = 0; port < results.size(); ++port) call.SetOutput(port, results[port]);
}

/// What `function` returns, one for each output of the node.
std::vector<Facts> Results(ShapeCall call, std::string_view function, List<Facts> arguments) {
  std::vector<Facts> results = call.InferFunction(Model().FindFunction(function), arguments);
  if (results.size() != call.output_count()) return {call.output_count(), Shape::Unknown()};
  return results;
}

/// What holds for a tensor that is either of two, whose symbols are both the caller's.
///
/// `Facts::Join` must allow for a back edge, so it lets no new symbol into an unwritten container.
/// Here every symbol means the same throughout, and the batch of a list that a loop fills is kept.
Facts Either(Facts a, Facts b) {
  const Facts joined = a.Join(b);
  if (a.is_unwritten() == b.is_unwritten()) return joined;
  const Facts items = (a.is_unwritten() ? b : a).element();
  const Shape declared = (a.is_unwritten() ? a : b).element().shape();
  return joined.Holding(items.Join(Refine(declared, items.shape())), joined.length());
}

std::vector<Facts> JoinEach(std::vector<Facts> facts, List<Facts> others) {
  for (size_t i = 0; i < facts.size(); ++i) facts[i] = Either(facts[i], others[i]);
  return facts;
}

void Call(ShapeCall call) {
  SetOutputs(call, Results(call, call.attr("f").function(), InputsFrom(call, 0)));
}

/// Every branch is inferred, since passes see its body, but only one counts if it is `taken`.
void Branch(ShapeCall call, List<std::string_view> branches, std::optional<size_t> taken) {
  const std::vector<Facts> arguments = InputsFrom(call, 1);
  std::vector<Facts> joined;
  for (size_t index = 0; index < branches.size(); ++index) {
    std::vector<Facts> results = Results(call, branches[index], arguments);
    if (taken && index != *taken) continue;
    joined = joined.empty() ? std::move(results) : JoinEach(std::move(joined), results);
  }
  SetOutputs(call, joined);
}

void If(ShapeCall call) {
  // A condition that is no scalar is true if it has elements, whatever they are.
  const Dim condition = call.input(0).rank() == 0 ? call.input(0).scalar() : Dim();
  std::optional<size_t> taken;
  if (condition.known()) taken = condition == 0 ? 1 : 0;
  Branch(call, {call.attr("then_branch").function(), call.attr("else_branch").function()}, taken);
}

void Case(ShapeCall call) {
  const std::vector<std::string_view> branches = call.attr("branches").functions();
  const Dim index = call.input(0).scalar();
  std::optional<size_t> taken;
  // An index that is out of range, at either end, takes the last branch.
  if (index.known()) taken = std::min(static_cast<size_t>(index.value()), branches.size() - 1);
  Branch(call, branches, taken);
}

/// Each round of a loop's inference loses a fact, but a body that shifts its variables along loses
/// only one a round. After this many rounds all are given up.
constexpr int kMaxRounds = 16;

void While(ShapeCall call) {
  const std::string_view body = call.attr("body").function();
  std::vector<Facts> variables = InputsFrom(call, 0);
  if (variables.size() != call.output_count()) return;
  for (int round = 1;; ++round) {
    std::vector<Facts> widened = JoinEach(variables, Results(call, body, variables));
    if (widened == variables || round > kMaxRounds) break;
    if (round == kMaxRounds) std::ranges::fill(widened, Facts(Shape::Unknown()));
    variables = std::move(widened);
  }
  call.InferFunction(Model().FindFunction(call.attr("cond").function()), variables);
  SetOutputs(call, variables);
}

void ForwardToAll(ShapeCall call) {
  SetOutputs(call, std::vector(call.output_count(), call.input(0)));
}

void Merge(ShapeCall call) {
  if (call.input_count() == 0) return;
  Facts joined = call.input(0);
  for (size_t slot = 1; slot < call.input_count(); ++slot)
    joined = Either(joined, call.input(slot));
  SetOutputs(call, {joined, Shape{}});
}

constexpr ShapeRule kControlFlowRules[] = {
    {"PartitionedCall StatefulPartitionedCall", Call},
    {"If StatelessIf", If},
    {"Case StatelessCase", Case},
    {"StatelessWhile While", While},
    {"Enter Exit LoopCond NextIteration RefEnter RefExit RefNextIteration RefSwitch Switch "
     "_SwitchN",
     ForwardToAll},
    {"Merge RefMerge", Merge},
    {"DeviceIndex ToBool", Like<kScalar>},
};

}  // namespace

constinit const ShapeFunctions kControlFlowShapes = {
    "control_flow_shapes", "Calls, branches and loops, in both forms.", kControlFlowRules};

}  // namespace grapnel::shapes
