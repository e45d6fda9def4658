#include "grapnel/sdk/memory/plan.hpp"

#include "grapnel/sdk/memory/dataflow.hpp"

namespace grapnel::memory {
namespace {

bool IsWideSum(Node node) {
  // A sum of variants is one of lists or datasets, whose sizes are not known.
  return node.is("AddN") && node.input_count() > 2 && node.is_pure() && !node.is_pinned() &&
         node.output().type() != DType::kVariant;
}

void Accumulate(const Step& sum) {
  std::vector<std::pair<Id, Output>> terms;
  for (size_t slot = 0; slot < sum.inputs.size(); ++slot) {
    terms.emplace_back(sum.inputs[slot], sum.node.input(slot));
  }
  std::ranges::sort(terms);
  Output total = terms.front().second;
  for (size_t i = 1; i + 1 < terms.size(); ++i) {
    const Node partial = Builder(sum.node).Op("AddN", {total, terms[i].second});
    partial.Protect();
    total = partial;
  }
  sum.node.SetInputs({total, terms.back().second});
}

}  // namespace

int64_t AccumulateInSteps(Task& task, double share_of_limit) {
  if (std::ranges::none_of(task.graph.NodesWithOp("AddN").list(), IsWideSum)) return 0;
  const Dataflow flow = Dataflow::Of(task);
  int64_t count = 0;
  for (const Step& step : flow.steps) {
    if (!step.is_repeatable || step.reads.size() <= 2 || !IsWideSum(step.node)) continue;
    const double spared = (step.reads.size() - 2) * flow.buffers[step.reads.front()].bytes;
    const double limit = task.limits[step.device];
    if (limit == kUnlimited || spared <= share_of_limit * limit) continue;
    Accumulate(step);
    ++count;
  }
  if (count > 0) task.run = Simulate(task.graph);
  return count;
}

}  // namespace grapnel::memory
