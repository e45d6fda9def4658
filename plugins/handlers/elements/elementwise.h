// Runs a scalar function over tensors. Broadcasting, alignment, conversion and threads are dealt
// with once, a block at a time, so that all that is compiled for an op is its innermost loop.
#ifndef GRAPNEL_PLUGINS_EVALUATORS_ELEMENTWISE_H_
#define GRAPNEL_PLUGINS_EVALUATORS_ELEMENTWISE_H_

#include <grapnel/tensor.hpp>

#include "element_types.h"

namespace grapnel::evaluators {

/// What a scalar function may ask about the narrow type of its result.
struct IntegerRange {
  int bits;
  int64_t lowest;
};

/// Computes `count` wide elements. Returns false if one of them is not defined.
using Kernel = bool(const void* x, const void* y, void* out, size_t count, IntegerRange range);

/// A tensor of `type` from `x` and `y`, which are broadcast. `y` may be none. The result is none if
/// `kernel` is null or fails, or if the shapes do not fit.
Tensor Map(Kernel* kernel, DType type, Tensor x, Tensor y = {});

/// Whether TensorFlow's element-wise kernels can broadcast these to `dims`.
bool KernelCanBroadcast(List<Tensor> operands, std::span<const int64_t> dims);

struct Always {
  bool operator()(auto...) const { return true; }
};

template <typename T, typename Function, typename IsDefined, bool kIsBinary>
bool Loop(const void* left, const void* right, void* out, size_t count, IntegerRange range) {
  const T* __restrict x = static_cast<const T*>(left);
  const T* __restrict y = static_cast<const T*>(right);
  const auto call = [&](auto function, size_t i, auto... more) {
    if constexpr (kIsBinary) {
      return function(x[i], y[i], more...);
    } else {
      return function(x[i], more...);
    }
  };
  for (size_t i = 0; i < count; ++i) {
    if (!call(IsDefined(), i, range)) return false;
  }
  using Result = decltype(call(Function(), 0));
  using Wide = std::conditional_t<std::same_as<Result, bool>, int64_t, Result>;
  Wide* __restrict results = static_cast<Wide*>(out);
  for (size_t i = 0; i < count; ++i) results[i] = call(Function(), i);
  return true;
}

/// The kernel that applies `Function`, a lambda without captures, to elements of `type`. Null if
/// that is not among `kTypes`. `IsDefined` is first asked about each element, with the range.
template <TypeSet kTypes, int kOperands, typename Function, typename IsDefined = Always>
Kernel* KernelFor(DType type, Function, IsDefined = {}) {
  return WithWideType<kTypes, Kernel*>(
      type, []<typename T>(T) -> Kernel* { return Loop<T, Function, IsDefined, kOperands == 2>; });
}

/// `Map` for a function whose result has the type of its operands. Takes none for `x`.
template <TypeSet kTypes, typename... Functions>
Tensor MapUnary(Tensor x, Functions... functions) {
  return x ? Map(KernelFor<kTypes, 1>(x.type(), functions...), x.type(), x) : Tensor();
}
template <TypeSet kTypes, typename... Functions>
Tensor MapBinary(Tensor x, Tensor y, Functions... functions) {
  return x && y ? Map(KernelFor<kTypes, 2>(x.type(), functions...), x.type(), x, y) : Tensor();
}

}  // namespace grapnel::evaluators

#endif  // GRAPNEL_PLUGINS_EVALUATORS_ELEMENTWISE_H_
