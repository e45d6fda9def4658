// A rule reads across the nodes that it matches, so its result stands in for those too. Their
// custom gradients would be lost, and their work would move to the cluster and the device of the
// new nodes.

#include "host/graph/marks.h"
#include "host/graph/replacement.h"

namespace grapnel::host {

bool KeepsMarks(const Replacement& replacement, std::span<const NodeId> built) {
  const Graph& graph = replacement.graph;
  const Node& old = replacement.old();
  const auto is_in_cluster = [&](NodeId id) {
    return id == kNoNode || ShareCluster(old, graph[id]);
  };
  if (!std::ranges::all_of(built, is_in_cluster)) return false;
  if ((old.marks & kClusterMark) != 0 &&
      !std::ranges::all_of(replacement.values, is_in_cluster, &Output::node))
    return false;

  const bool computes =
      std::ranges::any_of(built, [&](NodeId id) { return graph[id].input_count > 0; });
  if (!computes && !graph.has_marks()) return true;
  // Work that was put on a device is not moved off it.
  const auto keeps_device = [&](const Node& node) {
    const auto is_there = [&](NodeId id) { return graph[id].device == node.device; };
    return !computes || node.device.empty() || node.has(GRAPNEL_TRAIT_VIEW) ||
           is_there(replacement.id) || std::ranges::any_of(built, is_there);
  };
  constexpr uint32_t kMarkObstacles =
      GRAPNEL_OBSTACLE_PROTECTED | GRAPNEL_OBSTACLE_GRADIENT | GRAPNEL_OBSTACLE_CLUSTER;
  return std::ranges::all_of(FindBypassed(replacement, built), [&](NodeId id) {
    return (ObstaclesOf(graph, graph[id]) & kMarkObstacles) == 0 && is_in_cluster(id) &&
           keeps_device(graph[id]);
  });
}

}  // namespace grapnel::host
