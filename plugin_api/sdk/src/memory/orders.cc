#include "grapnel/sdk/memory/dataflow.hpp"

namespace grapnel::memory {
namespace {

// Runs each goal after what it needs, depth first. On the way, a step that frees as much as it
// allocates runs the moment it is ready, since waiting could only cost memory.
class Scheduler {
 public:
  explicit Scheduler(const Dataflow& flow)
      : flow_(flow), followers_(flow.steps.size()), is_done_(flow.steps.size()) {
    for (Id id = 0; id < flow.step_count(); ++id) {
      waiting_.push_back(flow.steps[id].awaited.size());
      for (const Id before : flow.steps[id].awaited) followers_[before].push_back(id);
    }
    for (const Buffer& buffer : flow.buffers) unread_.push_back(buffer.readers.size());
  }

  std::vector<Id> Run(const std::vector<Id>& goals) && {
    for (Id id = 0; id < flow_.step_count(); ++id) RunIfCostless(id);
    for (const Id goal : goals) Demand(goal);
    return std::move(order_);
  }

 private:
  void Demand(Id goal) {
    // The latest source comes first: it heads the longest chain, and the others need not wait in
    // memory while that runs.
    std::vector<Id> stack = {goal};
    while (!stack.empty()) {
      const Id id = stack.back();
      if (is_done_[id] || waiting_[id] == 0) {
        stack.pop_back();
        if (!is_done_[id]) RunWithFollowers(id);
      } else {
        stack.insert(stack.end(), flow_.steps[id].awaited.begin(), flow_.steps[id].awaited.end());
      }
    }
  }

  bool CostsNothing(Id id) const {
    if (is_done_[id] || waiting_[id] > 0) return false;
    double growth = 0;
    for (const Id buffer : flow_.steps[id].writes) growth += flow_.buffers[buffer].bytes;
    for (const Id buffer : flow_.steps[id].reads) {
      const Buffer& input = flow_.buffers[buffer];
      if (unread_[buffer] == 1 && !input.is_kept) growth -= input.bytes;
    }
    return growth <= 0;
  }

  void RunIfCostless(Id id) {
    if (CostsNothing(id)) RunWithFollowers(id);
  }

  void RunWithFollowers(Id first) {
    candidates_.clear();
    Emit(first);
    // Emit appends to the candidates.
    for (size_t next = 0; next < candidates_.size();) {
      if (const Id id = candidates_[next++]; CostsNothing(id)) Emit(id);
    }
  }

  void Emit(Id id) {
    is_done_[id] = true;
    order_.push_back(id);
    for (const Id buffer : flow_.steps[id].reads) {
      if (--unread_[buffer] != 1) continue;
      const std::vector<Id>& readers = flow_.buffers[buffer].readers;
      candidates_.push_back(*std::ranges::find_if(readers, [&](Id r) { return !is_done_[r]; }));
    }
    for (const Id follower : followers_[id]) {
      if (--waiting_[follower] == 0) candidates_.push_back(follower);
    }
  }

  const Dataflow& flow_;
  std::vector<std::vector<Id>> followers_;
  std::vector<bool> is_done_;
  std::vector<size_t> waiting_;
  std::vector<size_t> unread_;
  std::vector<Id> candidates_;
  std::vector<Id> order_;
};

// The steps that keep their place in TensorFlow's order. The others wait until they are needed,
// because their outputs are no smaller than the inputs that must then wait too.
std::vector<Id> PunctualSteps(const Dataflow& flow) {
  std::vector<Id> needed_at(flow.steps.size(), kNever);
  std::vector<Id> held_until(flow.buffers.size(), kNone);
  std::vector<Id> punctual;
  for (Id id = flow.step_count(); id-- > 0;) {
    const Step& step = flow.steps[id];
    double gain = 0;
    for (const Id buffer : step.writes) gain += flow.buffers[buffer].bytes;
    for (const Id buffer : step.reads) {
      const Buffer& input = flow.buffers[buffer];
      if (!step.is_view && !input.is_kept && held_until[buffer] < needed_at[id])
        gain -= input.bytes;
    }
    const bool has_output = step.is_view || !step.writes.empty();
    const bool waits = needed_at[id] != kNever && has_output && gain >= 0;
    const Id time = waits ? needed_at[id] : id;
    if (!waits) punctual.push_back(id);
    for (const Id buffer : step.reads) held_until[buffer] = std::max(held_until[buffer], time);
    for (const Id before : step.awaited) needed_at[before] = std::min(needed_at[before], time);
  }
  std::ranges::reverse(punctual);
  return punctual;
}

// The steps that nothing follows.
std::vector<Id> FinalSteps(const Dataflow& flow) {
  std::vector<bool> is_followed(flow.steps.size());
  for (const Step& step : flow.steps) {
    for (const Id before : step.awaited) is_followed[before] = true;
  }
  std::vector<Id> finals;
  for (Id id = 0; id < flow.step_count(); ++id) {
    if (!is_followed[id]) finals.push_back(id);
  }
  return finals;
}

}  // namespace

Dataflow InLeanOrder(const Task& task) {
  Dataflow given = Dataflow::Of(task);
  const auto excess = [&](const Dataflow& flow) { return Excess(flow.Peaks(), task.limits); };
  Dataflow best = given.Reordered(task, Scheduler(given).Run(PunctualSteps(given)));
  if (excess(best) == 0) return best;
  Dataflow depth_first = given.Reordered(task, Scheduler(given).Run(FinalSteps(given)));
  if (excess(depth_first) < excess(best)) best = std::move(depth_first);
  return excess(given) < excess(best) ? std::move(given) : std::move(best);
}

}  // namespace grapnel::memory
