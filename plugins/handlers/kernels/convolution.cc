// Convolutions and their gradients.
//
// All are grouped convolutions: a filter is [taps..., inputs of a group, outputs of all groups]. A
// depthwise filter has the same elements in the same order, with one input to a group.
#include <memory>

#include "families.h"
#include "fusion.h"
#include "products.h"
#include "rearranging.h"
#include "window.h"

namespace grapnel::kernels {
namespace {

// Of each group.
struct Channels {
  int64_t groups;
  int64_t inputs;
  int64_t outputs;
};

struct Convolution {
  Window window;
  Channels channels;
};

constexpr std::string_view kDepthwiseOps =
    "DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput "
    "_FusedDepthwiseConv2dNative";

Layout ConvolutionLayout(EvalCall call) {
  const bool is_3d =
      match::IsOneOf(call.op(), "Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2");
  return {call, is_3d ? 5 : 4};
}

// `input` has channels last.
Convolution ConvolutionOf(EvalCall call, const Layout& layout, const Dims& input, Dims filter) {
  Expect(filter.size() == input.size() && Count(filter) > 0);
  const int64_t outputs = filter.back();
  const int64_t inputs = filter[filter.size() - 2];
  filter.resize(filter.size() - 2);
  Channels channels = {inputs, 1, outputs};
  if (!match::IsOneOf(call.op(), kDepthwiseOps)) {
    const int64_t groups = input.back() / inputs;
    Expect(groups > 0 && outputs % groups == 0);
    channels = {groups, inputs, outputs / groups};
  }
  Expect(channels.groups * channels.inputs == input.back());
  const Attr dilations = call.attr("dilations");
  return {Window(call, layout, input, filter, layout.Spatial(call.attr("strides").ints()),
                 dilations ? layout.Spatial(dilations.ints()) : Dims(filter.size(), 1)),
          channels};
}

// Writes what the window covers of one group's channels, as a row for each of `count` pixels.
template <typename T>
void CopyPatches(const Window& window, Matrix<const T> image, int64_t channels, int64_t first,
                 int64_t count, T* patches) {
  Dims sources(window.taps());
  for (int64_t pixel = first; pixel < first + count; ++pixel) {
    window.Sources(pixel, sources.data());
    for (size_t tap = 0, run = 1; tap < sources.size(); tap += run, patches += run * channels) {
      const int64_t source = sources[tap];
      const auto continues = [&](int64_t next) {
        if (source == kOutside) return next == kOutside;
        return image.stride == channels && next == source + static_cast<int64_t>(run);
      };
      for (run = 1; tap + run < sources.size() && continues(sources[tap + run]);) ++run;
      if (source == kOutside) {
        std::fill_n(patches, run * channels, T{0});
      } else {
        std::copy_n(image.at(source, 0), run * channels, patches);
      }
    }
  }
}

template <typename T>
void ConvolveChannelwise(const Window& window, const T* x, const T* filter, const Array<T>& out) {
  const int64_t channels = out.dim(-1);
  const int64_t steps = Work({out.size, window.taps(), kElementSteps / 4});
  InParallel(window.pixels(), steps, [&](int64_t pixel, int64_t end) {
    Dims sources(window.taps());
    std::fill(&out[pixel * channels], &out[end * channels], T{0});
    for (; pixel < end; ++pixel) {
      window.Sources(pixel, sources.data());
      for (const T* weights = filter; const int64_t source : sources) {
        if (source != kOutside) {
          AddProducts(channels, x + source * channels, weights, &out[pixel * channels]);
        }
        weights += channels;
      }
    }
  });
}

template <typename T>
void ConvolveByProducts(const Convolution& convolution, const T* x, const T* filter,
                        const Array<T>& out) {
  const Window& window = convolution.window;
  const Channels channels = convolution.channels;
  const ProductSize size = {window.pixels(), window.taps() * channels.inputs, channels.outputs};
  ForEachTile(channels.groups, size, [&](const Tile& tile) {
    const int64_t column = tile.product * channels.outputs + tile.column;
    const Matrix<const T> image = {x + tile.product * channels.inputs,
                                   channels.groups * channels.inputs};
    const Matrix<const T> weights = {filter + column, out.dim(-1)};
    const Matrix<T> sum = Matrix<T>{out.data, out.dim(-1)}.From(tile.row, column);
    for (int64_t row = 0; row < tile.size.rows; ++row) {
      std::fill_n(sum.at(row, 0), tile.size.columns, T{0});
    }
    if (window.is_pointwise()) return AddProduct(tile.size, image.From(tile.row, 0), weights, sum);
    const auto patches = std::make_unique_for_overwrite<T[]>(tile.size.rows * size.depth);
    CopyPatches(window, image, channels.inputs, tile.row, tile.size.rows, patches.get());
    AddProduct(tile.size, Matrix<const T>{patches.get(), size.depth}, weights, sum);
  });
}

Tensor Convolve(const Convolution& convolution, Tensor x, Tensor filter) {
  const Channels channels = convolution.channels;
  const bool is_channelwise = channels.groups > 1 && channels.inputs == 1;
  if (is_channelwise && channels.outputs > 1) {
    View repeated = Need(View::Of(x));
    repeated.axes.push_back({channels.outputs, 0});
    x = Need(Materialize(repeated));
  }
  return WithNumber(x.type(), [&]<typename T>(T) {
    const Array<T> out = New<T>(convolution.window.Result(channels.groups * channels.outputs));
    if (is_channelwise) {
      ConvolveChannelwise(convolution.window, Load<T>(x).data, Load<T>(filter).data, out);
    } else {
      ConvolveByProducts(convolution, Load<T>(x).data, Load<T>(filter).data, out);
    }
    return out.tensor;
  });
}

void GiveConvolution(EvalCall call, Tensor x, Tensor filter) {
  const Layout layout = ConvolutionLayout(call);
  x = layout.Read(x);
  const Tensor y = Convolve(ConvolutionOf(call, layout, DimsOf(x), DimsOf(filter)), x, filter);
  Give(call, 0, layout.Write(call.attr("fused_ops") ? ApplyFusedOps(call, y) : y));
}

void Conv(EvalCall call) {
  Expect(!call.attr("filter_format") || call.attr("filter_format").string() == "HWIO");
  GiveConvolution(call, call.input(0), call.input(1));
}

// With SAME or a second image, TensorFlow's kernel does not give what the two ops would.
void FusedPadConv(EvalCall call) {
  Expect(call.attr("padding").string() == "VALID");
  Expect(call.input(0).rank() == 4 && call.input(0).dims()[0] == 1);
  const Tensor padded = Mirrored(call.input(0), call.input(1), call.attr("mode").string());
  GiveConvolution(call, padded, call.input(2));
}

Tensor GradientOf(const Convolution& convolution, const Layout& layout, Tensor gradient) {
  const Channels channels = convolution.channels;
  gradient = layout.Read(gradient);
  Expect(DimsOf(gradient) == convolution.window.Result(channels.groups * channels.outputs));
  return gradient;
}

// A convolution of the gradient through the reversed window, with inputs and outputs swapped.
void ConvBackpropInput(EvalCall call) {
  const Layout layout = ConvolutionLayout(call);
  const Tensor filter = call.input(1);
  Dims input = LoadSizes(call.input(0));
  if (input.size() == 2 && filter.rank() == 4 && call.input(2).rank() == 4) {
    input = {call.input(2).dims()[0], input[0], input[1], filter.dims()[2]};
  } else {
    input = layout.Read(input);
  }
  const Convolution forward = ConvolutionOf(call, layout, input, DimsOf(filter));
  const auto [groups, inputs, outputs] = forward.channels;
  const Tensor swapped =
      Transpose(Reshape(filter, {forward.window.taps(), inputs, groups, outputs}), {0, 3, 2, 1});
  const Convolution backward = {forward.window.Reversed(), {groups, outputs, inputs}};
  const Tensor gradient = GradientOf(forward, layout, call.input(2));
  Give(call, 0, layout.Write(Convolve(backward, gradient, swapped)));
}

// The transposed patches times the gradient. A fixed number of partial sums share the pixels.
template <typename T>
Tensor FilterGradient(const Convolution& convolution, Tensor input, Tensor gradient) {
  const Window& window = convolution.window;
  const Channels channels = convolution.channels;
  const Array<const T> x = Load<T>(input);
  const Array<const T> dy = Load<T>(gradient);
  const int64_t depth = window.taps() * channels.inputs;
  const int64_t size = depth * dy.dim(-1);
  const int64_t pixels = window.pixels();
  const int64_t block = std::clamp<int64_t>((1 << 20) / depth, 1, 256);
  const int64_t parts = std::clamp<int64_t>(std::min(pixels / block, (1 << 22) / size), 1, 16);
  const Array<T> partial = Cleared<T>({parts, size});
  InParallel(parts, Work({pixels, size}), [&](int64_t part, int64_t end) {
    std::vector<T> patches(block * depth);
    for (; part < end; ++part) {
      for (int64_t first = part * block; first < pixels; first += parts * block) {
        const int64_t count = std::min(block, pixels - first);
        for (int64_t group = 0; group < channels.groups; ++group) {
          const Matrix<const T> image = {x.data + group * channels.inputs, x.dim(-1)};
          const int64_t column = group * channels.outputs;
          CopyPatches(window, image, channels.inputs, first, count, patches.data());
          AddProduct({depth, count, channels.outputs}, Matrix<const T>{patches.data(), depth, true},
                     Matrix<const T>{dy.data, dy.dim(-1)}.From(first, column),
                     Matrix<T>{&partial[part * size + column], dy.dim(-1)});
        }
      }
    }
  });
  const Array<T> total = Cleared<T>({size});
  for (int64_t part = 0; part < parts; ++part) {
    for (int64_t i = 0; i < size; ++i) total[i] += partial[part * size + i];
  }
  return total.tensor;
}

void ConvBackpropFilter(EvalCall call) {
  const Layout layout = ConvolutionLayout(call);
  const Tensor x = layout.Read(call.input(0));
  const Dims filter = LoadSizes(call.input(1));
  const Convolution forward = ConvolutionOf(call, layout, DimsOf(x), filter);
  const Tensor gradient = GradientOf(forward, layout, call.input(2));
  WithFloat(x.type(), [&]<typename T>(T) {
    Give(call, 0, Reshape(FilterGradient<T>(forward, x, gradient), filter));
  });
}

void ExtractImagePatches(EvalCall call) {
  const Layout layout(call, 4);
  const Tensor x = layout.Read(call.input(0));
  const auto spatial = [&](const char* name) { return layout.Spatial(call.attr(name).ints()); };
  const Window window(call, layout, DimsOf(x), spatial("ksizes"), spatial("strides"),
                      spatial("rates"));
  const Array<int64_t> sources = New<int64_t>({window.pixels(), window.taps()});
  for (int64_t pixel = 0; pixel < sources.dim(0); ++pixel) {
    window.Sources(pixel, &sources[pixel * window.taps()]);
  }
  Give(call, 0, Take(x, sources, window.Result(window.taps() * x.dims()[3])));
}

constexpr EvalRule kConvolutionRules[] = {
    {"Conv2D Conv3D DepthwiseConv2dNative _FusedConv2D _FusedDepthwiseConv2dNative", Checked<Conv>},
    {"Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter",
     Checked<ConvBackpropFilter>},
    {"Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput",
     Checked<ConvBackpropInput>},
    {"ExtractImagePatches", Checked<ExtractImagePatches>},
    {"FusedPadConv2D", Checked<FusedPadConv>},
};

}  // namespace

constinit const Evaluators kConvolution = {"run_convolution", "Convolutions and their gradients.",
                                           kConvolutionRules};

}  // namespace grapnel::kernels
