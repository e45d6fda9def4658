// The order in which TensorFlow's executor runs a graph on one thread.
#ifndef GRAPNEL_HOST_ANALYSIS_SCHEDULE_H_
#define GRAPNEL_HOST_ANALYSIS_SCHEDULE_H_

#include "host/graph/structure.h"

namespace grapnel::host {

// The nodes that a run needs, first ready first run. The body of a loop stands in it once.
std::vector<NodeId> Schedule(Structure& structure, const Graph& graph);

// The edges that a run of `node` waits for: none for a feed, since it is given.
inline std::span<const Edge> EdgesAwaited(const Node& node) {
  return node.role() == Role::kFeed ? std::span<const Edge>() : node.edges;
}

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_ANALYSIS_SCHEDULE_H_
