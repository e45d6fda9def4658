// Handing parts of a graph to an accelerator or a compiler: finding the regions that it can run,
// and putting one node in the place of each.
#ifndef GRAPNEL_SDK_PARTITION_HPP_
#define GRAPNEL_SDK_PARTITION_HPP_

#include "grapnel/sdk/walks.hpp"

namespace grapnel {

/// The largest connected sets of nodes for which `supports` holds, such that each can become one
/// node, and all of them at once. They come inputs first.
///
/// No path leaves a set and comes back, directly or through other sets. Its nodes are pure, on one
/// device, in one loop and one branch, and come after the same effects. And no fetch comes to need
/// an input or an effect that it did not need. A Const joins the set that alone reads it.
///
/// The time is near linear. Where proving that two sets can be joined would take longer, as only
/// tangled graphs make it, they stay apart. The body of an outlined region has no sets.
std::vector<std::vector<Node>> Partition(Graph graph, const NodePredicate& supports);

/// Copies `region` into a new function, and returns a call of it that nothing reads yet. The call
/// is on `device` if that is given, and is never inlined. Small constants are copied in, and are no
/// arguments. For model passes. None inside TensorFlow, which takes no new function.
Node Outline(const Region& region, std::string_view name, std::string_view device = {});

/// The seconds that one run saves if `replacement` takes the place of `region`, less the copies
/// between devices that it adds. 0 if no handler knows what `replacement` costs.
double PredictedGain(const Region& region, Node replacement);

/// Removes `region`. Output i of `replacement` stands for `region.outputs[i]`, control edges move
/// to it, and a kept node stays as an Identity. Declines if a node may not be moved or a type does
/// not fit. That the nodes may become one is for the caller to know, as it does from `Partition`.
bool ReplaceRegion(const Region& region, Node replacement);

/// Partitions `graph`, and replaces each region by the node that `build` returns for it. If that is
/// none, all that `build` did is undone. Returns how many were replaced.
int64_t ReplaceRegions(Graph graph, const NodePredicate& supports,
                       const std::function<Node(const Region&)>& build);

}  // namespace grapnel

#endif  // GRAPNEL_SDK_PARTITION_HPP_
