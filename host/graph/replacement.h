// A node, and the values that are to take the place of its outputs. Editor::Replace asks whether
// that is legal, finds what the readers must go on waiting for, and then moves them.
#ifndef GRAPNEL_HOST_GRAPH_REPLACEMENT_H_
#define GRAPNEL_HOST_GRAPH_REPLACEMENT_H_

#include "host/graph/editor.h"

namespace grapnel::host {

// The edges that a search may follow. Past this it settles for a coarser answer that is as safe.
inline constexpr int kSearchBudget = 96;

// These leave a node in place under its name, and do not stop its readers from being moved.
inline constexpr uint32_t kNameObstacles = GRAPNEL_OBSTACLE_KEPT | GRAPNEL_OBSTACLE_PINNED;

struct Replacement {
  const Node& old() const { return graph[id]; }
  bool Has(size_t port) const { return port < values.size() && values[port].node != kNoNode; }

  Editor& editor;
  Graph& graph;
  const NodeId id;
  absl::InlinedVector<Output, 4> values;
};

// Whether equal values are enough, the order of effects aside.
bool IsLegal(const Replacement& replacement);

// Parts of that. `built` holds the nodes that were added for this replacement alone.
// The nodes on a path from what the values read to the old node, as far as the budget goes.
std::vector<NodeId> FindBypassed(const Replacement& replacement, std::span<const NodeId> built);
bool KeepsBuffers(const Replacement& replacement, std::span<const NodeId> built);
bool KeepsMarks(const Replacement& replacement, std::span<const NodeId> built);

// What the old node waits for and some value does not: nodes, or those outputs of a Switch, a feed
// or a call that need an anchor. Nothing if a value reads the old node.
std::optional<std::vector<Output>> FindWaits(const Replacement& replacement);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_REPLACEMENT_H_
