// A SpaceToBatchND and a BatchToSpaceND of one block that undo each other.
//
//   BatchToSpaceND(f(SpaceToBatchND(x)))  ->  f(x)    if the crops equal the paddings
//   SpaceToBatchND(f(BatchToSpaceND(x)))  ->  f(x)    if both are zero
//
// The second needs zeros because it would pad with zeros where it cropped values. `f` is made of
// element-wise ops and biases, if of anything. Their other operands must be the same all along the
// batch and each axis that the pair cuts or pads, so that it does not matter where a pixel stands.
#ifndef GRAPNEL_PLUGINS_ATROUS_CONVOLUTIONS_PAIRS_H_
#define GRAPNEL_PLUGINS_ATROUS_CONVOLUTIONS_PAIRS_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>

namespace grapnel::atrous {

void CancelPairs(Graph graph, Context context);

}  // namespace grapnel::atrous

#endif  // GRAPNEL_PLUGINS_ATROUS_CONVOLUTIONS_PAIRS_H_
