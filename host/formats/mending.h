// Graphs that TensorFlow's own freezer broke. It makes a Const of each variable, also of one that
// an op takes by reference or by handle, and TensorFlow then refuses to import the result.
#ifndef GRAPNEL_HOST_FORMATS_MENDING_H_
#define GRAPNEL_HOST_FORMATS_MENDING_H_

#include "host/graph/model.h"

namespace grapnel::host {

// Turns each such op into the one that takes a value. An update still gives the new value, and
// stores it nowhere. Returns a warning, or nothing if there was no such op.
std::optional<std::string> MendFrozenVariables(Model& model);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_MENDING_H_
