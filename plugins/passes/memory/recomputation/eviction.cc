// Walks the steps as a cache would, knowing the future. When a step does not fit, the buffer that
// costs the least time for each byte and step of relief is evicted; when a step reads a buffer that
// is gone, it is computed again from the nearest ones that are there.
//
// The price of a buffer includes that of its evicted neighbours, so the survivors spread out into
// checkpoints. Relief grows with the distance to the next use, so early segments grow longer than
// late ones, which must be replayed while all the checkpoints before them are still held.
#include "eviction.h"

#include <cmath>
#include <queue>

namespace grapnel::memory {
namespace {

// No one way of pricing is best for all graphs, and a walk is cheap, so each of these is tried.
struct Policy {
  // How much the evicted neighbours add to a buffer's price.
  double neighbour_weight;
  // Relief is the distance to the next use, to this power.
  double distance_power;
  // Whether a buffer may outlive its last reader, as a checkpoint.
  bool holds_dead_buffers;
};
constexpr Policy kPolicies[] = {{1, 1, false},    {0.1, 1, false}, {1, 0.5, false}, {0.3, 2, false},
                                {0.02, 1, false}, {1, 1, true},    {0.1, 1, true}};

// These bound the work of a walk.
constexpr int kMaxEdgesPriced = 192;
constexpr size_t kMaxActionsPerStep = 8;
// A buffer is evicted if its price is within this factor of the lowest.
constexpr double kPriceTolerance = 1.05;
// Each overwriter of a variable has to wait for each copy that reads it.
constexpr size_t kMaxOverwriters = 4;

// The last step before which `value` still holds what its first readers saw.
Id IntactUntil(const Dataflow& flow, Id value) {
  const auto found = flow.overwriters.find(flow.values[value].storage);
  if (found == flow.overwriters.end()) return kNever;
  const std::vector<Id>& steps = found->second;
  const bool can_wait = steps.size() <= kMaxOverwriters && std::ranges::all_of(steps, [&](Id id) {
                          return flow.steps[id].is_orderable;
                        });
  return can_wait ? steps.front() : kNone;
}

// The use that the longest idle time of `buffer` follows, or kNone if nothing happens meanwhile.
// `turns` counts the steps that move memory, up to each step.
Id StartOfLongestGap(const Buffer& buffer, const std::vector<Id>& turns) {
  Id start = kNone;
  Id longest = 0;
  Id previous = buffer.step;
  for (const Id reader : buffer.readers) {
    const Id gap = turns[reader - 1] - turns[previous];
    if (gap > longest) {
      longest = gap;
      start = previous;
    }
    previous = reader;
  }
  return start;
}

class Walk {
 public:
  Walk(const Prospects& prospects, const Policy& policy, const DeviceBytes& budgets)
      : flow_(prospects.flow),
        prospects_(prospects.of_buffer),
        policy_(policy),
        budgets_(budgets),
        used_(budgets.size()),
        queues_(budgets.size()),
        states_(flow_.buffers.size()),
        visited_(flow_.steps.size()) {}

  // Whether all steps fit, in less than `max_seconds` more.
  bool Run(double max_seconds) {
    for (now_ = 0; now_ < flow_.step_count(); ++now_) {
      for (const Id step : LockInputs()) {
        if (!Execute(step)) return false;
      }
      if (seconds_ > max_seconds || plan_.size() > kMaxActionsPerStep * flow_.steps.size())
        return false;
      for (; !expiries_.empty() && expiries_.top().first <= now_; expiries_.pop()) {
        Free(expiries_.top().second);
      }
    }
    return true;
  }

  double seconds() const { return seconds_; }
  Plan TakePlan() { return std::move(plan_); }

 private:
  struct State {
    bool is_resident = false;
    // The steps under way that have yet to read it.
    int32_t locks = 0;
    // Which of its offers is the current one.
    uint32_t edition = 0;
  };
  struct Offer {
    double price;
    Id buffer;
    uint32_t edition;
    friend auto operator<=>(const Offer&, const Offer&) = default;
  };
  template <typename T>
  using MinQueue = std::priority_queue<T, std::vector<T>, std::greater<>>;

  Id ExpiryOf(Id id) const {
    const Id last_use = flow_.buffers[id].last_use();
    return policy_.holds_dead_buffers ? std::max(last_use, prospects_[id].wanted_until) : last_use;
  }

  bool Visit(Id step) { return std::exchange(visited_[step], visit_) != visit_; }

  // The steps to run now: those that restore the inputs of the current one, and then that.
  const std::vector<Id>& LockInputs() {
    ++visit_;
    due_.assign(1, now_);
    for (size_t next = 0; next < due_.size(); ++next) {
      for (const Id id : flow_.steps[due_[next]].reads) {
        ++states_[id].locks;
        const Id producer = flow_.buffers[id].step;
        if (!states_[id].is_resident && Visit(producer)) due_.push_back(producer);
      }
    }
    std::ranges::sort(due_);
    return due_;
  }

  // The first step for which buffers are still wanted once `step` has run.
  Id After(Id step) const { return step == now_ ? now_ + 1 : now_; }

  bool Execute(Id id) {
    const Step& step = flow_.steps[id];
    const Id taken = flow_.TakenOver(step, [&](Id buffer) {
      return states_[buffer].locks == 1 && ExpiryOf(buffer) < After(id);
    });
    if (taken != kNone) Free(taken);
    double needed = step.scratch_bytes;
    for (const Id buffer : step.writes) needed += flow_.buffers[buffer].bytes;
    if (!MakeRoom(step.device, needed)) return false;

    plan_.push_back({id == now_ ? Action::kRun : Action::kRecompute, id});
    if (id != now_) seconds_ += step.seconds;
    for (const Id buffer : step.reads) {
      --states_[buffer].locks;
      Settle(buffer, id);
    }
    for (const Id buffer : step.writes) {
      if (id != now_ && !flow_.buffers[buffer].is_replaceable) continue;
      Allocate(buffer);
      Settle(buffer, id);
    }
    return true;
  }

  void Allocate(Id id) {
    const Buffer& buffer = flow_.buffers[id];
    if (std::exchange(states_[id].is_resident, true)) return;
    used_[buffer.device] += buffer.bytes;
    if (ExpiryOf(id) > buffer.last_use()) expiries_.emplace(ExpiryOf(id), id);
  }

  void Free(Id id) {
    const Buffer& buffer = flow_.buffers[id];
    if (std::exchange(states_[id].is_resident, false)) used_[buffer.device] -= buffer.bytes;
  }

  // Frees a buffer that `step` has used, or offers it for eviction.
  void Settle(Id id, Id step) {
    State& state = states_[id];
    if (state.locks > 0) return;
    const Buffer& buffer = flow_.buffers[id];
    if (ExpiryOf(id) < After(step) || prospects_[id].hinted_after == step) {
      Free(id);
    } else if (buffer.last_use() <= prospects_[id].deadline || buffer.last_use() < After(step)) {
      // The true price is worked out only if the buffer comes up.
      queues_[buffer.device].push({0, id, ++state.edition});
    }
  }

  // A price mostly rises while an offer waits, as the next use nears and neighbours are evicted. So
  // only the lowest offer needs to be priced afresh.
  bool MakeRoom(uint32_t device, double bytes) {
    MinQueue<Offer>& queue = queues_[device];
    while (used_[device] + bytes > budgets_[device]) {
      if (queue.empty()) return false;
      Offer offer = queue.top();
      queue.pop();
      const State& state = states_[offer.buffer];
      if (!state.is_resident || state.locks > 0 || state.edition != offer.edition) continue;
      offer.price = PriceOf(offer.buffer);
      if (!queue.empty() && offer.price > kPriceTolerance * queue.top().price) {
        queue.push(offer);
      } else {
        Free(offer.buffer);
      }
    }
    return true;
  }

  double PriceOf(Id id) {
    const Buffer& buffer = flow_.buffers[id];
    const Id reader = buffer.NextReader(now_);
    const Id needed_at = reader != kNever ? reader : ExpiryOf(id);
    const auto [own, upstream] = TimeToRestore(id, needed_at);
    const double neighbours = policy_.neighbour_weight * (upstream + TimeOfDependants(id));
    // Evicting a dead buffer forces no work, but lengthens whatever replay would start from it.
    const double seconds =
        reader != kNever ? own + neighbours : (policy_.neighbour_weight * own + neighbours) / 2;
    return seconds / (buffer.bytes * std::pow(needed_at - now_ + 1.0, policy_.distance_power));
  }

  // The time to compute a buffer again before step `when`: that spent for it alone, and that spent
  // on evicted buffers, which must come back anyway.
  std::pair<double, double> TimeToRestore(Id id, Id when) {
    double own = 0;
    double shared = 0;
    ++visit_;
    frontier_.assign(1, {flow_.buffers[id].step, false});
    int edges = 0;
    for (size_t next = 0; next < frontier_.size(); ++next) {
      const auto [step, is_shared] = frontier_[next];
      (is_shared ? shared : own) += flow_.steps[step].seconds;
      for (const Id input : flow_.steps[step].reads) {
        // What lies beyond is unknown, and likely long.
        if (++edges > kMaxEdgesPriced) return {own, 4 * (own + shared)};
        if (states_[input].is_resident && ExpiryOf(input) >= when) continue;
        const Buffer& source = flow_.buffers[input];
        if (!Visit(source.step)) continue;
        frontier_.emplace_back(source.step, is_shared || source.last_use() >= when);
      }
    }
    return {own, shared};
  }

  // The time of the evicted buffers that would be computed again from this one.
  double TimeOfDependants(Id id) {
    double seconds = 0;
    ++visit_;
    // Each with the time spent since the last buffer that was counted.
    dependants_.assign(1, {id, 0});
    int edges = 0;
    for (size_t next = 0; next < dependants_.size(); ++next) {
      const auto [source, pending] = dependants_[next];
      for (const Id reader : flow_.buffers[source].readers) {
        if (++edges > kMaxEdgesPriced) return seconds;
        if (reader >= now_) break;
        if (!Visit(reader)) continue;
        const double path = pending + flow_.steps[reader].seconds;
        for (const Id output : flow_.steps[reader].writes) {
          if (states_[output].is_resident) continue;
          const bool is_evicted = flow_.buffers[output].last_use() >= now_;
          if (is_evicted) seconds += path;
          dependants_.emplace_back(output, is_evicted ? 0 : path);
        }
      }
    }
    return seconds;
  }

  const Dataflow& flow_;
  const std::vector<Prospects::Prospect>& prospects_;
  const Policy& policy_;
  const DeviceBytes& budgets_;

  Id now_ = 0;
  Plan plan_;
  double seconds_ = 0;
  DeviceBytes used_;
  std::vector<MinQueue<Offer>> queues_;
  std::vector<State> states_;
  // When each buffer that is held past its last reader goes.
  MinQueue<std::pair<Id, Id>> expiries_;

  // Work space of the searches. A step has been seen if its entry equals `visit_`.
  std::vector<uint64_t> visited_;
  uint64_t visit_ = 0;
  std::vector<Id> due_;
  std::vector<std::pair<Id, bool>> frontier_;
  std::vector<std::pair<Id, double>> dependants_;
};

}  // namespace

Prospects::Prospects(const Dataflow& flow) : flow(flow), of_buffer(flow.buffers.size()) {
  std::vector<Id> turns;
  Id count = 0;
  for (const Step& step : flow.steps) turns.push_back(count += step.moves_memory ? 1 : 0);

  // A buffer is evicted only if its deadline is no earlier than its last use. So each is to be had
  // until the later of the two, and a step can be repeated for as long as all its inputs are.
  for (const Step& step : flow.steps) {
    Id deadline = step.is_repeatable ? kNever - 1 : kNone;
    for (const Id value : step.inputs) {
      if (value != kNone) deadline = std::min(deadline, IntactUntil(flow, value));
    }
    for (const Id input : step.reads) {
      deadline =
          std::min(deadline, std::max(of_buffer[input].deadline, flow.buffers[input].last_use()));
    }
    const bool is_hinted = static_cast<bool>(step.node.own_attr(kRecomputeHint));
    for (const Id output : step.writes) {
      const Buffer& buffer = flow.buffers[output];
      if (!buffer.is_replaceable) continue;
      of_buffer[output].deadline = deadline;
      if (is_hinted && buffer.last_use() <= deadline) {
        of_buffer[output].hinted_after = StartOfLongestGap(buffer, turns);
      }
    }
  }

  // What is made before the peak is wanted until the nearest descendants that cross it are read.
  Id peak = 0;
  double highest = 0;
  for (uint32_t device = 0; device < flow.device_count; ++device) {
    const std::vector<double> curve = flow.Curve(device);
    const auto top = std::ranges::max_element(curve);
    if (top == curve.end() || *top <= highest) continue;
    highest = *top;
    peak = static_cast<Id>(top - curve.begin());
  }
  for (Id id = peak; id-- > 0;) {
    for (const Id output : flow.steps[id].writes) {
      if (of_buffer[output].deadline < peak) continue;
      const Id reader = flow.buffers[output].NextReader(peak);
      const Id wanted = reader != kNever ? reader : of_buffer[output].wanted_until;
      for (const Id input : flow.steps[id].reads) {
        of_buffer[input].wanted_until = std::max(of_buffer[input].wanted_until, wanted);
      }
    }
  }
}

std::optional<Plan> PlanEvictions(const Prospects& prospects, const DeviceBytes& budgets,
                                  double max_seconds) {
  std::optional<Plan> best;
  for (const Policy& policy : kPolicies) {
    Walk walk(prospects, policy, budgets);
    if (!walk.Run(max_seconds) || (best && walk.seconds() == max_seconds)) continue;
    max_seconds = walk.seconds();
    best = walk.TakePlan();
  }
  return best;
}

}  // namespace grapnel::memory
