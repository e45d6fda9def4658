// The names of element types.
#ifndef GRAPNEL_HOST_VALUES_DTYPE_H_
#define GRAPNEL_HOST_VALUES_DTYPE_H_

#include <optional>
#include <string>
#include <string_view>

#include "grapnel/c/base.h"

namespace grapnel::host {

using DType = grapnel_dtype;

constexpr bool IsRef(DType type) { return type > GRAPNEL_DT_REF; }
constexpr DType WithoutRef(DType type) { return IsRef(type) ? type - GRAPNEL_DT_REF : type; }

// "float", "int32_ref", or "type_77" for a number that has no name.
std::string DTypeName(DType type);
std::optional<DType> DTypeNamed(std::string_view name);

inline grapnel_string ToC(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view FromC(grapnel_string text) { return {text.data, text.size}; }

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_DTYPE_H_
