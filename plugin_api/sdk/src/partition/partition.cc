#include "grapnel/sdk/partition.hpp"

#include <algorithm>
#include <map>

#include "partition/classes.h"
#include "partition/contraction.h"

namespace grapnel {

std::vector<std::vector<Node>> Partition(Graph graph, const NodePredicate& supports) {
  if (graph.is_opaque() || graph.attr(partition::kOutlinedAttr)) return {};
  const std::vector<Node> nodes = graph.Nodes().list();
  NodeMap<uint32_t> class_of = partition::FindClasses(nodes, supports);
  NodeMap<uint32_t> vertex_of;
  std::vector<uint32_t> classes;
  std::vector<partition::Arc> arcs;
  for (const Node node : nodes) {
    const uint32_t vertex = vertex_of[node] = classes.size();
    classes.push_back(class_of[node]);
    for (const Node source : Predecessors(node)) {
      if (!partition::ClosesLoop(source)) arcs.push_back({vertex_of[source], vertex});
    }
  }
  partition::Contraction clusters(classes, arcs);

  const auto position_of = [&](Node node) {
    return clusters.PositionOf(clusters.Find(vertex_of[node]));
  };
  // The node whose region it belongs to, or none.
  const auto host_of = [&](Node node) {
    if (class_of[node] != 0) return node;
    if (!node.is("Const") || node.is_kept() || node.control_reader_count() > 0) return Node();
    const std::vector<Node> readers = Successors(node);
    const auto is_in_one_region = [&](Node reader) {
      return class_of[reader] != 0 && position_of(reader) == position_of(readers[0]);
    };
    const bool joins = !readers.empty() && std::ranges::all_of(readers, is_in_one_region) &&
                       partition::MayMove(node) && supports(node);
    return joins ? readers[0] : Node();
  };
  std::map<uint32_t, std::vector<Node>> by_position;
  for (const Node node : nodes) {
    if (const Node host = host_of(node)) by_position[position_of(host)].push_back(node);
  }
  std::vector<std::vector<Node>> sets;
  sets.reserve(by_position.size());
  for (auto& entry : by_position) sets.push_back(std::move(entry.second));
  return sets;
}

int64_t ReplaceRegions(Graph graph, const NodePredicate& supports,
                       const std::function<Node(const Region&)>& build) {
  int64_t replaced = 0;
  for (const std::vector<Node>& members : Partition(graph, supports)) {
    // Only now, since its inputs may be the outputs of a replacement.
    const Region region(members);
    Trial trial;
    const Node replacement = build(region);
    if (!replacement || !ReplaceRegion(region, replacement)) continue;
    trial.Keep();
    ++replaced;
  }
  return replaced;
}

}  // namespace grapnel
