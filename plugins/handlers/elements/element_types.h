// Sets of element types, and the four wide types in which all arithmetic is done.
//
// half and bfloat16 are computed as float and rounded afterwards, as TensorFlow does. Integers and
// bools are computed in 64 bits and cut down afterwards, which wraps as the narrow type would.
#ifndef GRAPNEL_PLUGINS_EVALUATORS_ELEMENT_TYPES_H_
#define GRAPNEL_PLUGINS_EVALUATORS_ELEMENT_TYPES_H_

#include <concepts>
#include <grapnel/tensor.hpp>

namespace grapnel::evaluators {

/// A bit for each type.
using TypeSet = uint32_t;

template <std::same_as<DType>... Types>
constexpr TypeSet SetOf(Types... types) {
  return ((TypeSet{1} << static_cast<int>(types)) | ...);
}
constexpr bool Contains(TypeSet set, DType type) {
  return static_cast<uint32_t>(type) < 32 && (set & SetOf(type)) != 0;
}

inline constexpr TypeSet kBools = SetOf(DType::kBool);
inline constexpr TypeSet kFullFloats = SetOf(DType::kFloat, DType::kDouble);
inline constexpr TypeSet kFloats = kFullFloats | SetOf(DType::kHalf, DType::kBFloat16);
inline constexpr TypeSet kIndices = SetOf(DType::kInt32, DType::kInt64);
inline constexpr TypeSet kSigned = kIndices | SetOf(DType::kInt8, DType::kInt16);
inline constexpr TypeSet kIntegers =
    kSigned | SetOf(DType::kUInt8, DType::kUInt16, DType::kUInt32, DType::kUInt64);
inline constexpr TypeSet kNumbers = kFloats | kIntegers;
/// The types whose elements can be copied about. The quantized ones lack many such kernels.
inline constexpr TypeSet kMovable =
    kNumbers | kBools | SetOf(DType::kString, DType::kComplex64, DType::kComplex128);

/// Calls `body` with a zero of the wide type of `type`. If `type` is not among `kTypes`, returns an
/// empty result. `body` is instantiated only for the wide types that `kTypes` needs.
template <TypeSet kTypes, typename Result, typename Body>
Result WithWideType(DType type, Body body) {
  if (!Contains(kTypes, type)) return {};
  if constexpr ((kTypes & kFloats) != 0) {
    if (IsFloat(type)) return type == DType::kDouble ? body(double{}) : body(float{});
  }
  if constexpr (Contains(kTypes, DType::kUInt64)) {
    if (type == DType::kUInt64) return body(uint64_t{});
  }
  if constexpr ((kTypes & ~kFloats) != 0) return body(int64_t{});
  return {};
}

/// Whether `type` is its own wide type.
constexpr bool IsWide(DType type) {
  return Contains(kFullFloats | SetOf(DType::kInt64, DType::kUInt64), type);
}
/// Convert between aligned elements of `type`, a number or bool, and those of its wide type.
void Widen(DType type, const void* narrow, size_t count, void* wide);
void Narrow(DType type, const void* wide, size_t count, void* narrow);

/// The bits of an integer type, and its least value.
int BitsOf(DType type);
int64_t Lowest(DType type);

/// Arithmetic on wide types. Integers wrap.
template <typename T>
using Wrapping = std::conditional_t<std::integral<T>, uint64_t, T>;
inline constexpr auto kPlus = []<typename T>(T x, T y) {
  return static_cast<T>(static_cast<Wrapping<T>>(x) + static_cast<Wrapping<T>>(y));
};
inline constexpr auto kMinus = []<typename T>(T x, T y) {
  return static_cast<T>(static_cast<Wrapping<T>>(x) - static_cast<Wrapping<T>>(y));
};
inline constexpr auto kTimes = []<typename T>(T x, T y) {
  return static_cast<T>(static_cast<Wrapping<T>>(x) * static_cast<Wrapping<T>>(y));
};

}  // namespace grapnel::evaluators

#endif  // GRAPNEL_PLUGINS_EVALUATORS_ELEMENT_TYPES_H_
