// The functions of a GraphDef that are named other than by a node that passes can see.
#ifndef GRAPNEL_HOST_FORMATS_FUNCTION_PINS_H_
#define GRAPNEL_HOST_FORMATS_FUNCTION_PINS_H_

#include "host/graph/model.h"

namespace grapnel::host {

// Pins those that gradients, attributes of functions and opaque functions name.
void PinNamedFunctions(Model& model);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_FUNCTION_PINS_H_
