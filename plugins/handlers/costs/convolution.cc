// Convolutions and their gradients.
//
// Each element of the forward output is a sum over the taps of the filter, and each gradient makes
// the same products in another order. Strides, dilations, padding and the layout only decide how
// many outputs there are, which their shape says. Taps that fall on padding count.
#include <algorithm>
#include <cmath>

#include <grapnel/match.hpp>

#include "sizes.h"

namespace grapnel::costs {
namespace {

using match::IsOneOf;

constexpr auto kForward =
    "Conv2D Conv3D DepthwiseConv2dNative QuantizedConv2D _FusedConv2D _FusedDepthwiseConv2dNative";
constexpr auto kDepthwiseOps =
    "DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput "
    "_FusedDepthwiseConv2dNative";

/// The gradients are other kernels, and several times as slow. So is a convolution with too few
/// output channels to pay for gathering its patches, which takes longest where a pixel has too few
/// channels to fill a vector.
std::string_view DenseFamily(CostCall call, const Shape& filter) {
  if (!IsOneOf(call.op(), kForward)) return "convolution_gradient";
  const int64_t outputs = filter[-1].value_or(128);
  const bool is_pointwise = filter[0] == 1 && filter[1] == 1;
  const bool is_shallow = !is_pointwise && filter[-2].value_or(8) < 8;
  if (outputs < 32) {
    if (is_pointwise) return "narrow_convolution/pointwise";
    if (is_shallow) return "narrow_convolution/shallow";
    return outputs <= 8 ? "narrow_convolution/8" : "narrow_convolution/16";
  }
  if (is_pointwise) return "convolution/pointwise";
  if (is_shallow && filter[0] == 1) return "convolution/shallow_row";
  if (is_shallow) return filter[-2] == 1 ? "convolution/one_channel" : "convolution/shallow";
  return outputs < 64 ? "convolution/32" : outputs < 128 ? "convolution/64" : "convolution/128";
}

/// `outputs` is the size of the forward output, or of its gradient.
Work Convolve(CostCall call, Shape filter, double outputs) {
  // A filter is [window..., inputs, outputs], or depthwise [window..., channels, multiplier].
  const bool is_depthwise = IsOneOf(call.op(), kDepthwiseOps);
  const int window_rank = std::max(filter.rank() - (is_depthwise ? 2 : 1), 0);
  const std::string_view family = is_depthwise ? kDepthwise : DenseFamily(call, filter);
  filter.dims().resize(static_cast<size_t>(window_rank));
  return Streaming(call, family, outputs * (2 * Elements(filter) + FusedOperations(call)));
}

std::optional<Work> ForwardConvolution(CostCall call) {
  return Convolve(call, call.input_shape(1), OutputElements(call));
}

/// The gradients of Conv2D unfold an image into a matrix, with a row of taps for each output pixel.
double UnfoldedBytes(CostCall call, const Shape& filter) {
  if (!IsOneOf(
          call.op(),
          "Conv2DBackpropFilter Conv2DBackpropFilterV2 Conv2DBackpropInput Conv2DBackpropInputV2"))
    return 0;
  const double rows = std::max(Size(call.input_shape(2)[0]) * Size(filter[3]), 1.0);
  return InputBytes(call, 2) / rows * Size(filter[0]) * Size(filter[1]) * Size(filter[2]);
}

std::optional<Work> InputGradient(CostCall call) {
  Work work = Convolve(call, call.input_shape(1), InputElements(call, 2));
  work.scratch_bytes = UnfoldedBytes(call, call.input_shape(1));
  return work;
}

/// The kernel makes room for as many images as fill its working set, whatever the batch holds.
std::optional<Work> FilterGradient(CostCall call) {
  constexpr double kWorkingSetBytes = 30 << 20;
  Work work = Convolve(call, call.output_shape(), InputElements(call, 2));
  const double unfolded = UnfoldedBytes(call, call.output_shape());
  if (unfolded == 0) return work;
  const double gradient = InputBytes(call, 2) / Size(call.input_shape(2)[0]);
  const double images = std::ceil(kWorkingSetBytes / (unfolded + gradient + OutputBytes(call)));
  work.scratch_bytes = images * unfolded;
  return work;
}

/// An addition and a comparison for each tap.
std::optional<Work> Dilation(CostCall call) {
  const Shape filter = call.input_shape(1);
  return Streaming(call, kScalarCode, 2 * OutputElements(call) * Size(filter[0]) * Size(filter[1]));
}

constexpr CostRule kConvolutionRules[] = {
    {kForward, ForwardConvolution},
    {"Conv2DBackpropInput Conv2DBackpropInputV2 Conv3DBackpropInput Conv3DBackpropInputV2 "
     "DepthwiseConv2dNativeBackpropInput",
     InputGradient},
    {"Conv2DBackpropFilter Conv2DBackpropFilterV2 Conv3DBackpropFilter Conv3DBackpropFilterV2 "
     "DepthwiseConv2dNativeBackpropFilter",
     FilterGradient},
    {"Dilation2D", Dilation},
};

}  // namespace

constinit const CostHandler kConvolutionCosts = {
    "convolution_costs", "Convolutions of two and three dimensions, and their gradients.",
    kConvolutionRules};

}  // namespace grapnel::costs
