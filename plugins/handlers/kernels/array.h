// What every kernel works with: checked inputs as plain arrays, new arrays, and tasks for all
// cores.
//
// Whatever finds a bad input throws `Declined`, which `Checked` turns into the evaluator's answer.
// Arrays are tensors of the host, so they keep to its limit on size and end with the call.
#ifndef GRAPNEL_PLUGINS_KERNELS_ARRAY_H_
#define GRAPNEL_PLUGINS_KERNELS_ARRAY_H_

#include <algorithm>
#include <cmath>
#include <functional>
#include <grapnel/handler.hpp>
#include <grapnel/match.hpp>

#include "elementwise.h"
#include "view.h"

namespace grapnel::kernels {

using namespace evaluators;

struct Declined {};
[[noreturn]] void Decline();
inline void Expect(bool condition) {
  if (!condition) Decline();
}
inline Tensor Need(Tensor tensor) {
  if (!tensor) Decline();
  return tensor;
}
template <typename T>
T Need(std::optional<T> value) {
  if (!value) Decline();
  return *std::move(value);
}

bool RunChecked(void (*kernel)(EvalCall), EvalCall call);
template <void kKernel(EvalCall)>
bool Checked(EvalCall call) {
  return RunChecked(kKernel, call);
}

/// The most elements of an array. Sizes of 0 count as 1, so that no loop over an empty one is long.
inline constexpr int64_t kMostElements = INT32_MAX;
/// The number of elements, which must be within that limit.
int64_t Count(List<int64_t> dims);
/// The product of `factors`, as the steps of one op. Declines past a limit of a minute or so.
int64_t Work(List<int64_t> factors);

/// Aligned elements in row-major order.
template <typename T>
struct Array {
  T& operator[](int64_t index) const { return data[index]; }
  T* begin() const { return data; }
  T* end() const { return data + size; }
  int rank() const { return tensor.rank(); }
  /// A negative `axis` counts from the end.
  int64_t dim(int axis) const { return tensor.dims()[axis < 0 ? axis + rank() : axis]; }
  Dims dims() const { return DimsOf(tensor); }

  Tensor tensor;
  T* data;
  int64_t size;
};
using Indices = Array<const int64_t>;

/// The integer type whose bits a quantized type has, or else `type`.
DType StorageOf(DType type);
/// `x` with every element held and aligned, as numbers of `type`. A float becomes no integer.
Tensor Converted(Tensor x, DType type);
/// A tensor to fill in, with all its bits zero if `is_cleared`.
NewTensor<char> Allocate(DType type, List<int64_t> dims, bool is_cleared);

inline constexpr int kAnyRank = -1;
template <typename T>
Array<const T> Load(Tensor x, int rank = kAnyRank) {
  x = Converted(x, DTypeOf<T>());
  Expect(rank == kAnyRank || x.rank() == rank);
  return {x, static_cast<const T*>(x.raw()->data), x.elements()};
}
/// The same, for a tensor that must have this shape.
template <typename T>
Array<const T> LoadShaped(Tensor x, List<int64_t> dims) {
  Expect(std::ranges::equal(x.dims(), dims));
  return Load<T>(x);
}
/// The one element of a tensor.
template <typename T>
T LoadScalar(Tensor x) {
  Expect(x.elements() == 1);
  return Load<T>(x)[0];
}
/// The elements of a short vector, such as a shape.
Dims LoadSizes(Tensor x);
/// Elements that each lie in [0, limit).
Indices LoadIndices(Tensor x, int64_t limit, int rank = kAnyRank);

template <typename T>
Array<T> New(List<int64_t> dims, bool is_cleared = false) {
  const auto [tensor, bytes] = Allocate(DTypeOf<T>(), dims, is_cleared);
  return {tensor, reinterpret_cast<T*>(bytes.data()), tensor.elements()};
}
template <typename T>
Array<T> Cleared(List<int64_t> dims) {
  return New<T>(dims, true);
}
/// 0, 1, 2 and so on.
Array<int64_t> Positions(List<int64_t> dims);

/// Sets an output, converted to its type.
void Give(EvalCall call, size_t port, Tensor value);
template <typename T>
void Give(EvalCall call, size_t port, const Array<T>& value) {
  Give(call, port, value.tensor);
}
void GiveVector(EvalCall call, size_t port, List<int64_t> values);

Tensor Reshape(Tensor x, List<int64_t> dims);
/// `order` is a permutation of the axes.
Tensor Transpose(Tensor x, List<int64_t> order);
Tensor Broadcast(Tensor x, List<int64_t> dims);
Dims Joined(List<int64_t> first, List<int64_t> second);

/// Call `body` with a zero of the type in which `type` is computed: float, double or int64_t.
template <typename Body>
auto WithFloat(DType type, Body body) {
  Expect(IsFloat(type));
  return type == DType::kDouble ? body(double{}) : body(float{});
}
template <typename Body>
auto WithNumber(DType type, Body body) {
  return IsInteger(type) && type != DType::kUInt64 ? body(int64_t{}) : WithFloat(type, body);
}
/// The same with only double and int64_t, for ops that are light.
template <typename Body>
auto WithWidest(DType type, Body body) {
  Expect(Contains(kNumbers | kBools, type) && type != DType::kUInt64);
  return IsFloat(type) ? body(double{}) : body(int64_t{});
}

/// A NaN wins.
inline constexpr auto kLarger = []<typename T>(T x, T y) { return x > y || std::isnan(x) ? x : y; };
inline constexpr auto kSmaller = []<typename T>(T x, T y) {
  return x < y || std::isnan(x) ? x : y;
};

/// Calls `body(begin, end)` on ranges that cover [0, count), on as many cores as `steps` in all are
/// worth. A step is one multiplication of a matrix product. `body` must not throw or call the host.
void InParallel(int64_t count, int64_t steps, const std::function<void(int64_t, int64_t)>& body);
/// The steps that it takes to read and write one element.
inline constexpr int64_t kElementSteps = 32;

}  // namespace grapnel::kernels

#endif  // GRAPNEL_PLUGINS_KERNELS_ARRAY_H_
