// What TensorFlow's own rewrites take out of a graph as they load it.
#ifndef GRAPNEL_PLUGINS_COSTS_ABSORPTION_H_
#define GRAPNEL_PLUGINS_COSTS_ABSORPTION_H_

#include "families.h"

namespace grapnel::costs {

/// GRAPNEL_COST_ABSORBED for a constant, what is folded into one, an op that only hands a tensor
/// on, and the bias, batch norm and activation that become part of a layer's kernel. Else 0.
uint32_t AbsorptionOf(CostCall call);

}  // namespace grapnel::costs

#endif  // GRAPNEL_PLUGINS_COSTS_ABSORPTION_H_
