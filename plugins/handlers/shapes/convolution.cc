// Ops that slide a window over an image or a volume.
#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

/// Where an op's `data_format` puts the channels. Axis 0 is always the batch.
struct Layout {
  int rank;
  bool channels_first;

  int channel_axis() const { return channels_first ? 1 : rank - 1; }
  int spatial_rank() const { return rank - 2; }
  int spatial_axis(int index) const { return index + (channels_first ? 2 : 1); }
};

/// None for the vectorized formats.
std::optional<Layout> LayoutOf(ShapeCall call, int rank) {
  const std::string_view format = call.attr("data_format").string();
  if (format.empty() || format == "NHWC" || format == "NDHWC") return Layout{rank, false};
  if (format == "NCHW" || format == "NCDHW") return Layout{rank, true};
  return std::nullopt;
}

/// A window's geometry. Each member has an entry for every axis of the input.
struct Window {
  Shape sizes;
  Shape strides;
  Shape dilations;
};

/// An attribute with an entry for each axis. It is all ones if the op has none.
Shape PerAxis(Attr attr, int rank) {
  if (attr.ints().empty()) return Shape(std::vector<Dim>(rank, 1));
  return WithRank(Shape::FromSizes(attr.ints()), rank);
}

/// How many places the window takes along one axis.
Dim WindowCount(ShapeCall call, Dim size, const Window& window, int axis) {
  const std::string_view padding = call.attr("padding").string();
  const Dim stride = window.strides[axis];
  if (padding == "SAME") return AsSize(DivideUp(size, stride));

  Dim added = 0;
  if (padding != "VALID") {
    const Shape pads = Shape::FromSizes(call.attr("explicit_paddings").ints());
    added = pads[2 * axis] + pads[2 * axis + 1];
  }
  const Dim extent = (window.sizes[axis] - 1) * window.dilations[axis] + 1;
  if ((size + added - extent + stride).value_or(0) <= -stride.value_or(INT64_MAX))
    call.Reject("the window is larger than the input");
  // The numbers are summed first, so that a symbol survives where they cancel.
  return AsSize((size + (added - extent + stride)) / stride);
}

Shape Slide(ShapeCall call, Layout layout, const Shape& input, const Window& window) {
  if (HasOtherRank(input, layout.rank)) call.Reject("the input has another rank");
  Shape result = WithRank(input, layout.rank);
  for (int index = 0; index < layout.spatial_rank(); ++index) {
    const int axis = layout.spatial_axis(index);
    result.dims()[axis] = WindowCount(call, result[axis], window, axis);
  }
  return result;
}

/// The window of a filter whose leading axes are the spatial ones.
Window FilterWindow(ShapeCall call, Layout layout, const Shape& filter, Attr dilations) {
  Shape sizes = Shape::OfRank(layout.rank);
  for (int index = 0; index < layout.spatial_rank(); ++index) {
    sizes.dims()[layout.spatial_axis(index)] = filter[index];
  }
  return {sizes, PerAxis(call.attr("strides"), layout.rank), PerAxis(dilations, layout.rank)};
}

Shape Convolve(ShapeCall call, int rank, const Shape& input, const Shape& filter, Dim channels) {
  const auto layout = LayoutOf(call, rank);
  const Attr filter_format = call.attr("filter_format");
  if (!layout || (filter_format && filter_format.string() != "HWIO")) return Shape::Unknown();
  const int64_t group = filter[-2].value_or(0);
  if (group > 0 && input[layout->channel_axis()].value_or(0) % group != 0)
    call.Reject("the filter takes another number of channels");
  const Window window = FilterWindow(call, *layout, filter, call.attr("dilations"));
  return WithSize(Slide(call, *layout, input, window), layout->channel_axis(), channels);
}

/// The scalars are the range of a quantized result.
template <int kRank>
void Convolution(ShapeCall call) {
  const Shape filter = call.input_shape(1);
  SetShapes(call, {Convolve(call, kRank, call.input_shape(0), filter, filter[-1]), {}, {}});
}

void DepthwiseConvolution(ShapeCall call) {
  const Shape filter = call.input_shape(1);
  call.SetOutput(0, Convolve(call, 4, call.input_shape(0), filter, filter[2] * filter[3]));
}

void Dilation2D(ShapeCall call) {
  constexpr Layout kLayout = {4, false};
  const Window window = FilterWindow(call, kLayout, call.input_shape(1), call.attr("rates"));
  call.SetOutput(0, Slide(call, kLayout, call.input_shape(0), window));
}

/// Conv2DBackpropInput also takes just the height and the width for its sizes.
template <int kRank>
void InputGradient(ShapeCall call) {
  const auto layout = LayoutOf(call, kRank);
  if (!layout) return;
  const Shape sizes = ShapeFromSizes(call.input(0));
  Shape result = WithRank(sizes, kRank);
  if (sizes.rank() == 2) {
    result.dims()[layout->spatial_axis(0)] = sizes[0];
    result.dims()[layout->spatial_axis(1)] = sizes[1];
    result.dims()[layout->channel_axis()] = call.input_shape(1)[2];
  }
  call.SetOutput(0, WithSize(result, 0, Refine(result[0], call.input_shape(2)[0])));
}

template <size_t kSlot, int kRank>
void GradientSizedBy(ShapeCall call) {
  call.SetOutput(0, WithRank(ShapeFromSizes(call.input(kSlot)), kRank));
}

Shape Pooled(ShapeCall call, int rank, const Shape& sizes, const Shape& strides) {
  const auto layout = LayoutOf(call, rank);
  if (!layout) return Shape::Unknown();
  // Kernels differ in what they make of a window over the batch or the channels.
  for (const int axis : {0, layout->channel_axis()}) {
    if (sizes[axis] != 1 || strides[axis] != 1) return Shape::OfRank(rank);
  }
  return Slide(call, *layout, call.input_shape(0), {sizes, strides, PerAxis({}, rank)});
}

Shape Pooled(ShapeCall call, int rank) {
  return Pooled(call, rank, PerAxis(call.attr("ksize"), rank), PerAxis(call.attr("strides"), rank));
}

template <int kRank>
void Pool(ShapeCall call) {
  SetShapes(call, {Pooled(call, kRank), {}, {}});
}

void PoolWithArgmax(ShapeCall call) {
  const Shape result = Pooled(call, 4);
  SetShapes(call, {result, result});
}

void PoolWithWindowInputs(ShapeCall call) {
  call.SetOutput(0, Pooled(call, 4, ShapeFromSizes(call.input(1)), ShapeFromSizes(call.input(2))));
}

template <int kRank>
void ExtractPatches(ShapeCall call) {
  const Window window = {PerAxis(call.attr("ksizes"), kRank), PerAxis(call.attr("strides"), kRank),
                         PerAxis(call.attr("rates"), kRank)};
  const Shape result = Slide(call, {kRank, false}, call.input_shape(0), window);
  call.SetOutput(0, WithSize(result, -1, result[-1] * window.sizes.elements()));
}

constexpr ShapeRule kConvolutionRules[] = {
    {"Conv2D QuantizedConv2D _FusedConv2D", Convolution<4>},
    {"Conv3D", Convolution<5>},
    {"DepthwiseConv2dNative _FusedDepthwiseConv2dNative", DepthwiseConvolution},
    {"Dilation2D", Dilation2D},
    {"Conv2DBackpropInput DepthwiseConv2dNativeBackpropInput", InputGradient<4>},
    {"Conv3DBackpropInputV2", InputGradient<5>},
    {"Conv2DBackpropFilter DepthwiseConv2dNativeBackpropFilter", GradientSizedBy<1, 4>},
    {"Conv3DBackpropFilterV2", GradientSizedBy<1, 5>},
    {"Conv2DBackpropInputV2 Conv3DBackpropInput Dilation2DBackpropInput", Like<0>},
    {"Conv2DBackpropFilterV2 Conv3DBackpropFilter Dilation2DBackpropFilter", Like<1>},
    {"AvgPool MaxPool QuantizedAvgPool QuantizedMaxPool", Pool<4>},
    {"AvgPool3D MaxPool3D", Pool<5>},
    {"MaxPoolV2", PoolWithWindowInputs},
    {"MaxPoolWithArgmax", PoolWithArgmax},
    {"AvgPoolGrad", GradientSizedBy<0, 4>},
    {"AvgPool3DGrad", GradientSizedBy<0, 5>},
    {"MaxPool3DGrad MaxPoolGrad MaxPoolGradV2 MaxPoolGradWithArgmax", Like<0>},
    {"MaxPool3DGradGrad MaxPoolGradGrad MaxPoolGradGradV2", Like<1>},
    {"ExtractImagePatches", ExtractPatches<4>},
    {"ExtractVolumePatches", ExtractPatches<5>},
};

}  // namespace

constinit const ShapeFunctions kConvolutionShapes = {
    "convolution_shapes", "Convolutions, pooling and their gradients.", kConvolutionRules};

}  // namespace grapnel::shapes
