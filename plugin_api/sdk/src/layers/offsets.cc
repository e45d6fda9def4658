#include <cmath>

#include "grapnel/sdk/layers.hpp"

namespace grapnel::layers {
namespace {

// A third of the type's digits. For floats it admits the mean of any layer over bytes of an image.
int SpareDigits(DType type) {
  return type == DType::kDouble ? 17 : type == DType::kFloat ? 8 : type == DType::kHalf ? 3 : 2;
}

}  // namespace

bool IsLargeOffset(const Linear& linear, double offset, List<double> scale) {
  if (offset == 0) return false;
  const DType type = linear.weights.type();
  const bool is_wide = type == DType::kFloat || type == DType::kDouble;
  const Tensor weights =
      is_wide ? linear.weights
              : Evaluate("Cast", {linear.weights}, {{"DstT", Attr::Type(DType::kFloat)}});
  if (!weights) return true;
  const double needed = std::ldexp(offset, -SpareDigits(type));
  // What each channel can give for inputs up to 1. As a rule the first few weights settle it.
  std::vector<double> reach(std::min(linear.channels, weights.stored()));
  for (int64_t i = 0; i < weights.stored(); ++i) {
    const int64_t channel = i / linear.run % linear.channels;
    const double weight = type == DType::kDouble ? weights.at<double>(i) : weights.at<float>(i);
    reach[channel] += std::abs(scale.empty() ? weight : weight * scale[channel]);
    if (reach[channel] >= needed) return false;
  }
  return true;
}

}  // namespace grapnel::layers
