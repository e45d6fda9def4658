// Making the readers of variables' handles and references take their values instead.
#ifndef GRAPNEL_PLUGINS_FREEZE_VARIABLES_RETYPING_H_
#define GRAPNEL_PLUGINS_FREEZE_VARIABLES_RETYPING_H_

#include <grapnel/context.hpp>

#include "handle_flow.h"

namespace grapnel {

// Outputs that give a value now, with the type that they gave before.
using FormerTypes = std::map<Output, DType>;

// For a node that `Forwards`, and whose input has become a value.
void RetypeForwarder(Node node);

// Brings everything downstream of `values` in line. `flow` must have found no obstacle to them.
// Functions are copied for the calls that change, since other callers may still pass handles.
void Retype(Graph main, FormerTypes values, HandleFlow& flow, Context context);

}  // namespace grapnel

#endif  // GRAPNEL_PLUGINS_FREEZE_VARIABLES_RETYPING_H_
