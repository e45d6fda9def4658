// Which nodes could run as one, if no path lay between them.
#ifndef GRAPNEL_SDK_PARTITION_CLASSES_H_
#define GRAPNEL_SDK_PARTITION_CLASSES_H_

#include "grapnel/sdk/walks.hpp"

namespace grapnel::partition {

// Marks a function that Outline made.
inline constexpr std::string_view kOutlinedAttr = "_grapnel_outlined";

// Whether the node may be computed elsewhere, and later than it is.
bool MayMove(Node node);

bool ClosesLoop(Node source);

// A number for each of `nodes`, which are those of one graph, inputs first. Nodes of one number may
// share a region. It is 0 for one that may be in none, and for a Const.
NodeMap<uint32_t> FindClasses(const std::vector<Node>& nodes, const NodePredicate& supports);

}  // namespace grapnel::partition

#endif  // GRAPNEL_SDK_PARTITION_CLASSES_H_
