#include "host/graph/overwriting.h"

namespace grapnel::host {

void MarkOverwrittenBuffers(Model& model) {
  using Place = std::pair<Graph*, NodeId>;
  std::vector<Place> todo;
  absl::flat_hash_map<Symbol, std::vector<Place>> callers;
  for (Graph* graph : model.Graphs()) {
    for (NodeId id = 0; id < graph->capacity(); ++id) {
      const Node& node = (*graph)[id];
      if (node.role() == Role::kInPlace) todo.emplace_back(graph, node.edges[0].node);
      ForEachCallee(node, [&](Symbol name) { callers[name].emplace_back(graph, id); });
    }
  }
  const auto add_inputs = [&](Place place) {
    for (const Edge& edge : (*place.first)[place.second].inputs())
      todo.emplace_back(place.first, edge.node);
  };
  while (!todo.empty()) {
    const Place place = todo.back();
    todo.pop_back();
    Graph& graph = *place.first;
    const Node& node = graph[place.second];
    if (node.is_overwritten) continue;
    graph.Edit(place.second, [](NodeData& data) { data.is_overwritten = true; });
    if (node.op != "DeepCopy" && node.op != "Empty") add_inputs(place);
    if (node.role() == Role::kArg) {
      for (const Place& caller : std::exchange(callers[graph.data().name], {})) add_inputs(caller);
    }
    ForEachCallee(node, [&](Symbol name) {
      Graph* callee = model.FindFunction(name);
      if (callee == nullptr) return;
      for (const NodeId result : callee->Results()) todo.emplace_back(callee, result);
    });
  }
}

}  // namespace grapnel::host
