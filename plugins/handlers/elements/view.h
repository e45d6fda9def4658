// Strided views of tensors. Transposing, slicing, reversing, tiling and broadcasting are each a
// change to a view, followed by the one copy here, which moves elements by size and not by type.
#ifndef GRAPNEL_PLUGINS_EVALUATORS_VIEW_H_
#define GRAPNEL_PLUGINS_EVALUATORS_VIEW_H_

#include <grapnel/tensor.hpp>
#include <optional>
#include <vector>

namespace grapnel::evaluators {

using Dims = std::vector<int64_t>;

/// The fewest elements that are worth a thread.
inline constexpr size_t kGrain = size_t{1} << 18;

inline Dims DimsOf(Tensor tensor) { return {tensor.dims().begin(), tensor.dims().end()}; }
/// -1 if a size is negative or the product overflows.
int64_t CountOf(std::span<const int64_t> dims);
/// `axis`, which counts from the end if negative, as an index below `rank`.
std::optional<size_t> AxisIn(std::optional<int64_t> axis, int rank);
/// The integers of a tensor of rank 0, of any rank and of rank 1. None if very many are repeats.
std::optional<int64_t> ScalarInt(Tensor tensor);
std::optional<Dims> IntsOf(Tensor tensor);
std::optional<Dims> IntVector(Tensor tensor);
/// An int32 or int64 tensor. None if a value does not fit.
Tensor IndexTensor(DType type, List<int64_t> dims, List<int64_t> values);
Tensor IndexVector(DType type, List<int64_t> values);
std::optional<Dims> BroadcastDims(std::span<const int64_t> a, std::span<const int64_t> b);
/// None if `order` is no permutation.
std::optional<Dims> Inverse(const Dims& order);

/// Of a view: how many elements, and how far apart they are in the tensor.
struct Axis {
  int64_t size;
  int64_t stride;
};

struct View {
  /// None for a type that is not movable, or if the tensor would have to be expanded past a limit.
  /// A tensor of one repeated value is not expanded: its strides are 0.
  static std::optional<View> Of(Tensor tensor);
  /// The same, broadcast to `dims`.
  static std::optional<View> Of(Tensor tensor, std::span<const int64_t> dims);

  Dims dims() const;
  /// Keeps `size` elements of an axis, `step` apart, from `begin` on.
  void Slice(size_t axis, int64_t begin, int64_t size, int64_t step = 1);
  void Permute(std::span<const int64_t> order);

  DType type;
  size_t width;
  const char* first;
  std::vector<Axis> axes;
};

/// Copies a view's elements out in row-major order. `Read` may be called on any thread.
class Reader {
 public:
  /// The number of elements must not overflow.
  explicit Reader(const View& view);

  void Read(int64_t begin, int64_t count, void* out) const;
  /// All of it, on several cores.
  void ReadAll(void* out) const;

  bool is_uniform() const { return axes_.size() == 1 && axes_[0].stride == 0; }

 private:
  template <size_t kWidth>
  void ReadRows(int64_t begin, int64_t count, char* out) const;
  template <size_t kWidth>
  void ReadTiles(size_t dense_axis, char* out) const;

  size_t width_;
  const char* first_;
  int64_t elements_;
  // At least one. Axes of size 1 are dropped, and neighbours that step as one are merged.
  std::vector<Axis> axes_;
};

/// A tensor of any movable type, being filled in.
class Destination {
 public:
  /// Holds the first `stored` elements, or all if -1. Test it: there is none past a size limit.
  Destination(DType type, std::span<const int64_t> dims, int64_t stored = -1);

  explicit operator bool() const { return allocated_; }
  int64_t stored() const { return stored_; }
  char* at(int64_t index) const { return data_ + index * static_cast<int64_t>(width_); }
  Tensor Finish() const;

 private:
  bool allocated_ = false;
  size_t width_;
  int64_t stored_ = 0;
  char* data_ = nullptr;
  Tensor tensor_;
  // The host makes a tensor of strings only from finished elements.
  Dims string_dims_;
  std::vector<grapnel_string> strings_;
};

/// The elements of `view` as a tensor of shape `dims`, or of the view's own.
Tensor Materialize(const View& view, std::span<const int64_t> dims);
inline Tensor Materialize(const View& view) { return Materialize(view, view.dims()); }

/// A tensor of shape `dims` that holds only `scalar`, and one that holds only zeros or "".
Tensor Filled(Tensor scalar, std::span<const int64_t> dims);
Tensor Zeros(DType type, std::span<const int64_t> dims);

}  // namespace grapnel::evaluators

#endif  // GRAPNEL_PLUGINS_EVALUATORS_VIEW_H_
