// Checking that a graph is one that TensorFlow will take.
#ifndef GRAPNEL_HOST_GRAPH_VERIFIER_H_
#define GRAPNEL_HOST_GRAPH_VERIFIER_H_

#include "host/graph/structure.h"

namespace grapnel::host {

// Checks a model that was just read: the number and types of inputs, and cycles.
absl::Status VerifyModel(Structure& structure);

// Checks what the open transaction touched, and that what must be kept is kept. Only a model pass
// may change the signature of a function. `given_up` holds the pass's GRAPNEL_GIVES_UP_*.
absl::Status VerifyEdits(Structure& structure, bool is_model_pass, uint32_t given_up = 0);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_VERIFIER_H_
