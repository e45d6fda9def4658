// Merging the nodes of one graph that compute the same.
#ifndef GRAPNEL_PLUGINS_COMMON_SUBGRAPH_ELIMINATION_NODES_H_
#define GRAPNEL_PLUGINS_COMMON_SUBGRAPH_ELIMINATION_NODES_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>

namespace grapnel {

void MergeNodes(Graph graph, Context context);

}  // namespace grapnel

#endif  // GRAPNEL_PLUGINS_COMMON_SUBGRAPH_ELIMINATION_NODES_H_
