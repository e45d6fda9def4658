// Calls, branches and loops.
//
// A symbol that a body makes stands for a size in one run of that body. Another call or the next
// iteration gives it another value, so it must not get out: only the symbols that went in do.
#include <algorithm>

#include "grapnel/graph.hpp"
#include "shape_functions/families.h"
#include "shape_functions/shape_algebra.h"

namespace grapnel::shapes {
namespace {

/// The symbols that some facts hold.
class Symbols {
 public:
  explicit Symbols(List<Facts> all) {
    for (const Facts facts : all) Collect(facts);
    std::ranges::sort(symbols_);
  }

  /// `facts` without any other symbol.
  Facts Confine(Facts facts) const {
    Shape shape = facts.shape();
    for (Dim& size : shape.dims()) size = Confine(size);
    auto values = facts.values();
    if (values) {
      for (Dim& value : *values) value = Confine(value);
    }
    const Facts plain = WithValues(shape, values);
    if (!IsContainer(facts)) return plain;
    return plain.Holding(Confine(facts.element()), Confine(facts.length()), facts.is_unwritten());
  }

 private:
  static bool IsContainer(Facts facts) {
    return facts.raw()->element != nullptr || facts.is_unwritten() || !IsUnknown(facts.length());
  }

  void Collect(Dim dim) {
    if (dim.is_symbol()) symbols_.push_back(dim.raw());
  }
  void Collect(Facts facts) {
    const Shape shape = facts.shape();
    for (const Dim size : shape.dims()) Collect(size);
    for (const Dim value : facts.values().value_or(std::vector<Dim>())) Collect(value);
    Collect(facts.length());
    if (IsContainer(facts)) Collect(facts.element());
  }
  Dim Confine(Dim dim) const {
    return dim.known() || std::ranges::binary_search(symbols_, dim.raw()) ? dim : Dim();
  }

  std::vector<grapnel_dim> symbols_;
};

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
  const Symbols outer(arguments);
  for (Facts& result : results) result = outer.Confine(result);
  return results;
}

std::vector<Facts> JoinEach(std::vector<Facts> facts, List<Facts> others) {
  for (size_t i = 0; i < facts.size(); ++i) facts[i] = facts[i].Join(others[i]);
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

void Forward(ShapeCall call) { SetOutputs(call, std::vector(call.output_count(), call.input(0))); }

void Merge(ShapeCall call) {
  Facts joined = call.input(0);
  for (size_t slot = 1; slot < call.input_count(); ++slot) joined = joined.Join(call.input(slot));
  SetOutputs(call, {joined, Shape{}});
}

/// The loop's Merge keeps only what the value that entered has too, but an unwritten container
/// takes its elements from the back edge. So those keep only the symbols that entered with the
/// container.
void NextIteration(ShapeCall call) {
  const Facts next = call.input(0);
  if (next.element().rank() < 0) return call.SetOutput(0, next);
  std::vector<Facts> entered;
  for (const Use& use : call.node().uses()) {
    for (const Output input : use.reader.inputs()) {
      if (input.node().is("Enter")) entered.push_back(input.facts());
    }
  }
  call.SetOutput(0, Symbols(entered).Confine(next));
}

constexpr ShapeRule kRules[] = {
    {"PartitionedCall StatefulPartitionedCall", Call},
    {"If StatelessIf", If},
    {"Case StatelessCase", Case},
    {"StatelessWhile While", While},
    {"Enter Exit LoopCond RefEnter RefExit RefNextIteration RefSwitch Switch _SwitchN", Forward},
    {"Merge RefMerge", Merge},
    {"NextIteration", NextIteration},
    {"DeviceIndex ToBool", Like<kScalar>},
};

}  // namespace

constinit const ShapeFunctions kControlFlowShapes = {
    "control_flow_shapes", "Calls, branches and loops, in both forms.", kRules};

}  // namespace grapnel::shapes
