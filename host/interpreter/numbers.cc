#include "host/interpreter/numbers.h"

#include <Eigen/Core>
#include <cstring>

#include "absl/strings/str_join.h"
#include "host/values/literal.h"
#include "host/values/status.h"

namespace grapnel::host {
namespace {

template <typename Use>
void WithFloatType(DType type, Use use) {
  if (type == GRAPNEL_DT_FLOAT || type == GRAPNEL_DT_COMPLEX64) use(float{});
  if (type == GRAPNEL_DT_DOUBLE || type == GRAPNEL_DT_COMPLEX128) use(double{});
  if (type == GRAPNEL_DT_HALF) use(Eigen::half(0));
  if (type == GRAPNEL_DT_BFLOAT16) use(Eigen::bfloat16(0));
}

}  // namespace

std::optional<FloatFormat> FloatFormatOf(DType type) {
  std::optional<FloatFormat> format;
  WithFloatType(type, [&]<typename T>(T) {
    // What Eigen gives for half is an eighth of the gap.
    format = {
        type == GRAPNEL_DT_HALF ? 0x1p-10 : static_cast<double>(Eigen::NumTraits<T>::epsilon()),
        static_cast<double>(std::numeric_limits<T>::min()),
        static_cast<int>(grapnel_dtype_size(type) / sizeof(T))};
  });
  return format;
}

void ReadFloats(const Tensor& tensor, int64_t first, std::span<double> out) {
  WithFloatType(tensor.dtype, [&]<typename T>(T) {
    const auto parts = static_cast<int64_t>(tensor.element_size() / sizeof(T));
    const auto load = [&](int64_t index) {
      T number;
      std::memcpy(static_cast<void*>(&number),
                  static_cast<const char*>(tensor.data) + index * sizeof(T), sizeof(T));
      return static_cast<double>(number);
    };
    const int64_t held = std::clamp<int64_t>(tensor.stored * parts - first, 0, std::ssize(out));
    for (int64_t i = 0; i < held; ++i) out[i] = load(first + i);
    for (int64_t i = held; i < std::ssize(out); ++i)
      out[i] = load((tensor.stored - 1) * parts + (first + i) % parts);
  });
}

void WriteFloats(std::span<const double> numbers, int64_t first, const Tensor& tensor) {
  WithFloatType(tensor.dtype, [&]<typename T>(T) {
    T* out = static_cast<T*>(tensor.writable_data()) + first;
    for (const double number : numbers) *out++ = static_cast<T>(number);
  });
}

TensorPtr FromIntegers(DType type, std::span<const int64_t> dims, std::span<const int64_t> values) {
  std::string bytes;
  const size_t width = std::min(grapnel_dtype_size(type), sizeof(int64_t));
  for (const int64_t& value : values) bytes.append(reinterpret_cast<const char*>(&value), width);
  return Tensor::FromBytes(type, dims, bytes);
}

TensorPtr ZerosOf(DType type, std::span<const int64_t> dims) {
  return type == GRAPNEL_DT_STRING ? Tensor::FromStrings(dims, {})
                                   : Tensor::FromBytes(type, dims, "");
}

int64_t TextBytes(const Tensor& tensor) {
  if (tensor.dtype != GRAPNEL_DT_STRING || tensor.elements == 0) return 0;
  double bytes = static_cast<double>(tensor.elements - tensor.stored) *
                 static_cast<double>(tensor.element(tensor.stored - 1).size());
  for (int64_t i = 0; i < tensor.stored; ++i)
    bytes += static_cast<double>(tensor.element(i).size());
  return static_cast<int64_t>(std::min(bytes, 0x1p40));
}

std::string FormatElementAt(const Tensor& tensor, int64_t index) {
  const size_t offset = std::min(index, tensor.stored - 1) * tensor.element_size();
  const std::string literal = FormatLiteral(*AttrValue::Of(
      Tensor::View(tensor.dtype, {}, 1, static_cast<const char*>(tensor.data) + offset, nullptr)));
  const size_t start = literal.find('[') + 1;
  return literal.substr(start, literal.size() - start - 1);
}

std::string FormatDims(std::span<const int64_t> dims) {
  return FormatShape({dims.data(), static_cast<int32_t>(dims.size())});
}

std::string FormatIndex(std::span<const int64_t> dims, int64_t index) {
  Dims place(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) place[axis] = index % dims[axis];
  return dims.empty() ? "" : Concat("[", absl::StrJoin(place, ","), "]");
}

}  // namespace grapnel::host
