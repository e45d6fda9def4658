#include "denormals.h"

#include <algorithm>
#include <grapnel/sdk/kernels.hpp>

namespace grapnel::folding {
namespace {

template <typename Bits>
bool HasDenormal(Tensor tensor, int fraction_bits) {
  const Values<Bits> values = tensor.values<Bits>();
  const auto largest = static_cast<Bits>((Bits{1} << fraction_bits) - 1);
  constexpr auto kMagnitude = static_cast<Bits>(static_cast<Bits>(-1) >> 1);
  Bits found = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    found |= static_cast<Bits>((values[i] & kMagnitude) - 1) < largest;
  }
  return found != 0;
}

// A half is computed as a float, in which it is never denormal.
bool HasDenormal(Tensor tensor) {
  if (tensor.type() == DType::kFloat) return HasDenormal<uint32_t>(tensor, 23);
  if (tensor.type() == DType::kDouble) return HasDenormal<uint64_t>(tensor, 52);
  return tensor.type() == DType::kBFloat16 && HasDenormal<uint16_t>(tensor, 7);
}

}  // namespace

bool MeetsDenormals(Node node, List<Tensor> inputs, List<Tensor> outputs) {
  const auto has_denormal = [](Tensor tensor) { return HasDenormal(tensor); };
  return !kernels::OnlyCopies(node) &&
         (std::ranges::any_of(inputs, has_denormal) || std::ranges::any_of(outputs, has_denormal));
}

}  // namespace grapnel::folding
