#include "denormals.h"

#include <algorithm>

namespace grapnel::folding {
namespace {

// Whether the op leaves the bits of each element as they are.
bool OnlyCopies(Node node) {
  return node.is("Identity", "IdentityN", "StopGradient", "PreventGradient", "Snapshot",
                 "EnsureShape", "Reshape", "Squeeze", "ExpandDims", "Transpose", "ReverseV2",
                 "Slice", "StridedSlice", "Split", "SplitV", "Unpack", "Gather", "GatherV2",
                 "Concat", "ConcatV2", "Pack", "DynamicStitch", "Pad", "PadV2", "Tile", "Fill",
                 "BroadcastTo", "OneHot", "Select", "SelectV2", "Shape", "ShapeN", "Size", "Rank",
                 "ZerosLike", "OnesLike");
}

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
  return !OnlyCopies(node) &&
         (std::ranges::any_of(inputs, has_denormal) || std::ranges::any_of(outputs, has_denormal));
}

}  // namespace grapnel::folding
