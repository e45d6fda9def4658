#include "grapnel/sdk/memory/plan.hpp"

#include <string>

namespace grapnel::memory {
namespace {

// How many turns back to look for a node that may be waited for.
constexpr Id kMaxTurnsSkipped = 64;

// TensorFlow folds a constant factor into the convolution before it under another name, and leaves
// any control edge from that convolution dangling.
bool MayBeRenamed(Node node) {
  return node.is("Conv2D", "Conv3D") && node.output().sole_reader().is("Mul");
}

// The nodes of the edited graph, in the order of the plan. An Id here is a place in that order.
class Sequence {
 public:
  enum Role : uint8_t {
    // Runs when its inputs are ready.
    kFree,
    // Can be waited for.
    kTrigger,
    // Waits for the turn before, but does not hold up the next: a transfer.
    kBackground,
    // Waits for the turn before, and the next waits for it.
    kTurn,
  };

  Id Append(Node node, Role role, Hazards hazards, std::vector<Id> sources) {
    const Id id = size();
    Id latest_turn = kNone;
    for (const Id source : sources) {
      const Entry& entry = entries_[source];
      latest_turn = std::max(latest_turn, entry.is_turn() ? source : entry.latest_turn);
      hazards.brought |= entry.hazards.brought;
    }
    entries_.push_back({node, role, hazards, std::move(sources), {}, last_turn_, latest_turn});
    if (entries_.back().is_turn()) last_turn_ = id;
    return id;
  }
  // Asks for an edge to the newest entry, which it gets unless a fetch would be harmed.
  void Prefer(std::vector<Id> sources) { entries_.back().preferred = std::move(sources); }
  Node node(Id id) const { return entries_[id].node; }
  Id size() const { return static_cast<Id>(entries_.size()); }

  // Backwards, because an edge hands what its target tolerates on to its source.
  void AddEdges(Edits& edits) {
    for (Id id = size(); id-- > 0;) {
      Entry& entry = entries_[id];
      if (entry.role == kTurn || entry.role == kBackground) {
        if (const Id turn = TurnToAwait(entry); turn != kNone) entry.preferred.push_back(turn);
      }
      for (const Id source : entry.preferred) {
        if (!entry.hazards.MayWaitFor(entries_[source].hazards)) continue;
        entry.node.AddControlInput(node(source));
        entry.node.Protect();
        entry.sources.push_back(source);
        edits.first = entry.node;
        ++edits.ordering_edges;
      }
      for (const Id source : entry.sources) {
        entries_[source].hazards.tolerated &= entry.hazards.tolerated;
      }
    }
  }

 private:
  struct Entry {
    Node node;
    Role role;
    Hazards hazards;
    std::vector<Id> sources;
    std::vector<Id> preferred;
    Id previous_turn;
    // The latest turn that it waits for as it is.
    Id latest_turn;

    bool is_turn() const { return role == kTrigger || role == kTurn; }
  };

  // The latest turn that `entry` may wait for, or kNone if it waits for that one already.
  Id TurnToAwait(const Entry& entry) const {
    Id turn = entry.previous_turn;
    for (Id skipped = 0; turn != kNone && skipped < kMaxTurnsSkipped; ++skipped) {
      if (turn <= entry.latest_turn) break;
      if (entry.hazards.MayWaitFor(entries_[turn].hazards) && !MayBeRenamed(node(turn)))
        return turn;
      turn = entries_[turn].previous_turn;
    }
    return kNone;
  }

  std::vector<Entry> entries_;
  Id last_turn_ = kNone;
};

class Rewriter {
 public:
  Rewriter(const Dataflow& flow, Ordering ordering)
      : flow_(flow),
        ordering_(ordering),
        originals_(flow.steps.size(), kNone),
        versions_(flow.values.size()),
        host_copies_(flow.buffers.size(), kNone) {}

  Edits Run(const Plan& plan) && {
    for (const auto [kind, subject] : plan) {
      switch (kind) {
        case Action::kRun:
          RunOriginal(subject);
          break;
        case Action::kRecompute:
          Recompute(subject);
          break;
        case Action::kSwapOut:
          SwapOut(subject);
          break;
        case Action::kAwaitSwapOut:
          transfers_due_.push_back(host_copies_[subject]);
          break;
        case Action::kSwapIn:
          SwapIn(subject);
          break;
      }
    }
    sequence_.AddEdges(edits_);
    return edits_;
  }

 private:
  // The newest tensor that holds a value.
  struct Version {
    Output tensor;
    Id place = kNone;
    // The place of the version of the buffer that it lives in.
    Id owner = kNone;
  };

  Id OwnerOf(Id value) const {
    const Id buffer = flow_.values[value].buffer;
    return buffer == kNone ? kNone : versions_[flow_.buffers[buffer].value].place;
  }

  void Publish(Id value, Output tensor, Id place) {
    versions_[value] = {tensor, place};
    versions_[value].owner = OwnerOf(value);
  }

  // Makes views of the newest version of the buffer, down to `value`.
  void Refresh(Id value) {
    std::vector<Id> stale;
    for (; value != kNone && versions_[value].owner != OwnerOf(value);
         value = flow_.values[value].viewed) {
      stale.push_back(value);
    }
    for (; !stale.empty(); stale.pop_back()) {
      const Value& view = flow_.values[stale.back()];
      const Step& step = flow_.steps[view.step];
      if (step.node.is("IdentityN")) {
        const Version& source = versions_[view.viewed];
        const Node copy = Builder(step.node).Op("Identity", {source.tensor});
        copy.AddControlInput(step.node);
        Publish(stale.back(), copy,
                Enter(copy, Sequence::kFree, {source.place, originals_[view.step]}));
      } else {
        const Id place = Copy(view.step, Sequence::kFree);
        Publish(stale.back(), sequence_.node(place).output(stale.back() - step.first_output),
                place);
      }
    }
  }

  Id Enter(Node added, Sequence::Role role, std::vector<Id> sources) {
    added.Protect();
    if (!edits_.first) edits_.first = added;
    return sequence_.Append(added, role, {}, std::move(sources));
  }

  Id Copy(Id id, Sequence::Role role) {
    const Step& step = flow_.steps[id];
    std::vector<Output> inputs;
    std::vector<Id> sources;
    for (const Id value : step.inputs) {
      inputs.push_back(versions_[value].tensor);
      sources.push_back(versions_[value].place);
    }
    const Node copy = step.node.graph().Copy(std::string(step.node.name()) + "/again", step.node,
                                             inputs, {{kRecomputeHint, {}}, {kSwapHint, {}}});
    // The original may be waiting for a check or an effect.
    std::vector<Node> guards = step.node.control_inputs();
    std::ranges::sort(guards);
    for (const Id before : step.awaited) {
      if (!std::ranges::binary_search(guards, flow_.steps[before].node)) continue;
      copy.AddControlInput(flow_.steps[before].node);
      sources.push_back(originals_[before]);
    }
    const Id place = Enter(copy, role, std::move(sources));
    for (const Id value : step.inputs) {
      const auto found = flow_.overwriters.find(flow_.values[value].storage);
      if (found == flow_.overwriters.end()) continue;
      for (const Id overwriter : found->second) rereaders_[overwriter].push_back(place);
    }
    return place;
  }

  void RunOriginal(Id id) {
    const Step& step = flow_.steps[id];
    for (const Id value : step.inputs) Refresh(value);
    std::vector<Id> sources;
    for (const Id before : step.awaited) sources.push_back(originals_[before]);
    for (size_t slot = 0; slot < step.inputs.size(); ++slot) {
      const Id value = step.inputs[slot];
      if (value == kNone || versions_[value].place == originals_[flow_.values[value].step])
        continue;
      step.node.SetInput(slot, versions_[value].tensor);
      sources.push_back(versions_[value].place);
    }
    // A copy that reads a variable must see what its original saw.
    if (const auto found = rereaders_.find(id); found != rereaders_.end()) {
      for (const Id copy : found->second) step.node.AddControlInput(sequence_.node(copy));
      sources.insert(sources.end(), found->second.begin(), found->second.end());
      step.node.Protect();
    }
    const bool takes_turn = step.is_orderable && step.moves_memory;
    const Sequence::Role turn =
        ordering_ == Ordering::kStrict ? Sequence::kTurn : Sequence::kTrigger;
    const Id place = originals_[id] = sequence_.Append(
        step.node, takes_turn ? turn : Sequence::kFree, step.hazards, std::move(sources));
    if (takes_turn) sequence_.Prefer(std::exchange(transfers_due_, {}));
    for (const Output output : step.node.outputs()) {
      Publish(step.first_output + static_cast<Id>(output.port()), output, place);
    }
  }

  void Recompute(Id id) {
    const Step& step = flow_.steps[id];
    for (const Id value : step.inputs) Refresh(value);
    const Id place = Copy(id, Sequence::kTurn);
    for (const Id written : step.writes) {
      const Buffer& buffer = flow_.buffers[written];
      if (!buffer.is_replaceable) continue;
      Publish(buffer.value, sequence_.node(place).output(buffer.value - step.first_output), place);
    }
    ++edits_.recomputed_nodes;
  }

  Node AddTransfer(Id buffer, std::string_view suffix, std::string_view op, Output input) const {
    const Node producer = flow_.steps[flow_.buffers[buffer].step].node;
    return producer.graph().Add(std::string(producer.name()).append(suffix), op, {input}, {},
                                producer);
  }

  void SwapOut(Id buffer) {
    const Version& source = versions_[flow_.buffers[buffer].value];
    const Node out = AddTransfer(buffer, "/swap_out", "_CopyFromGpuToHost", source.tensor);
    host_copies_[buffer] = Enter(out, Sequence::kFree, {source.place});
    ++edits_.swapped_tensors;
  }

  void SwapIn(Id buffer) {
    const Id out = host_copies_[buffer];
    const Node in = AddTransfer(buffer, "/swap_in", "_CopyFromHostToGpu", sequence_.node(out));
    Publish(flow_.buffers[buffer].value, in, Enter(in, Sequence::kBackground, {out}));
  }

  const Dataflow& flow_;
  const Ordering ordering_;
  Sequence sequence_;
  // Places in the sequence: by step, by value, by buffer.
  std::vector<Id> originals_;
  std::vector<Version> versions_;
  std::vector<Id> host_copies_;
  std::vector<Id> transfers_due_;
  // For a step that overwrites a variable, the copies that read it.
  std::map<Id, std::vector<Id>> rereaders_;
  Edits edits_;
};

}  // namespace

void Edits::Count(Context context) const {
  if (ordering_edges > 0) context.Count("ordering edges added", ordering_edges);
  if (recomputed_nodes > 0) context.Count("nodes recomputed", recomputed_nodes);
  if (swapped_tensors > 0) context.Count("tensors swapped", swapped_tensors);
}

Edits Apply(const Dataflow& flow, const Plan& plan, Ordering ordering) {
  return Rewriter(flow, ordering).Run(plan);
}

}  // namespace grapnel::memory
