#include "host/analysis/observables.h"

#include <bit>

#include "grapnel/c/plugin.h"

namespace grapnel::host {
namespace {

constexpr size_t kRootBits = 64;

// Whether no tensor can have both shapes.
bool Contradict(const FactsData& a, const FactsData& b) {
  const auto may_be_equal = [](int64_t x, int64_t y) {
    return !IsKnown(x) || !IsKnown(y) || x == y;
  };
  return a.has_rank && b.has_rank && !std::ranges::equal(a.sizes, b.sizes, may_be_equal);
}

std::string FormatSizes(const FactsData& facts) {
  std::string text;
  for (const int64_t size : facts.sizes)
    text += Concat(text.empty() ? "" : ",", IsKnown(size) ? Concat(size) : "?");
  return Concat("<", text, ">");
}

bool IsAlwaysFed(const Node& node) {
  return node.role() == Role::kFeed && node.attr("always")->number() != 0;
}

}  // namespace

std::optional<size_t> FindInputOfHighRank(Analysis& analysis, const Graph& graph, NodeId id,
                                          bool or_unknown) {
  std::optional<size_t> found;
  const Node& node = graph[id];
  if (!node.alive || node.is_opaque()) return found;
  const auto& inputs = node.typing->signature->inputs;
  if (std::ranges::all_of(inputs, [](const ArgSignature& arg) { return arg.max_rank < 0; }))
    return found;
  node.typing->signature->ForEachInput(
      node.attrs, [&](const ArgSignature& arg, size_t first, size_t count) {
        for (size_t slot = first; arg.max_rank >= 0 && !found &&
                                  slot < std::min<size_t>(first + count, node.input_count);
             ++slot) {
          const Facts& facts = *analysis.ShapesOf(graph).Of(node.edges[slot]);
          if (facts.has_rank ? facts.rank > arg.max_rank : or_unknown) found = slot;
        }
      });
  return found;
}

Observables::Observables(Analysis& analysis, uint32_t given_up) : analysis_(analysis) {
  analysis.Refresh();
  const Graph& main = analysis.model().main();
  for (NodeId id = 0; id < main.capacity(); ++id) {
    const Node& node = main[id];
    // A tensor that is fed in every run keeps its name, and is never computed.
    const auto feeds_it = [&](Use use) { return IsAlwaysFed(main[use.reader]); };
    if (!node.alive || !node.keep.name || std::ranges::any_of(node.uses, feeds_it)) continue;
    roots_.push_back(node.name);
    if ((given_up & GRAPNEL_GIVES_UP_INTERFACE) != 0) continue;
    for (int32_t port = 0; std::cmp_less(port, node.output_count()); ++port) {
      if (node.keep.HasPort(port))
        fetches_.push_back({node.name, port, *analysis.ShapesOf(main).Of({id, port})});
    }
  }
  for (const Graph* graph : analysis.model().Graphs()) {
    if ((given_up & GRAPNEL_GIVES_UP_EFFECTS) == 0) effects_[graph->id()] = FindEffects(*graph);
    for (NodeId id = 0; id < graph->capacity(); ++id) {
      // A pass that only makes a rank known is not to blame for it.
      if (FindInputOfHighRank(analysis, *graph, id, /*or_unknown=*/true))
        overloaded_ops_.insert((*graph)[id].op);
    }
  }
}

// A function has one root: its results and control outputs together.
std::vector<uint64_t> Observables::FindWaiters(const Graph& graph) const {
  std::vector<uint64_t> waiters(graph.capacity());
  for (size_t root = 0; !graph.is_function() && root < roots_.size(); ++root) {
    const NodeId id = graph.Find(roots_[root]);
    if (id != kNoNode) waiters[id] |= uint64_t{1} << root % kRootBits;
  }
  std::vector<NodeId> todo;
  for (const NodeId id : analysis_.structure().OrderOf(graph).nodes) {
    if (graph.is_function() && (graph[id].role() == Role::kRetval || graph[id].keep.any()))
      waiters[id] = 1;
    if (waiters[id] != 0) todo.push_back(id);
  }
  while (!todo.empty()) {
    const NodeId id = todo.back();
    todo.pop_back();
    if (IsAlwaysFed(graph[id])) continue;
    for (const Edge& edge : graph[id].edges) {
      if ((waiters[id] & ~waiters[edge.node]) != 0) todo.push_back(edge.node);
      waiters[edge.node] |= waiters[id];
    }
  }
  return waiters;
}

std::vector<Observables::Effect> Observables::FindEffects(const Graph& graph) const {
  Structure& structure = analysis_.structure();
  std::vector<Effect> effects;
  std::vector<bool> is_in_branch(graph.capacity());
  for (const NodeId id : structure.OrderOf(graph).nodes) {
    const Node& node = graph[id];
    is_in_branch[id] =
        node.role() == Role::kSwitch ||
        std::ranges::any_of(node.edges, [&](Output edge) { return is_in_branch[edge.node]; });
    if ((structure.TraitsOf(node) & kTraceTraits) != 0)
      effects.push_back({id, 0, node.calls_functions || is_in_branch[id]});
  }
  if (effects.empty()) return effects;
  const std::vector<uint64_t> waiters = FindWaiters(graph);
  for (Effect& effect : effects) effect.waiters = waiters[effect.id];
  return effects;
}

absl::Status Observables::Verify() const {
  analysis_.Refresh();
  RETURN_IF_ERROR(VerifyShapes());
  RETURN_IF_ERROR(VerifyRanks());
  for (const auto& [id, effects] : effects_) {
    const Graph& graph = analysis_.model()[id];
    if (graph.data().alive && !effects.empty()) RETURN_IF_ERROR(VerifyEffects(graph, effects));
  }
  return absl::OkStatus();
}

absl::Status Observables::VerifyShapes() const {
  const Graph& main = analysis_.model().main();
  for (const Fetch& fetch : fetches_) {
    const NodeId id = main.Find(fetch.name);
    if (id == kNoNode || !main[id].keep.HasPort(fetch.port)) continue;
    const Facts& now = *analysis_.ShapesOf(main).Of({id, fetch.port});
    if (!Contradict(fetch.facts, now)) continue;
    return Error(Describe(main, id), " must still give the shape ", FormatSizes(fetch.facts),
                 " as output ", fetch.port, ", and gives ", FormatSizes(now));
  }
  return absl::OkStatus();
}

absl::Status Observables::VerifyRanks() const {
  Model& model = analysis_.model();
  for (const Journal::NodeRecord& record : model.journal().Touched()) {
    const Graph& graph = model[record.graph];
    if (!graph.data().alive || overloaded_ops_.contains(graph[record.id].op)) continue;
    if (const auto slot = FindInputOfHighRank(analysis_, graph, record.id)) {
      return Error(Describe(graph, record.id), " gets more axes as input ", *slot,
                   " than its op takes");
    }
  }
  return absl::OkStatus();
}

absl::Status Observables::VerifyEffects(const Graph& graph, std::span<const Effect> effects) const {
  const std::vector<uint64_t> waiters = FindWaiters(graph);
  const auto leaves_trace = [&](NodeId id) {
    return graph[id].alive && (analysis_.structure().TraitsOf(graph[id]) & kTraceTraits) != 0;
  };
  // An effect that is gone may have been fused into a new one.
  uint64_t wait_for_new = 0;
  for (const Journal::NodeRecord& record : analysis_.model().journal().Touched()) {
    if (record.graph != graph.id() || !leaves_trace(record.id)) continue;
    if (record.before == nullptr || record.before->op != graph[record.id].op)
      wait_for_new |= waiters[record.id];
  }
  // A root that the pass has let go of is owed nothing.
  uint64_t owed = ~uint64_t{0};
  for (size_t root = 0; !graph.is_function() && root < roots_.size(); ++root) {
    const NodeId id = graph.Find(roots_[root]);
    if (id == kNoNode || !graph[id].keep.name) owed &= ~(uint64_t{1} << root % kRootBits);
  }
  for (const Effect& effect : effects) {
    const bool is_there = leaves_trace(effect.id);
    const uint64_t lost = effect.waiters & owed & ~(is_there ? waiters[effect.id] : wait_for_new);
    // What a dead branch still holds can be left behind too.
    if (lost == 0 || (effect.may_vanish && !(is_there && graph[effect.id].calls_functions)))
      continue;
    const std::string who = graph.is_function() ? "its function"
                            : roots_.size() > kRootBits
                                ? "a fetch"
                                : Concat("the fetch ", Quoted(roots_[std::countr_zero(lost)]));
    return Error(who, " no longer waits for the effect of ", Describe(graph, effect.id));
  }
  return absl::OkStatus();
}

}  // namespace grapnel::host
