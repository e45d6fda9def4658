// The VALUE of --constant NAME=VALUE.
#ifndef GRAPNEL_HOST_FORMATS_CONSTANT_TEXT_H_
#define GRAPNEL_HOST_FORMATS_CONSTANT_TEXT_H_

#include "host/values/tensor_proto.h"

namespace grapnel::host {

// One value fills the shape, a flat list gives its elements and may settle one open size, and
// nested lists have a shape of their own. Null if the text spells no value of that type and shape.
TensorPtr ParseConstant(std::string_view text, DType type, const PartialShape& shape);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_CONSTANT_TEXT_H_
