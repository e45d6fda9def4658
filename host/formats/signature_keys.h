// The keys of signatures, in the place of tensor names.
#ifndef GRAPNEL_HOST_FORMATS_SIGNATURE_KEYS_H_
#define GRAPNEL_HOST_FORMATS_SIGNATURE_KEYS_H_

#include "host/formats/interface.h"
#include "host/formats/meta_graph.h"

namespace grapnel::host {

// `interface` with each key replaced by the tensors that it stands for in any of `signatures`. A
// name that is both means the node, unless an input is wanted and the node is no Placeholder.
Interface WithTensorNames(const Graph& graph, std::span<const Signature> signatures,
                          const Interface& interface);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_SIGNATURE_KEYS_H_
