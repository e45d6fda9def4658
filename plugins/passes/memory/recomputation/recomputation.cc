// Frees tensors early and computes them again where they are needed, trading time for memory.
//
//   a = F(x)                     a = F(x)
//   b = G(a)                     b = G(a)
//   ...  (the peak)       ->     ...
//   y = H(a, g)                  again = F(x, ^g)
//                                y = H(again, g)
//
// eviction.cc chooses the tensors. Control edges hold each copy back until its turn, which also
// keeps TensorFlow from merging it with its original.
//
// Only pure nodes are copied, and a copy reads the values that its original read, so it gives the
// same bits. A variable that is updated in place waits for the copies that read it. Nothing in a
// loop or a branch is copied. The pass declines a graph that fits, unless a node carries
// `_recompute_hint`, and stops short of the limit rather than exceed `max_slowdown`.
#include <grapnel/plugin.hpp>

#include <grapnel/sdk/memory/dataflow.hpp>
#include <grapnel/sdk/memory/plan.hpp>
#include "eviction.h"

namespace grapnel::memory {
namespace {

// A sum whose terms take this much of the limit would undo the savings.
constexpr double kWideSumShare = 0.25;
constexpr int kMaxSimulations = 3;
// The search for the lowest budget that can be met stops when it is known to this factor.
constexpr double kBudgetPrecision = 0.02;
constexpr int kMaxBisections = 12;

bool Recomputes(const std::optional<Plan>& plan) {
  return plan && std::ranges::any_of(*plan, [](Action a) { return a.kind == Action::kRecompute; });
}

// The quickest plan for the lowest budgets that can be met, which lie above `aims`.
std::optional<Plan> PlanNearest(const Prospects& prospects, const DeviceBytes& aims,
                                double max_seconds) {
  std::optional<Plan> best;
  const DeviceBytes peaks = prospects.flow.Peaks();
  double missed = 0;
  double met = 1;
  for (int round = 0; round < kMaxBisections; ++round) {
    const double share = (missed + met) / 2;
    if (auto plan = PlanEvictions(prospects, Loosened(aims, peaks, share), max_seconds)) {
      best = std::move(plan);
      met = share;
    } else {
      missed = share;
    }
    const DeviceBytes low = Loosened(aims, peaks, missed);
    const double doubt = Excess(Loosened(aims, peaks, met), low);
    if (doubt <= kBudgetPrecision * *std::ranges::min_element(low)) break;
  }
  return best;
}

struct Outcome {
  Edits edits;
  int64_t sums = 0;
};

struct Recomputation : FittingPass {
  static constexpr auto kName = "recomputation";
  static constexpr auto kSummary = "Frees tensors early and computes them again, to fit a limit.";

  double max_slowdown = 1.4;
  double headroom = 0.03;
  bool before_swapping = false;

  void Describe(Options& options) {
    options.Add("max_slowdown", max_slowdown, "The most that predicted time may grow, as a factor.",
                1);
    options.Add("headroom", headroom, "The share of the limit to leave for errors of prediction.",
                0, 0.5);
    options.Add("before_swapping", before_swapping,
                "Whether to leave to memory_swapping what that does in less time.");
    FittingPass::Describe(options);
  }

  void Run(Model model, Context context) const {
    FitModel(model, context, Technique::kRecomputation, kRecomputeHint, [&](Task task) {
      if (before_swapping) task.limits = ShareWithSwapping(task);
      const Outcome outcome = Fit(task);
      outcome.edits.Count(context);
      if (outcome.sums > 0) context.Count(kSumsCounter, outcome.sums);
      return outcome.edits.first;
    });
  }

 private:
  Outcome Fit(const Task& task) const {
    if (task.excess() > 0) {
      if (const Outcome outcome = MeetLimits(task); outcome.edits.first) return outcome;
    }
    const Dataflow flow = Dataflow::Of(task);
    const DeviceBytes no_limits(task.limits.size(), kUnlimited);
    const std::optional<Plan> hinted = PlanEvictions(Prospects(flow), no_limits, kUnlimited);
    return {Recomputes(hinted) ? Apply(flow, *hinted, Ordering::kLoose) : Edits()};
  }

  Outcome MeetLimits(Task task) const {
    const DeviceBytes before = PeaksOf(task.run);
    const double max_seconds = (max_slowdown - 1) * task.run.seconds;
    Trial whole;
    const int64_t sums = AccumulateInSteps(task, kWideSumShare);
    const Dataflow flow = InLeanOrder(task);
    const Prospects prospects(flow);
    DeviceBytes aims = task.limits;
    for (double& aim : aims) aim *= 1 - headroom;

    Plan best;
    DeviceBytes best_peaks = before;
    for (int round = 0; round < kMaxSimulations; ++round) {
      // The headroom is given up before the limit is.
      std::optional<Plan> plan = PlanEvictions(prospects, aims, max_seconds);
      if (!plan && round == 0) plan = PlanEvictions(prospects, task.limits, max_seconds);
      const bool should_fit = plan.has_value();
      if (!plan) plan = PlanNearest(prospects, aims, max_seconds);
      if (!plan) break;
      const Trial trial;
      Apply(flow, *plan, Ordering::kStrict);
      const DeviceBytes peaks = PeaksOf(Simulate(task.graph));
      if (IsNearer(peaks, best_peaks, task.limits)) {
        best = *std::move(plan);
        best_peaks = peaks;
      }
      if (!should_fit || Excess(peaks, task.limits) == 0) break;
      // The simulator found more than the plan did, so aim lower by as much.
      for (size_t device = 0; device < aims.size(); ++device) {
        aims[device] -= std::max(peaks[device] - aims[device], 0.0);
      }
    }
    if (best.empty()) return {};
    whole.Keep();
    return {Apply(flow, best, Ordering::kStrict), sums};
  }

  // The limits for this pass that, with swapping for the rest, fit best and then take least time.
  DeviceBytes ShareWithSwapping(const Task& task) const {
    DeviceBytes swappable = PeaksOf(task.run);
    for (size_t device = 0; device < swappable.size(); ++device) {
      if (task.run.devices[device].is_accelerator == 0) swappable[device] = 0;
    }
    if (Excess(swappable, task.limits) == 0) return task.limits;
    DeviceBytes best;
    std::pair best_rank(kUnlimited, kUnlimited);
    for (const double swapped_share : {0.0, 0.25, 0.5, 0.75, 1.0}) {
      const Trial trial;
      const DeviceBytes limits = Loosened(task.limits, swappable, swapped_share);
      Fit({task.graph, task.run, limits});
      SwapToFit({task.graph, Simulate(task.graph), task.limits}, {});
      const Timeline run = Simulate(task.graph);
      const std::pair rank(Excess(PeaksOf(run), task.limits), run.seconds);
      if (!best.empty() && rank >= best_rank) continue;
      best = limits;
      best_rank = rank;
    }
    return best;
  }
};

}  // namespace
}  // namespace grapnel::memory

GRAPNEL_PLUGIN("recomputation", "1.0", grapnel::memory::Recomputation)
