#include "grapnel/sdk/memory/plan.hpp"

#include <set>

namespace grapnel::memory {
namespace {

constexpr int kMaxSimulations = 4;
// How many steps a transfer may overlap.
constexpr Id kMaxOverlap = 1024;
// Each peak costs a pass over the steps.
constexpr size_t kMaxPeaks = 256;

// A buffer is away between two of its uses. Its copy to the host has ended before step `gone`, and
// its copy back starts before step `back`.
struct Swap {
  Id buffer;
  Id gone;
  Id back;
  Id reader;
};

// The swaps of one accelerator.
class SwapPlanner {
 public:
  SwapPlanner(const Dataflow& flow, uint32_t device, const SwapThresholds& thresholds)
      : flow_(flow), device_(device), thresholds_(thresholds), curve_(flow.Curve(device)) {}

  void FollowHints() {
    for (Id id = 0; id < flow_.step_count(); ++id) {
      const Step& step = flow_.steps[id];
      if (step.device != device_) continue;
      for (const int64_t slot : step.node.own_attr(kSwapHint).ints()) {
        if (slot < 0 || slot >= std::ssize(step.inputs) || step.inputs[slot] == kNone) continue;
        const Id buffer = flow_.values[step.inputs[slot]].buffer;
        if (buffer == kNone || !CanLeave(flow_.buffers[buffer])) continue;
        const auto earlier = chosen_.lower_bound({buffer, 0});
        if (earlier == chosen_.end() || earlier->first != buffer) Choose(buffer, id);
      }
    }
    UpdateCurve();
  }

  // Takes the peaks down, highest first. Returns the limit, or the peak that would not give way.
  double Fit(double limit) {
    // Hiding the transfers must not undo what the hints have gained.
    if (!swaps_.empty()) limit = std::min(limit, std::ranges::max(curve_));
    for (size_t round = 0;; ++round) {
      const auto peak = std::ranges::max_element(curve_);
      const double height = *peak;
      if (height <= limit) return limit;
      if (round == kMaxPeaks) return height;
      if (!Relieve(static_cast<Id>(peak - curve_.begin()), height - limit)) return height;
      UpdateCurve();
    }
  }

  // Stretches each transfer over the steps that hide it, as far as `limit` leaves room. The link
  // carries one tensor at a time each way.
  std::vector<Swap> HideTransfers(double limit, double bytes_per_second) && {
    std::ranges::sort(swaps_, std::greater(),
                      [](const Swap& s) { return std::pair(s.back, s.buffer); });
    double link_taken = kUnlimited;
    for (Swap& swap : swaps_) {
      const double bytes = flow_.buffers[swap.buffer].bytes;
      link_taken = std::min(link_taken, StartOf(swap.reader)) - bytes / bytes_per_second;
      // However slow the link, a tensor that leaves stays away for one step.
      const Id earliest = std::max(swap.gone + 1, swap.reader - kMaxOverlap);
      while (swap.back > earliest && StartOf(swap.back) > link_taken &&
             Occupy(swap.back - 1, bytes, limit)) {
        --swap.back;
      }
    }
    std::ranges::sort(swaps_, {}, [](const Swap& s) { return std::pair(s.buffer, s.gone); });
    double link_free = 0;
    for (Swap& swap : swaps_) {
      const Buffer& buffer = flow_.buffers[swap.buffer];
      link_free = std::max(link_free, StartOf(buffer.step + 1)) + buffer.bytes / bytes_per_second;
      const Id latest = std::min(swap.back - 1, swap.gone + kMaxOverlap);
      while (swap.gone < latest && StartOf(swap.gone) < link_free &&
             Occupy(swap.gone, buffer.bytes, limit)) {
        ++swap.gone;
      }
    }
    return std::move(swaps_);
  }

 private:
  double StartOf(Id step) const { return flow_.steps[step].start; }

  // The copy ops have kernels for a GPU alone, and that keeps int32 in the host's memory anyway.
  bool CanLeave(const Buffer& buffer) const {
    const Step& producer = flow_.steps[buffer.step];
    const DType type = producer.node.output(buffer.value - producer.first_output).type();
    const auto is_compiled = [&](Id reader) { return flow_.steps[reader].node.is_compiled(); };
    return buffer.device == device_ && buffer.is_replaceable && !IsRef(type) &&
           type != DType::kInt32 && !producer.node.is("_CopyFromHostToGpu") &&
           std::ranges::none_of(buffer.readers, is_compiled);
  }

  bool IsWorthMoving(const Buffer& buffer) const {
    const Step& last = flow_.steps[buffer.last_use()];
    return buffer.bytes > static_cast<double>(thresholds_.bytes) &&
           last.start + last.seconds - StartOf(buffer.step) > thresholds_.seconds;
  }

  // High for a tensor that was made long before the peak and is needed long after, and seldom.
  double Fitness(const Buffer& buffer, Id peak) const {
    const auto next = std::ranges::upper_bound(buffer.readers, peak);
    const auto uses_left = static_cast<double>(buffer.readers.end() - next);
    const double wait = (StartOf(*next) - StartOf(peak)) / uses_left;
    const double age = StartOf(buffer.step) - StartOf(peak);
    return wait * wait + age * age;
  }

  bool Relieve(Id peak, double excess) {
    std::vector<std::pair<double, Id>> ranking;
    for (Id id = 0; id < flow_.buffer_count() && flow_.buffers[id].step < peak; ++id) {
      const Buffer& buffer = flow_.buffers[id];
      if (buffer.is_kept || buffer.last_use() <= peak) continue;
      const Id reader = buffer.NextReader(peak);
      if (reader == peak || chosen_.contains({id, reader})) continue;
      if (CanLeave(buffer) && IsWorthMoving(buffer))
        ranking.emplace_back(-Fitness(buffer, peak), id);
    }
    std::ranges::sort(ranking);
    for (size_t i = 0; i < ranking.size() && excess > 0; ++i) {
      const Buffer& buffer = flow_.buffers[ranking[i].second];
      Choose(ranking[i].second, buffer.NextReader(peak));
      excess -= buffer.bytes;
    }
    return !ranking.empty();
  }

  void Choose(Id buffer, Id reader) {
    chosen_.emplace(buffer, reader);
    swaps_.push_back({buffer, flow_.buffers[buffer].PreviousUse(reader) + 1, reader, reader});
  }

  void UpdateCurve() {
    std::vector<double> changes(curve_.size());
    for (; charted_ < swaps_.size(); ++charted_) {
      const Swap& swap = swaps_[charted_];
      changes[swap.gone] += flow_.buffers[swap.buffer].bytes;
      changes[swap.back] -= flow_.buffers[swap.buffer].bytes;
    }
    double away = 0;
    for (size_t step = 0; step < curve_.size(); ++step) {
      away += changes[step];
      curve_[step] -= away;
    }
  }

  bool Occupy(Id step, double bytes, double limit) {
    if (curve_[step] + bytes > limit) return false;
    curve_[step] += bytes;
    return true;
  }

  const Dataflow& flow_;
  const uint32_t device_;
  const SwapThresholds& thresholds_;
  std::vector<double> curve_;
  std::vector<Swap> swaps_;
  // How many of the swaps the curve shows.
  size_t charted_ = 0;
  // Buffer and reader of each swap.
  std::set<std::pair<Id, Id>> chosen_;
};

struct SwapPlan {
  Plan plan;
  // What each device should then peak at, at most.
  DeviceBytes peaks;
};

// The plan is empty if there is nothing to swap.
SwapPlan PlanSwaps(const Task& task, const Dataflow& flow, const DeviceBytes& limits,
                   const SwapThresholds& thresholds) {
  SwapPlan result = {{}, DeviceBytes(limits.size(), kUnlimited)};
  std::multimap<Id, Action> before_step;
  for (uint32_t device = 0; device < limits.size(); ++device) {
    const grapnel_device_use& use = task.run.devices[device];
    if (use.is_accelerator == 0) continue;
    SwapPlanner planner(flow, device, thresholds);
    planner.FollowHints();
    const double peak = result.peaks[device] = planner.Fit(limits[device]);
    Id previous = kNone;
    for (const Swap& swap : std::move(planner).HideTransfers(peak, use.link_bytes_per_second)) {
      if (std::exchange(previous, swap.buffer) != swap.buffer) {
        before_step.insert({flow.buffers[swap.buffer].step + 1, {Action::kSwapOut, swap.buffer}});
        before_step.insert({swap.gone, {Action::kAwaitSwapOut, swap.buffer}});
      }
      before_step.insert({swap.back, {Action::kSwapIn, swap.buffer}});
    }
  }
  if (before_step.empty()) return result;
  auto next = before_step.begin();
  for (Id step = 0; step < flow.step_count(); ++step) {
    for (; next != before_step.end() && next->first == step; ++next)
      result.plan.push_back(next->second);
    result.plan.push_back({Action::kRun, step});
  }
  return result;
}

}  // namespace

Edits SwapToFit(const Task& task, const SwapThresholds& thresholds) {
  const Dataflow flow = Dataflow::Of(task);
  // What the hints alone give is the plan to beat.
  const DeviceBytes no_limits(task.limits.size(), kUnlimited);
  Plan best = PlanSwaps(task, flow, no_limits, thresholds).plan;
  Ordering best_ordering = Ordering::kLoose;
  const auto simulate = [&](const Plan& plan, Ordering ordering) {
    const Trial trial;
    Apply(flow, plan, ordering);
    return PeaksOf(Simulate(task.graph));
  };
  DeviceBytes best_peaks = best.empty() ? PeaksOf(task.run) : simulate(best, best_ordering);

  // The first try leaves the order to TensorFlow, the next fixes it, and the rest aim lower by what
  // the simulator found beyond the plan.
  DeviceBytes aims = task.limits;
  for (int round = 0; round < kMaxSimulations && Excess(best_peaks, task.limits) > 0; ++round) {
    const Ordering ordering = round == 0 ? Ordering::kLoose : Ordering::kStrict;
    auto [plan, planned] = PlanSwaps(task, flow, aims, thresholds);
    if (plan.empty()) break;
    const DeviceBytes peaks = simulate(plan, ordering);
    if (IsNearer(peaks, best_peaks, task.limits)) {
      best = std::move(plan);
      best_ordering = ordering;
      best_peaks = peaks;
    }
    if (Excess(peaks, planned) == 0) break;
    for (size_t device = 0; round > 0 && device < aims.size(); ++device) {
      aims[device] -= std::max(peaks[device] - planned[device], 0.0);
    }
  }
  return best.empty() ? Edits() : Apply(flow, best, best_ordering);
}

}  // namespace grapnel::memory
