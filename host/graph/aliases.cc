#include "host/graph/aliases.h"

namespace grapnel::host {
namespace {

// The tensors that a search may reach.
constexpr size_t kAliasBudget = 96;

using Tensors = absl::InlinedVector<Output, 8>;

// The inputs of `node` that its signature flags in this way.
template <typename Visit>
void ForEachFlagged(const Node& node, bool ArgSignature::*flag, Visit visit) {
  node.typing->signature->ForEachInput(node.attrs,
                                       [&](const ArgSignature& arg, size_t first, size_t count) {
                                         if (arg.*flag && first + count <= node.input_count)
                                           visit(first, count);
                                       });
}

// The inputs whose buffer output `port` may be.
std::span<const Edge> SharedInputs(const Node& node, int32_t port) {
  if (node.has(GRAPNEL_TRAIT_FRESH) || (node.role() == Role::kMerge && port != 0)) return {};
  if (!node.has(GRAPNEL_TRAIT_VIEW)) return node.inputs();
  std::span<const Edge> viewed;
  int lists = 0;
  ForEachFlagged(node, &ArgSignature::is_viewed, [&](size_t first, size_t count) {
    viewed = ++lists == 1 ? node.inputs().subspan(first, count) : node.inputs();
  });
  // A list of inputs that comes out as a list, as that of IdentityN does.
  const bool is_one_to_one = lists == 1 && node.typing->signature->outputs.size() == 1 &&
                             viewed.size() == node.output_count();
  return is_one_to_one && std::cmp_less(port, viewed.size()) ? viewed.subspan(port, 1) : viewed;
}

// Whether `holds` for `tensor` or for any whose buffer it may be, or there are too many to ask.
template <typename Holds>
bool AnyOrigin(const Graph& graph, Output tensor, Holds holds) {
  Tensors reached = {tensor};
  for (size_t next = 0; next < reached.size(); ++next) {
    const Output at = reached[next];
    if (holds(at)) return true;
    for (const Output source : SharedInputs(graph[at.node], at.port)) {
      if (reached.size() == kAliasBudget) return true;
      if (std::ranges::count(reached, source) == 0) reached.push_back(source);
    }
  }
  return false;
}

bool HandsOnState(const Node& node) {
  return node.has(GRAPNEL_TRAIT_READS) && !node.has(GRAPNEL_TRAIT_FRESH);
}

// Whether the buffer may come from where the graph's edges do not show: a caller, a feed, state.
bool ComesFromOutside(const Node& node) {
  return !node.has(GRAPNEL_TRAIT_FRESH) &&
         (node.input_count == 0 || node.typing->has_effects || node.calls_functions ||
          node.role() == Role::kFeed || node.role() == Role::kPlaceholder);
}

}  // namespace

bool Aliases::MayAlias(const Graph& graph, Output a, Output b) const {
  Tensors origins;
  bool is_outside = false;
  const auto note = [&](Output at) {
    origins.push_back(at);
    is_outside |= ComesFromOutside(graph[at.node]);
    return false;
  };
  const auto meets = [&](Output at) {
    return std::ranges::count(origins, at) > 0 || (is_outside && ComesFromOutside(graph[at.node]));
  };
  return AnyOrigin(graph, a, note) || AnyOrigin(graph, b, meets);
}

bool Aliases::MayChange(const Graph& graph, Output tensor) {
  const Hazards& hazards = FindHazards();
  // A dataset may hold such a buffer, but nothing writes to the dataset.
  return hazards.exist && !graph[tensor.node].has(GRAPNEL_TRAIT_DATASET) &&
         AnyOrigin(graph, tensor, [&](Output at) {
           const Node& node = graph[at.node];
           return node.is_overwritten || IsRef(graph.TypeOf(at)) ||
                  (hazards.has_references && node.is_opaque()) ||
                  (hazards.reach_state && HandsOnState(node)) ||
                  (hazards.reach_functions && (node.role() == Role::kArg || node.calls_functions));
         });
}

const Aliases::Hazards& Aliases::FindHazards() {
  if (hazards_) return *hazards_;
  Hazards& hazards = *(hazards_ = Hazards());
  const std::vector<Graph*> graphs = model_.Graphs();
  for (const Graph* graph : graphs) {
    hazards.has_references |= !graph->WithTraits(GRAPNEL_TRAIT_REFERENCE).empty();
    hazards.exist |= hazards.has_references || !graph->WithTraits(GRAPNEL_TRAIT_OVERWRITES).empty();
  }
  // Each of the two ways out may open the other.
  for (bool spreads = hazards.exist; spreads;) {
    const std::pair before(hazards.reach_functions, hazards.reach_state);
    for (const Graph* graph : graphs) {
      for (NodeId id = 0; id < graph->capacity(); ++id) {
        const Node& node = (*graph)[id];
        const bool calls =
            !hazards.reach_functions && (node.calls_functions || IsSignature(*graph, node));
        const bool stores = !hazards.reach_state && node.has(GRAPNEL_TRAIT_WRITES);
        for (size_t slot = 0; (calls || stores) && slot < node.input_count; ++slot) {
          if (!MayChange(*graph, node.edges[slot])) continue;
          hazards.reach_functions |= calls;
          hazards.reach_state |= stores && !ChangesInput(*graph, node, slot);
        }
      }
    }
    spreads = before != std::pair(hazards.reach_functions, hazards.reach_state);
  }
  return hazards;
}

Output ViewedTensor(const Graph& graph, Output tensor) {
  for (size_t step = 0; step < kAliasBudget; ++step) {
    const Node& node = graph[tensor.node];
    // What may be fed need not be its input.
    if (!node.has(GRAPNEL_TRAIT_VIEW) || node.role() == Role::kFeed ||
        node.role() == Role::kPlaceholder)
      break;
    const std::span<const Edge> viewed = SharedInputs(node, tensor.port);
    // A variable may be given another buffer, so to read a reference is to pick one.
    if (viewed.size() != 1 || IsRef(graph.TypeOf(viewed[0])) != IsRef(graph.TypeOf(tensor))) break;
    tensor = viewed[0];
  }
  return tensor;
}

bool ChangesInput(const Graph& graph, const Node& node, size_t slot) {
  if (slot >= node.input_count) return false;
  const DTypes& taken = node.typing->inputs;
  bool changes = node.has(GRAPNEL_TRAIT_WRITES) &&
                 IsRef(slot < taken.size() ? taken[slot] : graph.TypeOf(node.edges[slot]));
  if (node.is_opaque() || !node.has(GRAPNEL_TRAIT_OVERWRITES)) return changes;
  ForEachFlagged(node, &ArgSignature::is_overwritten, [&](size_t first, size_t count) {
    changes |= slot >= first && slot < first + count;
  });
  return changes;
}

void MarkOverwrittenBuffers(Model& model) {
  using Place = std::pair<Graph*, NodeId>;
  std::vector<Place> todo;
  const auto add = [&](Graph* graph, std::span<const Edge> edges) {
    for (const Edge& edge : edges) todo.emplace_back(graph, edge.node);
  };
  for (Graph* graph : model.Graphs()) {
    for (const NodeId id : graph->WithTraits(GRAPNEL_TRAIT_OVERWRITES)) {
      ForEachFlagged((*graph)[id], &ArgSignature::is_overwritten, [&](size_t first, size_t count) {
        add(graph, (*graph)[id].inputs().subspan(first, count));
      });
    }
  }
  if (todo.empty()) return;

  absl::flat_hash_map<Symbol, std::vector<Place>> callers;
  std::vector<Place> writers;
  for (Graph* graph : model.Graphs()) {
    for (NodeId id = 0; id < graph->capacity(); ++id) {
      ForEachCallee((*graph)[id], [&](Symbol name) { callers[name].emplace_back(graph, id); });
      if ((*graph)[id].has(GRAPNEL_TRAIT_WRITES)) writers.emplace_back(graph, id);
    }
  }
  while (!todo.empty()) {
    Graph* graph = todo.back().first;
    const NodeId id = todo.back().second;
    todo.pop_back();
    const Node& node = (*graph)[id];
    if (node.is_overwritten) continue;
    graph->Edit(id, [](NodeData& data) { data.is_overwritten = true; });
    add(graph, node.output_count() == 1
                   ? SharedInputs(node, 0)
                   : node.inputs().first(node.has(GRAPNEL_TRAIT_FRESH) ? 0 : node.input_count));
    if (HandsOnState(node)) {
      for (const auto& [other, writer] : std::exchange(writers, {}))
        add(other, (*other)[writer].inputs());
    }
    if (node.role() == Role::kArg) {
      for (const auto& [outer, caller] : std::exchange(callers[graph->data().name], {}))
        add(outer, (*outer)[caller].inputs());
    }
    ForEachCallee(node, [&](Symbol name) {
      Graph* callee = model.FindFunction(name);
      if (callee == nullptr) return;
      for (const NodeId result : callee->Results()) todo.emplace_back(callee, result);
    });
  }
}

}  // namespace grapnel::host
