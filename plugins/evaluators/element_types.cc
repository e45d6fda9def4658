#include "evaluators/element_types.h"

#include <bit>

namespace grapnel::evaluators {
namespace {

constexpr uint32_t kFloatSign = 0x8000'0000;
constexpr uint32_t kFloatInfinity = 0x7f80'0000;
constexpr uint32_t kHalfInfinity = 0x7c00;
// A float has 13 more bits of fraction than a half, and an exponent bias that is larger by 112.
constexpr int kExtraFraction = 13;
constexpr uint32_t kExtraBias = 112 << 23;

// Drops the low `bits`, to the nearest and ties to even.
constexpr uint32_t ShiftRounding(uint32_t value, int bits) {
  return (value + (1U << (bits - 1)) - 1 + ((value >> bits) & 1)) >> bits;
}

float FromHalf(uint16_t half) {
  const uint32_t magnitude = half & 0x7fffU;
  uint32_t bits = (magnitude << kExtraFraction) + kExtraBias;
  if (magnitude >= kHalfInfinity) bits |= kFloatInfinity;
  if (magnitude < 0x400) bits = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(bits | (uint32_t{half} << 16 & kFloatSign));
}

uint16_t ToHalf(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const auto magnitude = std::bit_cast<float>(bits & ~kFloatSign);
  uint32_t half = kHalfInfinity | 0x200;
  if (magnitude < 0x1p-14F) {
    // The last place of 0.5 is worth the least half, so the addition does the rounding.
    half = std::bit_cast<uint32_t>(magnitude + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  } else if (magnitude < 0x1p16F) {
    half = ShiftRounding((bits & ~kFloatSign) - kExtraBias, kExtraFraction);
  } else if (magnitude >= 0x1p16F) {
    half = kHalfInfinity;
  }
  return static_cast<uint16_t>(half | (bits & kFloatSign) >> 16);
}

float FromBFloat16(uint16_t value) { return std::bit_cast<float>(uint32_t{value} << 16); }

uint16_t ToBFloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool is_nan = (bits & ~kFloatSign) > kFloatInfinity;
  return static_cast<uint16_t>(is_nan ? bits >> 16 | 0x40 : ShiftRounding(bits, 16));
}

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
    case kHalf:     return Convert<uint16_t, float, FromHalf>(narrow, count, wide);
    case kBFloat16: return Convert<uint16_t, float, FromBFloat16>(narrow, count, wide);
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
    case kHalf:                return Convert<float, uint16_t, ToHalf>(wide, count, narrow);
    case kBFloat16:            return Convert<float, uint16_t, ToBFloat16>(wide, count, narrow);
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
