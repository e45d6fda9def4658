// A convolution with few channels, as one with more on a narrower image.
//
//   Conv2D(x<N,H,W,C>, w<3,3,C,D>)   ->  Conv2D(x as <N,H,W/2,2C>, v<3,2,2C,2D>) as <N,H,W,D>
//
// A block of neighbouring pixels is read as the channels of one, which moves nothing. Each phase of
// the result has a copy of the filter, shifted by its place in the block and filled up with zeros.
// That is more products, but the kernels copy longer runs and use each patch for more results.
// With one phase, the block is the stride and this is space-to-depth.
#include <algorithm>

#include "convolution.h"

namespace grapnel::measured {
namespace {

// As ops, so that the file does not grow and the weights may be decoded ones.
Output ShiftedFilters(const Convolution& convolution, int64_t phases, int64_t width) {
  const Builder build(convolution.layer[0]);
  std::vector<Output> copies;
  for (int64_t phase = 0; phase < phases; ++phase) {
    const int64_t shift = phase * convolution.window.stride[1];
    const int64_t rest = width - convolution.window.size[1] - shift;
    const Tensor amounts = Tensor::Ints(DType::kInt32, {4, 2}, {0, 0, shift, rest, 0, 0, 0, 0});
    copies.emplace_back(build.Op("Pad", {convolution.weights(), build.Const(amounts)}));
  }
  if (phases == 1) return copies[0];
  copies.emplace_back(build.Const(Tensor::Scalar<int32_t>(3)));
  return build.Op("ConcatV2", copies);
}

}  // namespace

Output ByPhases(const Convolution& convolution, int64_t phases) {
  const Builder build(convolution.layer[0]);
  const auto& [size, stride, is_padded, first_axis] = convolution.window;
  const int64_t block = phases * stride[1];
  const int64_t taps = CeilingOf((phases - 1) * stride[1] + size[1], block);
  const int64_t height = std::max(convolution.margin[0] + convolution.before[0],
                                  (convolution.after[0] - 1) * stride[0] + size[0]);
  const int64_t blocks = std::max(CeilingOf(convolution.margin[1] + convolution.before[1], block),
                                  CeilingOf(convolution.after[1], phases) + taps - 1);
  const int64_t depth = block * convolution.inputs;
  const Output image = Reshaped(build, convolution.PaddedTo({height, blocks * block}),
                                {convolution.batch, height, blocks, depth});
  const Output filter = Reshaped(build, ShiftedFilters(convolution, phases, taps * block),
                                 {size[0], taps, depth, phases * convolution.outputs});
  const Node wide = build.Copy(
      convolution.layer[0], {image, filter},
      {{"strides", layers::SpatialAttr({stride[0], 1})}, {"padding", Attr::String("VALID")}});
  const Output bias =
      convolution.bias() ? build.Op("Tile", {convolution.bias(), build.Ints({phases})}) : Node();
  const int64_t width = (blocks - taps + 1) * phases;
  const Output result =
      Reshaped(build, forms::CopyEpilogue(convolution.layer, wide, bias),
               {convolution.batch, convolution.after[0], width, convolution.outputs});
  if (width == convolution.after[1]) return result;
  return build.Op(
      "Slice", {result, build.Ints({0, 0, 0, 0}), build.Ints({-1, -1, convolution.after[1], -1})});
}

}  // namespace grapnel::measured
