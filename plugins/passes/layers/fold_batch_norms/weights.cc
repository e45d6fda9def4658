#include "weights.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>

namespace grapnel::batch_norms {
namespace {

// The elements that repay waking another thread.
constexpr size_t kGrain = size_t{1} << 18;

bool IsNarrow(DType type) { return type == DType::kHalf || type == DType::kBFloat16; }

Tensor Cast(Tensor tensor, DType type) {
  if (!tensor || tensor.type() == type) return tensor;
  return Evaluate("Cast", {tensor}, {{"DstT", Attr::Type(type)}});
}

// Sixteen-bit numbers are worked on as floats.
Tensor Widen(Tensor tensor) {
  return IsNarrow(tensor.type()) ? Cast(tensor, DType::kFloat) : tensor;
}

Tensor Narrow(Tensor tensor, DType type) {
  const Tensor narrow = Cast(tensor, type);
  return !IsNarrow(type) || layers::IsFinite(narrow) ? narrow : Tensor();
}

// No trained weight is so large. Such a layer works on counts or keys, whose products are exact
// until a fold rounds the weights.
template <typename T>
constexpr T kHugeWeight = T{0x1p-7} / std::numeric_limits<T>::epsilon();

// Returns whether every product is finite, and no huge weight changes. `factor` takes an index.
template <typename T, typename Factor>
bool Multiply(Values<T> in, size_t start, size_t count, Factor factor, T* __restrict out) {
  int is_sound = 1;
  for (size_t i = 0; i < count; ++i) {
    const T product = in[start + i] * factor(i);
    out[start + i] = product;
    is_sound &= static_cast<int>(std::abs(product) <= std::numeric_limits<T>::max());
    is_sound &= static_cast<int>(std::abs(in[start + i]) < kHugeWeight<T>) |
                static_cast<int>(std::abs(factor(i)) == 1);
  }
  return is_sound != 0;
}

template <typename T>
Tensor ScaleAs(Tensor weights, size_t run, List<double> scale) {
  std::vector<T> factors(scale.size());
  for (size_t i = 0; i < scale.size(); ++i) {
    const double size = std::abs(scale[i]);
    const bool is_normal =
        size >= std::numeric_limits<T>::min() && size <= std::numeric_limits<T>::max();
    if (size != 0 && !is_normal) return {};
    factors[i] = static_cast<T>(scale[i]);
  }
  const NewTensor<T> result = Tensor::Allocate<T>(weights.type(), weights.dims());
  if (!result.tensor) return {};
  const Values<T> in = weights.values<T>();
  T* const out = result.values.data();
  // A row is one weight of every channel, or a run of weights of one.
  const size_t width = run == 1 ? factors.size() : run;
  std::atomic<bool> is_sound = true;
  ParallelFor(in.size() / width, kGrain / width + 1, [&](size_t begin, size_t end) {
    for (size_t row = begin; row < end; ++row) {
      const auto each = [all = factors.data()](size_t i) { return all[i]; };
      const auto one = [factor = factors[row % factors.size()]](size_t) { return factor; };
      const size_t start = row * width;
      if (!(run == 1 ? Multiply(in, start, width, each, out)
                     : Multiply(in, start, width, one, out))) {
        is_sound = false;
      }
    }
  });
  return is_sound ? result.tensor : Tensor();
}

// Whether `scale` shrinks all weights of some channel to where a half has few digits left, or
// changes weights whose sum over inputs of ordinary size can overflow, before or after.
bool LeavesRangeOfHalf(Tensor weights, size_t run, List<double> scale) {
  constexpr float kLeastNormal = 0x1p-14F;
  constexpr float kLargestSum = 0x1p8F;
  std::vector<float> largest(scale.size());
  std::vector<float> sums(scale.size());
  const Values<float> values = weights.values<float>();
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t channel = i / run % scale.size();
    largest[channel] = std::max(largest[channel], std::abs(values[i]));
    sums[channel] += std::abs(values[i]);
  }
  for (size_t i = 0; i < scale.size(); ++i) {
    const double factor = std::abs(scale[i]);
    if (factor < 1 && factor * largest[i] > 0 && factor * largest[i] < kLeastNormal) return true;
    if (factor != 1 && std::max(factor, 1.0) * sums[i] > kLargestSum) return true;
  }
  return false;
}

}  // namespace

bool AreFinite(List<double> numbers) {
  return std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); });
}

std::optional<std::vector<double>> ReadNumbers(Tensor tensor, int64_t count) {
  const Tensor wide = IsFloat(tensor.type()) ? Widen(tensor) : Tensor();
  if (!wide || wide.stored() == 0) return std::nullopt;
  const bool is_double = wide.type() == DType::kDouble;
  std::vector<double> numbers(count);
  for (int64_t i = 0; i < count; ++i)
    numbers[i] = is_double ? wide.at<double>(i) : wide.at<float>(i);
  return AreFinite(numbers) ? std::optional(std::move(numbers)) : std::nullopt;
}

Tensor MakeVector(DType type, List<double> numbers) {
  const auto count = static_cast<int64_t>(numbers.size());
  if (type == DType::kDouble)
    return AreFinite(numbers) ? Tensor::Of<double>({count}, numbers) : Tensor();
  const auto fits = [](double number) {
    return std::abs(number) <= std::numeric_limits<float>::max();
  };
  if (!std::ranges::all_of(numbers, fits)) return {};
  return Narrow(Tensor::Of<float>({count}, std::vector<float>(numbers.begin(), numbers.end())),
                type);
}

Tensor ScaleWeights(const layers::Linear& linear, List<double> scale) {
  const Tensor wide = Widen(linear.weights);
  const Tensor weights = wide ? wide.Expanded() : Tensor();
  if (!weights) return {};
  const auto run = static_cast<size_t>(linear.run);
  if (weights.type() == DType::kDouble) return ScaleAs<double>(weights, run, scale);
  const DType type = linear.weights.type();
  const Tensor scaled = ScaleAs<float>(weights, run, scale);
  if (!scaled || (type == DType::kHalf && LeavesRangeOfHalf(weights, run, scale))) return {};
  return Narrow(scaled, type);
}

}  // namespace grapnel::batch_norms
