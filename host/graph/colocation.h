// Colocation groups, which `_class: ["loc:@name"]` forms around a named node.
#ifndef GRAPNEL_HOST_GRAPH_COLOCATION_H_
#define GRAPNEL_HOST_GRAPH_COLOCATION_H_

#include "host/graph/model.h"

namespace grapnel::host {

// TensorFlow refuses a group whose named node is missing. Where the open transaction removed one,
// the group's first member takes its place, and its device and groups, so placement stays the same.
void MendColocation(Model& model);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_COLOCATION_H_
