// The axes over which the gradient of a broadcasting op is summed, where sizes are open.
//
//   r0, r1 = BroadcastGradientArgs([n, 10], [10])  ->  Const [], Const [0]
//
// The op lists the axes on which a shape has size 1, so strictly `r0` is [0] when n is 1. But a sum
// over one element is that element. So such an axis is left out if all that reads the list is a Sum
// of a tensor of size n there, whose result keeps its axes or is reshaped at once.
#ifndef GRAPNEL_PLUGINS_CONSTANT_FOLDING_GRADIENT_AXES_H_
#define GRAPNEL_PLUGINS_CONSTANT_FOLDING_GRADIENT_AXES_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>

namespace grapnel::folding {

bool FoldGradientAxes(Node node, Context context);

}  // namespace grapnel::folding

#endif  // GRAPNEL_PLUGINS_CONSTANT_FOLDING_GRADIENT_AXES_H_
