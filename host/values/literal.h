// Attribute values as text, in the spelling of docs/listings.md.
#ifndef GRAPNEL_HOST_VALUES_LITERAL_H_
#define GRAPNEL_HOST_VALUES_LITERAL_H_

#include "host/values/attr_value.h"
#include "host/values/scanner.h"

namespace grapnel::host {

// Null only if `in` has failed. With `as_float`, a whole number is read as a float.
AttrPtr ParseLiteral(Scanner& in, bool as_float = false);
// The elements of a tensor, from after its "[" up to and including its "]".
TensorPtr ParseElements(Scanner& in, DType dtype, std::span<const int64_t> dims);

// A long tensor is cut short, and ends in a hash of its elements.
std::string FormatLiteral(const AttrValue& value);
std::string FormatShape(grapnel_shape shape);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_LITERAL_H_
