#include "host/graph/structure.h"

namespace grapnel::host {

void Structure::Refresh() {
  if (std::exchange(refreshed_at_, model_.revision()) == model_.revision()) return;
  for (PerGraph& cache : graphs_) cache.places.clear();
  impure_.clear();
}

Structure::PerGraph& Structure::CacheOf(const Graph& graph) {
  if (graph.id() >= graphs_.size()) graphs_.resize(graph.id() + 1);
  return graphs_[graph.id()];
}

const Order& Structure::OrderOf(const Graph& graph) {
  PerGraph& cache = CacheOf(graph);
  if (!cache.order || cache.order_revision != graph.revision()) cache.order.emplace(graph);
  cache.order_revision = graph.revision();
  return *cache.order;
}

Structure::Place Structure::PlaceOf(const Graph& graph, NodeId root) {
  std::vector<Place>& places = CacheOf(graph).places;
  if (places.size() < graph.capacity()) places.resize(graph.capacity());
  const auto claim = [&](NodeId id) {
    return std::exchange(places[id].stamp, graph[id].stamp) != graph[id].stamp;
  };
  const auto finish = [&](NodeId id) {
    const Node& node = graph[id];
    bool guarded = HasEffects(node) || IsControlFlow(node.role()) || !node.controls().empty();
    FrameId frame = kRootFrame;
    for (const Edge& edge : node.edges) {
      if (graph.IsBackEdge(node, edge)) continue;
      guarded |= places[edge.node].guarded;
      if (frame == kRootFrame) frame = places[edge.node].frame;
    }
    if (node.role() == Role::kEnter) frame = InnerFrame(frame, node.attr("frame_name")->string());
    places[id].frame = node.role() == Role::kExit ? parents_[frame] : frame;
    places[id].guarded = guarded;
  };
  VisitInputsFirst(graph, root, claim, finish);
  return places[root];
}

FrameId Structure::InnerFrame(FrameId parent, std::string_view name) {
  const auto [entry, is_new] = frames_.try_emplace({parent, std::string(name)}, parents_.size());
  if (is_new) parents_.push_back(parent);
  return entry->second;
}

bool Structure::IsPure(const Node& node) {
  const Role role = node.role();
  const bool computes = role == Role::kPlain || role == Role::kConst || role == Role::kNoOp ||
                        role == Role::kIdentity;
  return computes && !node.is_overwritten && !HasEffects(node);
}

bool Structure::HasEffects(const Node& node) {
  bool has_effects = node.typing->has_effects;
  ForEachCallee(node, [&](Symbol name) {
    const Graph* callee = model_.FindFunction(name);
    has_effects = has_effects || (callee != nullptr ? !IsPure(*callee) : name != node.op);
  });
  return has_effects;
}

bool Structure::IsPure(const Graph& function) {
  if (impure_.empty()) FindImpureFunctions();
  // A function that the running pass added may still be growing, so it is not vouched for.
  return function.id() < impure_.size() && !impure_[function.id()];
}

// Impurity spreads from callee to caller, so recursion needs no care.
void Structure::FindImpureFunctions() {
  impure_.assign(model_.capacity(), false);
  std::vector<std::vector<GraphId>> callers(model_.capacity());
  std::vector<GraphId> spreading;
  for (const Graph* graph : model_.Graphs()) {
    bool impure = !graph->is_function() || graph->data().is_opaque;
    for (NodeId id = 0; !impure && id < graph->capacity(); ++id) {
      const Node& node = (*graph)[id];
      if (!node.alive) continue;
      impure = node.typing->has_effects;
      ForEachCallee(node, [&](Symbol name) {
        const Graph* callee = model_.FindFunction(name);
        if (callee != nullptr) callers[callee->id()].push_back(graph->id());
        impure |= callee == nullptr && name != node.op;
      });
    }
    if (impure) spreading.push_back(graph->id());
  }
  while (!spreading.empty()) {
    const GraphId id = spreading.back();
    spreading.pop_back();
    if (impure_[id]) continue;
    impure_[id] = true;
    spreading.insert(spreading.end(), callers[id].begin(), callers[id].end());
  }
}

}  // namespace grapnel::host
