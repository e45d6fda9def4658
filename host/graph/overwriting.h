// Ops such as InplaceUpdate change their input's buffer, though their signatures do not say so.
#ifndef GRAPNEL_HOST_GRAPH_OVERWRITING_H_
#define GRAPNEL_HOST_GRAPH_OVERWRITING_H_

#include "host/graph/model.h"

namespace grapnel::host {

// Sets `is_overwritten` on every node whose output may share such a buffer: all that is upstream,
// through calls too, up to an op that surely allocates.
void MarkOverwrittenBuffers(Model& model);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_OVERWRITING_H_
