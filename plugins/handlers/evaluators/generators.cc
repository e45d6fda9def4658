// Ops that make a tensor from a short description. One repeated value is held once.
#include <cmath>
#include <limits>

#include "element_types.h"
#include "families.h"
#include "view.h"

namespace grapnel::evaluators {
namespace {

bool Fill(EvalCall call) {
  const std::optional<Dims> dims = IntVector(call.input(0));
  return dims && call.SetOutput(0, Filled(call.input(1), *dims));
}

bool ZerosLike(EvalCall call) {
  return call.SetOutput(0, Zeros(call.input_type(0), call.input(0).dims()));
}

bool OnesLike(EvalCall call) {
  const DType type = call.input_type(0);
  const auto ones = [&]<typename T>(T) -> Tensor {
    const T one = 1;
    const Destination out(type, call.input(0).dims(), 1);
    if (out) Narrow(type, &one, out.stored(), out.at(0));
    return out.Finish();
  };
  return call.SetOutput(0, WithWideType<kNumbers | kBools, Tensor>(type, ones));
}

// -1 if the range runs the wrong way, or is so long that the kernel's own count overflows.
template <typename T>
int64_t RangeLength(T start, T limit, T delta) {
  if (!(delta > 0 ? start <= limit : delta < 0 && start >= limit)) return -1;
  if constexpr (std::floating_point<T>) {
    const T steps = std::ceil((limit - start) / delta);
    return steps < T{1 << 30} ? static_cast<int64_t>(steps) : -1;
  } else {
    T reach = 0;
    if (__builtin_sub_overflow(limit, start, &reach)) return -1;
    if (__builtin_add_overflow(reach, delta, &reach)) return -1;
    if (reach == std::numeric_limits<T>::min()) return -1;
    return (reach - (delta > 0 ? 1 : -1)) / delta;
  }
}

// Versions of TensorFlow either add `delta` again and again or multiply it, so floats are made only
// if the two agree.
template <typename T>
Tensor RangeOf(Tensor first, Tensor end, Tensor step) {
  const T start = first.at<T>(0);
  const T delta = step.at<T>(0);
  const int64_t length = RangeLength(start, end.at<T>(0), delta);
  if (length < 0) return {};
  const auto [tensor, values] = Tensor::Allocate<T>(DTypeOf<T>(), {length});
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = i == 0 ? start : values[i - 1] + delta;
    if constexpr (std::floating_point<T>) {
      const T multiplied = start + static_cast<T>(i) * delta;
      if (multiplied != values[i] || std::signbit(multiplied) != std::signbit(values[i])) return {};
    }
  }
  return tensor;
}

bool Range(EvalCall call) {
  const Tensor start = call.input(0);
  const Tensor limit = call.input(1);
  const Tensor delta = call.input(2);
  if (start.rank() != 0 || limit.rank() != 0 || delta.rank() != 0) return false;
  const DType type = start.type();
  const auto range = type == DType::kInt32    ? RangeOf<int32_t>
                     : type == DType::kInt64  ? RangeOf<int64_t>
                     : type == DType::kFloat  ? RangeOf<float>
                     : type == DType::kDouble ? RangeOf<double>
                                              : nullptr;
  return range != nullptr && call.SetOutput(0, range(start, limit, delta));
}

// An index out of range gives a row with nothing on.
bool OneHot(EvalCall call) {
  const Tensor indices = call.input(0);
  const std::optional<Dims> hot = IntsOf(indices);
  const std::optional<int64_t> depth = ScalarInt(call.input(1));
  const std::optional<View> on = View::Of(call.input(2), {});
  const int64_t named = call.attr("axis").integer();
  const std::optional<size_t> axis = AxisIn(named, indices.rank() + 1);
  if (!hot || !depth || !on || !axis || named < -1 || call.input(3).rank() != 0) return false;
  Dims dims = DimsOf(indices);
  dims.insert(dims.begin() + *axis, *depth);
  const std::optional<View> off = View::Of(call.input(3), dims);
  const Destination out(on->type, dims);
  if (!off || !out) return false;

  Reader(*off).ReadAll(out.at(0));
  const int64_t inner = CountOf(indices.dims().subspan(*axis));
  for (int64_t i = 0; i < std::ssize(*hot); ++i) {
    const int64_t index = (*hot)[i];
    if (index < 0 || index >= *depth) continue;
    std::memcpy(out.at((i / inner * *depth + index) * inner + i % inner), on->first, on->width);
  }
  return call.SetOutput(0, out.Finish());
}

constexpr EvalRule kGeneratorsRules[] = {
    {"Fill", Fill},   {"OneHot", OneHot},       {"OnesLike", OnesLike},
    {"Range", Range}, {"ZerosLike", ZerosLike},
};

}  // namespace

constinit const Evaluators kGenerators = {
    "evaluate_generators", "Filled tensors, ranges and one-hot codes.", kGeneratorsRules};

}  // namespace grapnel::evaluators
