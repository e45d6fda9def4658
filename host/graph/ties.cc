#include "host/graph/ties.h"

#include <algorithm>

namespace grapnel::host {
namespace {

bool IsUntied(Editor& editor, const Graph& graph, NodeId id, int& budget) {
  const Node& node = graph[id];
  if (IsBareConstant(node)) return true;
  if (node.role() != Role::kPlain || node.input_count == 0 || !node.controls().empty() ||
      --budget < 0 || !editor.IsNew(graph, id) || !editor.structure().IsPure(node)) {
    return false;
  }
  return std::ranges::all_of(
      node.inputs(), [&](Output input) { return IsUntied(editor, graph, input.node, budget); });
}

}  // namespace

bool IsUntied(Editor& editor, const Graph& graph, NodeId id) {
  constexpr int kMostNodes = 16;
  int budget = kMostNodes;
  return IsUntied(editor, graph, id, budget);
}

NodeId TiedCopy(Editor& editor, Graph& graph, NodeId id, std::span<const NodeId> anchors) {
  NodeSpec spec = {.name = graph[id].name};
  spec.inputs.assign(graph[id].inputs().begin(), graph[id].inputs().end());
  for (Output& input : spec.inputs) input.node = TiedCopy(editor, graph, input.node, anchors);
  spec.like = &graph[id];
  const NodeId copy = *editor.Add(graph, spec);
  for (const NodeId anchor : spec.inputs.empty() ? anchors : anchors.first(0))
    graph.AddControl(copy, anchor);
  return copy;
}

}  // namespace grapnel::host
