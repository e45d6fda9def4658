// Tying constants into loops. A node that waits for nothing lies outside every Switch/Merge loop,
// so a reader in one needs a copy that waits for a node of that loop.
#ifndef GRAPNEL_HOST_GRAPH_TIES_H_
#define GRAPNEL_HOST_GRAPH_TIES_H_

#include "host/graph/editor.h"

namespace grapnel::host {

// Whether it is a constant that waits for nothing, or a few new nodes away from such constants.
bool IsUntied(Editor& editor, const Graph& graph, NodeId id);

// A copy of such a node whose constants wait for `anchors`. The original stays as it is, since the
// pass may go on to use it in other frames.
NodeId TiedCopy(Editor& editor, Graph& graph, NodeId id, std::span<const NodeId> anchors);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_TIES_H_
