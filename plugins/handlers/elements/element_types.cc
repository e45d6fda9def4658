#include "element_types.h"

#include <Eigen/Core>

namespace grapnel::evaluators {
namespace {

template <typename From, typename To>
To Plainly(From value) {
  return static_cast<To>(value);
}

template <typename From, typename To, To kConvert(From) = Plainly<From, To>>
void Convert(const void* from, size_t count, void* to) {
  const auto* __restrict in = static_cast<const From*>(from);
  auto* __restrict out = static_cast<To*>(to);
  for (size_t i = 0; i < count; ++i) out[i] = kConvert(in[i]);
}

// A file may hold any byte for true.
int64_t FromBool(uint8_t value) { return value != 0; }

}  // namespace

void Widen(DType type, const void* narrow, size_t count, void* wide) {
  switch (type) {
    using enum DType;
    // clang-format off
    case kHalf:     return Convert<Eigen::half, float>(narrow, count, wide);
    case kBFloat16: return Convert<Eigen::bfloat16, float>(narrow, count, wide);
    case kFloat:    return Convert<float, float>(narrow, count, wide);
    case kDouble:   return Convert<double, double>(narrow, count, wide);
    case kBool:     return Convert<uint8_t, int64_t, FromBool>(narrow, count, wide);
    case kInt8:     return Convert<int8_t, int64_t>(narrow, count, wide);
    case kUInt8:    return Convert<uint8_t, int64_t>(narrow, count, wide);
    case kInt16:    return Convert<int16_t, int64_t>(narrow, count, wide);
    case kUInt16:   return Convert<uint16_t, int64_t>(narrow, count, wide);
    case kInt32:    return Convert<int32_t, int64_t>(narrow, count, wide);
    case kUInt32:   return Convert<uint32_t, int64_t>(narrow, count, wide);
    default:        return Convert<int64_t, int64_t>(narrow, count, wide);
      // clang-format on
  }
}

void Narrow(DType type, const void* wide, size_t count, void* narrow) {
  switch (type) {
    using enum DType;
    // clang-format off
    case kHalf:                return Convert<float, Eigen::half>(wide, count, narrow);
    case kBFloat16:            return Convert<float, Eigen::bfloat16>(wide, count, narrow);
    case kFloat:               return Convert<float, float>(wide, count, narrow);
    case kDouble:              return Convert<double, double>(wide, count, narrow);
    case kBool:                return Convert<int64_t, bool>(wide, count, narrow);
    case kInt8: case kUInt8:   return Convert<int64_t, uint8_t>(wide, count, narrow);
    case kInt16: case kUInt16: return Convert<int64_t, uint16_t>(wide, count, narrow);
    case kInt32: case kUInt32: return Convert<int64_t, uint32_t>(wide, count, narrow);
    default:                   return Convert<int64_t, int64_t>(wide, count, narrow);
      // clang-format on
  }
}

int BitsOf(DType type) { return 8 * static_cast<int>(SizeOf(type)); }

int64_t Lowest(DType type) {
  return Contains(kSigned, type) ? INT64_MIN >> (64 - BitsOf(type)) : 0;
}

}  // namespace grapnel::evaluators
