// Walking a graph from inputs to outputs, without recursion.
#ifndef GRAPNEL_HOST_GRAPH_ORDER_H_
#define GRAPNEL_HOST_GRAPH_ORDER_H_

#include "host/graph/graph.h"

namespace grapnel::host {

// Calls `finish` for `root` and for what it depends on, inputs first. A node is entered only if
// `claim` returns true, which it must do at most once for each. Back edges are not followed.
template <typename Claim, typename Finish>
void VisitInputsFirst(const Graph& graph, NodeId root, Claim claim, Finish finish) {
  if (!claim(root)) return;
  absl::InlinedVector<Use, 16> stack = {{root, 0}};
  while (!stack.empty()) {
    const NodeId id = stack.back().reader;
    const Node& node = graph[id];
    if (stack.back().slot == node.edges.size()) {
      stack.pop_back();
      finish(id);
    } else if (const Edge edge = node.edges[stack.back().slot++];
               !graph.IsBackEdge(node, edge) && claim(edge.node)) {
      stack.push_back({edge.node, 0});
    }
  }
}

// The live nodes, each after its inputs, and otherwise as they were created. So a file that is
// written in this order is read back in it.
struct Order {
  explicit Order(const Graph& graph);

  std::vector<NodeId> nodes;
  // A node on a cycle that is no Switch/Merge loop, if there is one.
  NodeId on_cycle = kNoNode;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_ORDER_H_
