// Signatures as files carry them: in a MetaGraph's op list, and at the head of a function.
#ifndef GRAPNEL_HOST_OPS_OP_DEF_H_
#define GRAPNEL_HOST_OPS_OP_DEF_H_

#include "host/ops/op_signature.h"

namespace grapnel::host {

// From a serialized OpDef. Nothing if it is malformed.
std::optional<OpSignature> DecodeOpDef(std::string_view proto);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_OPS_OP_DEF_H_
