// Constant tensors. The host's object is the ABI's struct, so lending one costs nothing.
#ifndef GRAPNEL_HOST_VALUES_TENSOR_H_
#define GRAPNEL_HOST_VALUES_TENSOR_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "grapnel/c/value.h"
#include "host/values/dtype.h"

namespace grapnel::host {

// protobuf's limit for a message, and so for any tensor in one.
inline constexpr int64_t kMaxMessageBytes = INT32_MAX;
// TensorFlow's limit.
inline constexpr size_t kMaxRank = 254;

using Dims = absl::InlinedVector<int64_t, 4>;

// Nothing if a size is negative, the rank is too high or the product overflows.
std::optional<int64_t> ElementCount(std::span<const int64_t> dims);

class Tensor;
using TensorPtr = std::shared_ptr<const Tensor>;

// Each factory returns null for an invalid shape, or for a size past `max_bytes`.
class Tensor : public grapnel_tensor, public std::enable_shared_from_this<Tensor> {
 public:
  // `stored` elements at `data`, which lives as long as `owner` does or as the model's file does.
  static TensorPtr View(DType dtype, std::span<const int64_t> dims, int64_t stored,
                        const void* data, std::shared_ptr<const void> owner);
  // Uninitialized. The caller fills `writable_data` before anyone reads it.
  static TensorPtr Allocate(DType dtype, std::span<const int64_t> dims, int64_t stored,
                            int64_t max_bytes = kMaxMessageBytes);
  // From the bytes of the leading elements. With none, every element is zero.
  static TensorPtr FromBytes(DType dtype, std::span<const int64_t> dims, std::string_view bytes);
  static TensorPtr FromStrings(std::span<const int64_t> dims, std::vector<std::string> strings);

  Tensor(DType dtype, std::span<const int64_t> dims);
  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;

  TensorPtr Reshaped(std::span<const int64_t> new_dims) const;
  TensorPtr Expanded(int64_t max_bytes = kMaxMessageBytes) const;

  std::span<const int64_t> shape() const { return dims_; }
  size_t element_size() const;
  std::string_view stored_bytes() const;
  void* writable_data() const { return const_cast<void*>(data); }
  // The bytes of any element, held or repeated. For a string, its text.
  std::string_view element(int64_t index) const;
  // Any element of an integer or bool tensor.
  int64_t integer(int64_t index) const;

 private:
  Dims dims_;
  std::shared_ptr<const void> owner_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_TENSOR_H_
