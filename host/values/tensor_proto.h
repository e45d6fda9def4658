// TensorProto and TensorShapeProto on the wire.
#ifndef GRAPNEL_HOST_VALUES_TENSOR_PROTO_H_
#define GRAPNEL_HOST_VALUES_TENSOR_PROTO_H_

#include "host/values/tensor.h"
#include "host/values/wire_writer.h"

namespace grapnel::host {

// Nothing for an unknown rank. An unknown size is -1.
using PartialShape = std::optional<Dims>;

PartialShape DecodeShape(std::string_view proto);
WireWriter EncodeShape(grapnel_shape shape);

// Null for a tensor that is malformed or whose elements are not numbers or strings. The result may
// point into `proto`, which `owner` keeps alive.
TensorPtr DecodeTensor(std::string_view proto, const std::shared_ptr<const void>& owner);
// The result borrows the tensor's data.
WireWriter EncodeTensor(const Tensor& tensor);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_TENSOR_PROTO_H_
