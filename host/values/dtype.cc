#include "host/values/dtype.h"

#include <algorithm>
#include <iterator>

#include "host/values/status.h"

namespace grapnel::host {
namespace {

constexpr std::string_view kNames[] = {"invalid",
                                       "float",
                                       "double",
                                       "int32",
                                       "uint8",
                                       "int16",
                                       "int8",
                                       "string",
                                       "complex64",
                                       "int64",
                                       "bool",
                                       "qint8",
                                       "quint8",
                                       "qint32",
                                       "bfloat16",
                                       "qint16",
                                       "quint16",
                                       "uint16",
                                       "complex128",
                                       "half",
                                       "resource",
                                       "variant",
                                       "uint32",
                                       "uint64",
                                       "float8_e5m2",
                                       "float8_e4m3fn",
                                       "float8_e4m3fnuz",
                                       "float8_e4m3b11fnuz",
                                       "float8_e5m2fnuz",
                                       "int4",
                                       "uint4"};
constexpr std::string_view kRefSuffix = "_ref";

}  // namespace

std::string DTypeName(DType type) {
  const auto base = static_cast<size_t>(WithoutRef(type));
  if (base >= std::size(kNames)) return Concat("type_", type);
  return Concat(kNames[base], IsRef(type) ? kRefSuffix : "");
}

std::optional<DType> DTypeNamed(std::string_view name) {
  const bool is_ref = name.ends_with(kRefSuffix);
  if (is_ref) name.remove_suffix(kRefSuffix.size());
  const auto* found = std::ranges::find(kNames, name);
  if (found == std::end(kNames)) return std::nullopt;
  return static_cast<DType>(found - kNames) + (is_ref ? GRAPNEL_DT_REF : 0);
}

}  // namespace grapnel::host
