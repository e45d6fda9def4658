// Convolutions and their gradients.
//
// Each element of the forward output is a sum over the taps of the filter, and each gradient makes
// the same products in another order. Strides, dilations, padding and the layout only decide how
// many outputs there are, which their shape says. Taps that fall on padding count.
#include <algorithm>

#include "cost_handlers/sizes.h"

namespace grapnel::costs {
namespace {

/// `outputs` is the size of the forward output, or of its gradient.
Work Convolve(CostCall call, Shape filter, double outputs) {
  // A filter is [window..., inputs, outputs], or depthwise [window..., channels, multiplier].
  const bool is_depthwise = call.op().find("Depthwise") != std::string_view::npos;
  const int window_rank = std::max(filter.rank() - (is_depthwise ? 2 : 1), 0);
  filter.dims().resize(static_cast<size_t>(window_rank));
  return Streaming(call, is_depthwise ? kDepthwise : kConvolution,
                   outputs * (2 * Elements(filter) + FusedOperations(call)));
}

std::optional<Work> Forward(CostCall call) {
  return Convolve(call, call.input_shape(1), OutputElements(call));
}

std::optional<Work> InputGradient(CostCall call) {
  return Convolve(call, call.input_shape(1), InputElements(call, 2));
}

std::optional<Work> FilterGradient(CostCall call) {
  return Convolve(call, call.output_shape(), InputElements(call, 2));
}

/// An addition and a comparison for each tap.
std::optional<Work> Dilation(CostCall call) {
  const Shape filter = call.input_shape(1);
  return Streaming(call, kScalarCode, 2 * OutputElements(call) * Size(filter[0]) * Size(filter[1]));
}

constexpr CostRule kRules[] = {
    {"Conv2D Conv3D DepthwiseConv2dNative QuantizedConv2D _FusedConv2D "
     "_FusedDepthwiseConv2dNative",
     Forward},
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
    "convolution_costs", "Convolutions of two and three dimensions, and their gradients.", kRules};

}  // namespace grapnel::costs
