// Element types and constant tensors.
#ifndef GRAPNEL_TENSOR_HPP_
#define GRAPNEL_TENSOR_HPP_

#include <cstdint>
#include <cstring>
#include <optional>
#include <type_traits>

#include "grapnel/session.hpp"

namespace grapnel {

/// TensorFlow's DataType. Numbers without a name here, such as references, occur too.
enum class DType : int32_t {
  kInvalid = GRAPNEL_DT_INVALID,
  kFloat = GRAPNEL_DT_FLOAT,
  kDouble = GRAPNEL_DT_DOUBLE,
  kInt32 = GRAPNEL_DT_INT32,
  kUInt8 = GRAPNEL_DT_UINT8,
  kInt16 = GRAPNEL_DT_INT16,
  kInt8 = GRAPNEL_DT_INT8,
  kString = GRAPNEL_DT_STRING,
  kComplex64 = GRAPNEL_DT_COMPLEX64,
  kInt64 = GRAPNEL_DT_INT64,
  kBool = GRAPNEL_DT_BOOL,
  kBFloat16 = GRAPNEL_DT_BFLOAT16,
  kUInt16 = GRAPNEL_DT_UINT16,
  kComplex128 = GRAPNEL_DT_COMPLEX128,
  kHalf = GRAPNEL_DT_HALF,
  kResource = GRAPNEL_DT_RESOURCE,
  kVariant = GRAPNEL_DT_VARIANT,
  kUInt32 = GRAPNEL_DT_UINT32,
  kUInt64 = GRAPNEL_DT_UINT64,
};

constexpr bool IsRef(DType type) { return static_cast<int32_t>(type) > GRAPNEL_DT_REF; }
constexpr DType WithoutRef(DType type) {
  return DType{static_cast<int32_t>(type) % GRAPNEL_DT_REF};
}
constexpr bool IsFloat(DType type) {
  using enum DType;
  return type == kFloat || type == kDouble || type == kHalf || type == kBFloat16;
}
constexpr bool IsComplex(DType type) {
  return type == DType::kComplex64 || type == DType::kComplex128;
}
constexpr bool IsInteger(DType type) {
  using enum DType;
  return type == kInt8 || type == kInt16 || type == kInt32 || type == kInt64 || type == kUInt8 ||
         type == kUInt16 || type == kUInt32 || type == kUInt64;
}
/// The bytes of one element, or 0 for strings, resources and variants.
inline size_t SizeOf(DType type) { return grapnel_dtype_size(static_cast<int32_t>(type)); }

template <typename T>
constexpr DType DTypeOf() {
  using enum DType;
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  if (std::is_same_v<T, bool>) return kBool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? kFloat : kDouble;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? kInt8 : kUInt8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? kInt16 : kUInt16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? kInt32 : kUInt32;
  return std::is_signed_v<T> ? kInt64 : kUInt64;
}

/// Elements that may lie at any address. A loop over them vectorizes like one over an array.
template <typename T>
class Values {
 public:
  Values() = default;
  Values(const void* data, size_t size) : data_(static_cast<const char*>(data)), size_(size) {}

  size_t size() const { return size_; }
  T operator[](size_t index) const {
    if constexpr (std::is_same_v<T, bool>) {
      return data_[index] != 0;
    } else {
      T value;
      std::memcpy(static_cast<void*>(&value), data_ + index * sizeof(T), sizeof(T));
      return value;
    }
  }

 private:
  const char* data_ = nullptr;
  size_t size_ = 0;
};

template <typename T>
struct NewTensor;

/// An immutable tensor that the host owns, or none. Valid until the callback returns.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(const grapnel_tensor* raw) : raw_(raw) {}

  /// A tensor to fill in, of which `stored` elements are held (all, if -1). `T` need only have the
  /// size of `type`, or be `char`. Test the result: there is none past a size limit.
  template <typename T>
  static NewTensor<T> Allocate(DType type, List<int64_t> dims, int64_t stored = -1);

  /// If there are fewer `values` than elements, the last repeats.
  template <typename T>
  static Tensor Of(List<int64_t> dims, List<T> values);
  template <typename T>
  static Tensor Scalar(T value) {
    return Of<T>({}, {value});
  }
  /// A tensor of int32 or int64, as `type` says.
  static Tensor Ints(DType type, List<int64_t> dims, List<int64_t> values) {
    if (type == DType::kInt64) return Of<int64_t>(dims, values);
    return Of<int32_t>(dims, std::vector<int32_t>(values.begin(), values.end()));
  }
  static Tensor Strings(List<int64_t> dims, List<std::string_view> values) {
    std::vector<grapnel_string> raw;
    raw.reserve(values.size());
    for (const std::string_view value : values) raw.push_back(internal::ToC(value));
    return Tensor(api().new_string_tensor(internal::session, dims.data(), dims.size(), raw.data(),
                                          raw.size()));
  }

  explicit operator bool() const { return raw_ != nullptr; }
  const grapnel_tensor* raw() const { return raw_; }

  DType type() const { return DType{raw_->dtype}; }
  std::span<const int64_t> dims() const { return {raw_->dims, raw_->rank}; }
  int rank() const { return static_cast<int>(raw_->rank); }
  int64_t elements() const { return raw_->elements; }

  /// How many elements are held. The last of them repeats to the end.
  int64_t stored() const { return raw_->stored; }
  /// The held elements. For a tensor of strings these are pointers: use `string`.
  std::string_view stored_bytes() const {
    const size_t size = type() == DType::kString ? sizeof(grapnel_string) : SizeOf(type());
    return {static_cast<const char*>(raw_->data), static_cast<size_t>(stored()) * size};
  }
  /// Whether `values<T>` may be asked for. A float, a double or a bool must be the tensor's own
  /// type. Any other `T` gives the bits: it has the size of an element, or is `char`.
  template <typename T>
  bool holds() const {
    if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, bool>) {
      return type() == DTypeOf<T>();
    } else if (type() == DType::kString) {
      return std::is_same_v<T, grapnel_string>;
    } else {
      return sizeof(T) == SizeOf(type()) || std::is_same_v<T, char>;
    }
  }

  /// The held elements. After `Expanded`, those are all. A wrong `T` fails the callback.
  template <typename T>
  Values<T> values() const {
    if (!holds<T>())
      internal::Abandon("read the elements of a tensor as another type than its own");
    return {raw_->data, stored_bytes().size() / sizeof(T)};
  }
  /// Any element, held or repeated.
  template <typename T>
  T at(int64_t index) const {
    return values<T>()[static_cast<size_t>(index < stored() ? index : stored() - 1)];
  }
  std::string_view string(int64_t index) const {
    return internal::FromC(at<grapnel_string>(index));
  }

  /// The elements of an int32, int64 or bool tensor of up to 2^20 elements. Takes none too.
  std::optional<std::vector<int64_t>> ints() const {
    using enum DType;
    if (raw_ == nullptr || elements() > (1 << 20)) return std::nullopt;
    if (type() != kInt32 && type() != kInt64 && type() != kBool) return std::nullopt;
    std::vector<int64_t> all(static_cast<size_t>(elements()));
    for (int64_t i = 0; int64_t & value : all) {
      value = type() == kInt64 ? at<int64_t>(i) : type() == kInt32 ? at<int32_t>(i) : at<bool>(i);
      ++i;
    }
    return all;
  }
  /// The same, for a tensor of one element.
  std::optional<int64_t> single_int() const {
    const auto all = raw_ != nullptr && elements() == 1 ? ints() : std::nullopt;
    return all ? std::optional(all->front()) : std::nullopt;
  }

  /// This tensor with every element held, or none past a size limit.
  Tensor Expanded() const { return Tensor(api().expand(internal::session, raw_)); }
  /// The same elements, not copied, under a shape of equal size.
  Tensor Reshaped(List<int64_t> dims) const {
    return Tensor(api().reshape(internal::session, raw_, dims.data(), dims.size()));
  }

 private:
  static const grapnel_value_api& api() { return *internal::host->value; }

  const grapnel_tensor* raw_ = nullptr;
};

template <typename T>
struct NewTensor {
  Tensor tensor;
  std::span<T> values;
};

template <typename T>
NewTensor<T> Tensor::Allocate(DType type, List<int64_t> dims, int64_t stored) {
  void* data = nullptr;
  const Tensor tensor(api().new_tensor(internal::session, static_cast<int32_t>(type), dims.data(),
                                       dims.size(), stored, &data));
  if (!tensor) return {};
  return {tensor, {static_cast<T*>(data), tensor.stored_bytes().size() / sizeof(T)}};
}

template <typename T>
Tensor Tensor::Of(List<int64_t> dims, List<T> values) {
  const auto [tensor, out] = Allocate<T>(DTypeOf<T>(), dims, static_cast<int64_t>(values.size()));
  for (size_t i = 0; i < out.size(); ++i) out[i] = values[i];
  return tensor;
}

/// Calls `body(begin, end)` on ranges of at least `grain` that cover [0, count), on several cores.
/// `body` must not throw or call the host.
template <typename Body>
void ParallelFor(size_t count, size_t grain, Body body) {
  internal::host->value->parallel_for(
      internal::session, count, grain,
      [](void* state, size_t begin, size_t end) { (*static_cast<Body*>(state))(begin, end); },
      &body);
}

}  // namespace grapnel

#endif  // GRAPNEL_TENSOR_HPP_
