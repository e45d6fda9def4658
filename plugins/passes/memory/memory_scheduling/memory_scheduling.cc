// Orders work for a lower peak, at no cost in time.
//
//   a = Big(x)   small_a = Sum(a)          a = Big(x)             small_a = Sum(a)
//   b = Big(x)   small_b = Sum(b)    ->    b = Big(x, ^small_a)   small_b = Sum(b)
//
// TensorFlow runs nodes first ready, first run, so it holds `a` and `b` at once. Control edges make
// each node that allocates or frees memory wait for the one before it in a leaner order. A wide
// AddN becomes a chain of sums if that lowers the peak further.
//
// An edge only removes orders that TensorFlow was free to choose, and AddN leaves the order of its
// terms open. The pass declines a graph that fits, and a result whose simulated peak is no lower.
// It adds no edge inside a loop or a branch, nor one that would give a fetch a new effect or input.
#include <grapnel/plugin.hpp>

#include <grapnel/sdk/memory/dataflow.hpp>
#include <grapnel/sdk/memory/plan.hpp>

namespace grapnel::memory {
namespace {

struct Outcome {
  DeviceBytes peaks;
  Edits edits;
  int64_t sums = 0;
};

Outcome Schedule(Task task, bool accumulates) {
  const int64_t sums = accumulates ? AccumulateInSteps(task, 0) : 0;
  if (accumulates && sums == 0) return {PeaksOf(task.run), {}};
  const Dataflow flow = InLeanOrder(task);
  if (sums == 0 && !IsNearer(flow.Peaks(), Dataflow::Of(task).Peaks(), task.limits)) {
    return {PeaksOf(task.run), {}};
  }
  Plan plan;
  for (Id step = 0; step < flow.step_count(); ++step) plan.push_back({Action::kRun, step});
  Edits edits = Apply(flow, plan, Ordering::kStrict);
  // Partial sums can be all the order that is needed.
  if (!edits.first && sums > 0) edits.first = task.graph.NodesWithOp("AddN").list().back();
  return {PeaksOf(Simulate(task.graph)), edits, sums};
}

Node Fit(const Task& task, Context context) {
  DeviceBytes best_peaks = PeaksOf(task.run);
  std::optional<bool> best;
  for (const bool accumulates : {false, true}) {
    if (Excess(best_peaks, task.limits) == 0) break;
    const Trial trial;
    const Outcome outcome = Schedule(task, accumulates);
    if (!IsNearer(outcome.peaks, best_peaks, task.limits)) continue;
    best_peaks = outcome.peaks;
    best = accumulates;
  }
  if (!best) return {};
  const Outcome outcome = Schedule(task, *best);
  outcome.edits.Count(context);
  if (outcome.sums > 0) context.Count(kSumsCounter, outcome.sums);
  return outcome.edits.first;
}

struct MemoryScheduling : FittingPass {
  static constexpr auto kName = "memory_scheduling";
  static constexpr auto kSummary = "Orders work and accumulates wide sums, for a lower peak.";

  void Run(Model model, Context context) const {
    FitModel(model, context, Technique::kScheduling, {},
             [&](const Task& task) { return Fit(task, context); });
  }
};

}  // namespace
}  // namespace grapnel::memory

GRAPNEL_PLUGIN("memory_scheduling", "1.0", grapnel::memory::MemoryScheduling)
