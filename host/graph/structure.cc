#include "host/graph/structure.h"
#include "host/graph/marks.h"

namespace grapnel::host {

namespace {

// What a caller takes over from its functions. The top bit is for those with no trait of their own.
constexpr uint32_t kImpure = uint32_t{1} << 31;
constexpr uint32_t kCalleeTraits = kEffectTraits | GRAPNEL_TRAIT_OVERWRITES;

}  // namespace

void Structure::Refresh() {
  if (std::exchange(refreshed_at_, model_.revision()) == model_.revision()) return;
  for (PerGraph& cache : graphs_) cache.places.clear();
  aliases_.Forget();
  effects_.clear();
  compiled_.clear();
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

bool Structure::IsPure(const Graph& function) { return EffectsOf(function) == 0; }

uint32_t Structure::TraitsOf(const Node& node) {
  uint32_t traits = node.typing->traits;
  ForEachCallee(node, [&](Symbol name) {
    if (const Graph* callee = model_.FindFunction(name)) {
      traits |= EffectsOf(*callee) & kCalleeTraits;
    } else if (name != node.op) {
      traits |= kEffectTraits;
    }
  });
  return traits;
}

uint32_t Structure::EffectsOf(const Graph& function) {
  if (effects_.empty()) FindEffects();
  // A function that the running pass added may still be growing, so it is not vouched for.
  return function.id() < effects_.size() ? effects_[function.id()] : kImpure | kEffectTraits;
}

// Effects spread from callee to caller, so recursion needs no care.
void Structure::FindEffects() {
  constexpr uint32_t kUnknown = kImpure | kEffectTraits;
  effects_.assign(model_.capacity(), 0);
  std::vector<std::vector<GraphId>> callers(model_.capacity());
  std::vector<std::pair<GraphId, uint32_t>> spreading;
  for (const Graph* graph : model_.Graphs()) {
    const bool is_read = graph->is_function() && !graph->data().is_opaque;
    uint32_t effects = is_read ? 0 : kUnknown;
    for (NodeId id = 0; is_read && id < graph->capacity(); ++id) {
      const Node& node = (*graph)[id];
      if (!node.alive) continue;
      if (node.typing->has_effects) effects |= kImpure | (node.typing->traits & kCalleeTraits);
      ForEachCallee(node, [&](Symbol name) {
        const Graph* callee = model_.FindFunction(name);
        if (callee != nullptr) callers[callee->id()].push_back(graph->id());
        if (callee == nullptr && name != node.op) effects |= kUnknown;
      });
    }
    spreading.emplace_back(graph->id(), effects);
  }
  while (!spreading.empty()) {
    const auto [id, effects] = spreading.back();
    spreading.pop_back();
    if ((effects & ~effects_[id]) == 0) continue;
    effects_[id] |= effects;
    for (const GraphId caller : callers[id]) spreading.emplace_back(caller, effects_[id]);
  }
}

bool Structure::IsCompiled(const Graph& graph, const Node& node) {
  if ((node.marks & kCompiledMark) != 0 || (!node.device.empty() && IsCompiledDevice(node.device)))
    return true;
  if (!graph.is_function()) return false;
  if (graph.id() >= compiled_.size()) FindCompiledFunctions();
  return compiled_[graph.id()];
}

// Compilation spreads from caller to callee.
void Structure::FindCompiledFunctions() {
  compiled_.assign(model_.capacity(), false);
  std::vector<const Graph*> spreading;
  const auto spread_from = [&](const Node& node) {
    ForEachCallee(node, [&](Symbol name) {
      if (const Graph* callee = model_.FindFunction(name)) spreading.push_back(callee);
    });
  };
  for (const Graph* graph : model_.Graphs()) {
    if (IsMarkedForXla(*graph)) spreading.push_back(graph);
    for (NodeId id = 0; id < graph->capacity(); ++id) {
      const Node& node = (*graph)[id];
      if (!node.alive || !node.calls_functions) continue;
      const bool launches = node.op == "XlaLaunch" || node.op == "XlaLaunchV2" ||
                            node.op == "_XlaCompile" || node.op == "_TPUReplicate";
      if (launches || (node.marks & kCompiledMark) != 0 || IsCompiledDevice(node.device))
        spread_from(node);
    }
  }
  while (!spreading.empty()) {
    const Graph& graph = *spreading.back();
    spreading.pop_back();
    if (compiled_[graph.id()]) continue;
    compiled_[graph.id()] = true;
    for (NodeId id = 0; id < graph.capacity(); ++id) {
      if (graph[id].alive) spread_from(graph[id]);
    }
  }
}

}  // namespace grapnel::host
