#include "host/analysis/schedule.h"

#include <algorithm>

namespace grapnel::host {
namespace {

std::vector<bool> FindNeeded(const Graph& graph) {
  std::vector<NodeId> todo;
  if (graph.is_function()) {
    for (NodeId id = 0; id < graph.capacity(); ++id) {
      const Node& node = graph[id];
      if (node.alive &&
          (node.role() == Role::kRetval || node.keep.any() || node.typing->has_effects))
        todo.push_back(id);
    }
  } else {
    for (const Root& root : graph.model().roots()) {
      if (root.entry == GRAPNEL_ENTRY_SERVED) todo.push_back(graph.Find(root.name));
    }
  }
  std::vector<bool> needed(graph.capacity());
  while (!todo.empty()) {
    const NodeId id = todo.back();
    todo.pop_back();
    if (id == kNoNode || needed[id]) continue;
    needed[id] = true;
    for (const Edge& edge : EdgesAwaited(graph[id])) todo.push_back(edge.node);
  }
  return needed;
}

}  // namespace

std::vector<NodeId> Schedule(Structure& structure, const Graph& graph) {
  const std::vector<bool> needed = FindNeeded(graph);
  // TensorFlow wakes the readers of a node in the order of the file, those of its data first.
  std::vector<uint32_t> position(graph.capacity());
  std::vector<uint32_t> waiting(graph.capacity());
  std::vector<NodeId> queue;
  for (uint32_t next = 0; const NodeId id : structure.OrderOf(graph).nodes) {
    position[id] = next++;
    if (!needed[id]) continue;
    for (const Edge& edge : EdgesAwaited(graph[id]))
      waiting[id] += !graph.IsBackEdge(graph[id], edge);
    if (waiting[id] == 0) queue.push_back(id);
  }
  std::vector<Use> uses;
  for (size_t next = 0; next < queue.size(); ++next) {
    const NodeId id = queue[next];
    uses.assign(graph[id].uses.begin(), graph[id].uses.end());
    std::ranges::sort(uses, {}, [&](Use use) {
      return std::pair(use.slot >= graph[use.reader].input_count, position[use.reader]);
    });
    for (const Use use : uses) {
      const Node& reader = graph[use.reader];
      if (!needed[use.reader] || reader.role() == Role::kFeed || graph.IsBackEdge(reader, {id}))
        continue;
      if (--waiting[use.reader] == 0) queue.push_back(use.reader);
    }
  }
  return queue;
}

}  // namespace grapnel::host
