#include "encodings.h"

#include <algorithm>
#include <grapnel/sdk/layers.hpp>
#include <limits>

namespace grapnel::compression {
namespace {

constexpr float kLargestCode = 127;

template <typename Decoded>
double RelativeError(Values<float> weights, Decoded decoded) {
  double change = 0;
  double norm = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    const double weight = weights[i];
    if (!std::isfinite(weight)) continue;
    const double gap = decoded(i) - weight;
    change += gap * gap;
    norm += weight * weight;
  }
  return change == 0 ? 0 : std::sqrt(change / norm);
}

// The sizes of the weights on the axes that tell the channels apart, and 1 on the others.
std::vector<int64_t> ShapeOfScales(Tensor weights, Channels channels) {
  std::vector<int64_t> dims(weights.dims().begin(), weights.dims().end());
  int64_t stride = 1;
  for (auto size = dims.rbegin(); size != dims.rend(); ++size) {
    const bool is_channel = stride >= channels.run && stride < channels.run * channels.count;
    stride *= *size;
    if (!is_channel) *size = 1;
  }
  return dims;
}

// A layer's inputs mostly share a sign, as after a Relu, and neighbouring pixels are alike. So it
// is the sum of the errors in a group of weights that shows in the result. This brings that sum
// under half a step, by rounding the other way those that lay nearest to halfway.
void Balance(std::span<const float> exact, std::span<int8_t> codes, std::vector<size_t>& group) {
  double excess = 0;
  for (const size_t i : group) excess += exact[i] - static_cast<float>(codes[i]);
  const int step = excess < 0 ? -1 : 1;
  const auto lack = [&](size_t i) {
    return static_cast<float>(step) * (exact[i] - static_cast<float>(codes[i]));
  };
  std::erase_if(group, [&](size_t i) { return lack(i) <= 0 || step * codes[i] >= kLargestCode; });
  const auto end =
      group.begin() + std::min<ptrdiff_t>(std::lround(std::abs(excess)), std::ssize(group));
  std::partial_sort(group.begin(), end, group.end(), [&](size_t a, size_t b) {
    return std::pair(lack(a), a) > std::pair(lack(b), b);
  });
  std::for_each(group.begin(), end,
                [&](size_t i) { codes[i] = static_cast<int8_t>(codes[i] + step); });
}

void BalanceAll(std::span<const float> exact, std::span<int8_t> codes, Tensor weights,
                Channels channels) {
  std::vector<size_t> group;
  // The taps of a filter that join one input to one output.
  const size_t pairs =
      weights.rank() < 4 ? exact.size() : weights.dims().rbegin()[0] * weights.dims().rbegin()[1];
  for (size_t pair = 0; pair < pairs && pairs < exact.size(); ++pair) {
    group.clear();
    for (size_t i = pair; i < exact.size(); i += pairs) group.push_back(i);
    Balance(exact, codes, group);
  }
  const auto run = static_cast<size_t>(channels.run);
  for (size_t channel = 0; std::cmp_less(channel, channels.count); ++channel) {
    group.clear();
    for (size_t start = channel * run; start < exact.size(); start += run * channels.count) {
      for (size_t i = start; i < start + run; ++i) group.push_back(i);
    }
    Balance(exact, codes, group);
  }
}

}  // namespace

int64_t Encoding::bytes() const {
  return std::ssize(codes.stored_bytes()) + (scales ? std::ssize(scales.stored_bytes()) : 0);
}

Encoding AsHalves(Tensor weights) {
  const Tensor halves = Evaluate("Cast", {weights}, {{"DstT", Attr::Type(DType::kHalf)}});
  const Tensor back = Evaluate("Cast", {halves}, {{"DstT", Attr::Type(DType::kFloat)}});
  if (!back || back.stored() != weights.stored()) return {};
  const Values<float> decoded = back.values<float>();
  const double error = RelativeError(weights.values<float>(), [&](size_t i) { return decoded[i]; });
  return std::isfinite(error) ? Encoding{halves, {}, error} : Encoding();
}

Encoding AsBytes(Tensor weights, Channels channels) {
  if (!layers::IsFinite(weights)) return {};
  const Values<float> values = weights.values<float>();
  const auto [codes, code] = Tensor::Allocate<int8_t>(DType::kInt8, weights.dims());
  const auto [scales, scale] =
      Tensor::Allocate<float>(DType::kFloat, ShapeOfScales(weights, channels));
  if (!codes || std::ssize(scale) != channels.count) return {};
  const auto scale_of = [&, scale = scale](size_t i) -> float& {
    return scale[i / channels.run % channels.count];
  };
  // TensorFlow reads a denormal scale as zero.
  std::ranges::fill(scale, std::numeric_limits<float>::min());
  for (size_t i = 0; i < values.size(); ++i)
    scale_of(i) = std::max(scale_of(i), std::abs(values[i]) / kLargestCode);
  std::vector<float> exact(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    exact[i] = std::clamp(values[i] / scale_of(i), -kLargestCode, kLargestCode);
    code[i] = static_cast<int8_t>(std::lround(exact[i]));
  }
  if (channels.are_summed) BalanceAll(exact, code, weights, channels);
  const double error = RelativeError(
      values, [&, code = code](size_t i) { return static_cast<float>(code[i]) * scale_of(i); });
  return std::isfinite(error) ? Encoding{codes, scales, error} : Encoding();
}

}  // namespace grapnel::compression
