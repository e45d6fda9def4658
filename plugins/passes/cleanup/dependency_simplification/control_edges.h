// The control edges of a graph, and which of them order nothing.
#ifndef GRAPNEL_PLUGINS_DEPENDENCY_SIMPLIFICATION_CONTROL_EDGES_H_
#define GRAPNEL_PLUGINS_DEPENDENCY_SIMPLIFICATION_CONTROL_EDGES_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>

namespace grapnel {

// The nodes that hold a protected node back: those that it waits for, directly or through NoOps.
// `order` is topological, here and below.
NodeMap<bool> FindTriggers(const std::vector<Node>& order);

// Removes the control edges that come from a node that is ready at the start, or that another path
// implies. Returns whether there were any.
bool RemoveNeedlessControlEdges(const std::vector<Node>& order, NodeMap<bool>& triggers,
                                Context context);

}  // namespace grapnel

#endif  // GRAPNEL_PLUGINS_DEPENDENCY_SIMPLIFICATION_CONTROL_EDGES_H_
