// Convolves an upsampled image while it is still small.
//
//   Conv2D(Concat(Doubled(x), y), [v; w]) {3x3}    ->  Conv2DBackpropInput(x, v') + Conv2D(y, w)
//   Conv2D(Concat(Broadcast(x), y), [v; w]) {1x1}  ->  Conv2D(x, v) + Conv2D(y, w)
//
// A convolution of joined channels is the sum of those of the parts. A 3x3 window over doubled
// pixels sees only 2x2 different ones, so the weights that meet the same pixel are added up: that
// is a transposed 4x4 convolution with stride 2, which does 4/9 of the work. A 1x1 window over one
// repeated pixel gives the same everywhere, and is a bias.
//
// The weights must be constant and finite. The sums are regrouped, so they round differently.
#include <algorithm>
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include <grapnel/sdk/window.hpp>

#include "upsampling.h"

namespace grapnel::upsampling {
namespace {

// With fewer pixels, reading the larger filter costs more than is saved.
constexpr int64_t kMinPixels = 64;
// The upsampled part must have one in this many of the channels, to pay for the sum.
constexpr int64_t kMaxDilution = 4;
constexpr size_t kMaxParts = 16;

// The tensors that `image` joins along the channels, all of known depth; or itself.
std::vector<Output> PartsOf(Output image) {
  const Node concat = image.node();
  if (!concat.is("ConcatV2") || !concat.is_rewritable() || !image.sole_reader() ||
      concat.input_count() > kMaxParts) {
    return {image};
  }
  std::vector<Output> parts = concat.inputs();
  const Dim axis = parts.back().facts().scalar();
  parts.pop_back();
  const auto has_depth = [](Output part) { return part.shape()[3].value_or(0) > 0; };
  if ((axis != 3 && axis != -1) || !std::ranges::all_of(parts, has_depth)) return {image};
  return parts;
}

// A convolution, with one of the parts that it reads set apart.
class Separation {
 public:
  Separation(const layers::Layer& layer, std::vector<Output> parts, size_t index)
      : layer_(layer), build_(layer.linear.node), others_(std::move(parts)) {
    for (size_t i = 0; i < index; ++i) first_ += others_[i].shape()[3].value();
    depth_ = others_[index].shape()[3].value_or(0);
    others_.erase(others_.begin() + static_cast<ptrdiff_t>(index));
  }

  bool IsWorthwhile() const { return kMaxDilution * depth_ >= dims()[2]; }
  Node end() const { return layer_.bias_add ? layer_.bias_add : layer_.linear.node; }

  // Each gives the value of `end`, or none.

  Output OfDoubled(Output small) const {
    const Shape shape = small.shape();
    const Tensor filter = TransposedFilter();
    const int64_t pixels = (shape[1] * shape[2]).value_or(0);
    if (!layers::IsFinite(filter) || pixels < kMinPixels || pixels > INT32_MAX / 4) return {};
    const int64_t height = 2 * shape[1].value();
    const int64_t width = 2 * shape[2].value();
    Output sizes;
    if (shape[0].known()) {
      sizes = build_.Ints({shape[0].value(), height, width, dims()[3]});
    } else {
      const Node batch =
          build_.Op("Slice", {build_.Op("Shape", {small}), build_.Ints({0}), build_.Ints({1})});
      sizes = build_.Op("ConcatV2", {batch, build_.Ints({height, width, dims()[3]}),
                                     build_.Const(Tensor::Scalar<int32_t>(0))});
    }
    const Node large =
        build_.Op("Conv2DBackpropInput", {sizes, build_.Const(filter), small},
                  {{"strides", layers::SpatialAttr({2, 2})}, {"padding", Attr::String("SAME")}});
    if (others_.empty()) return Biased(large);
    const Output rest = OfOthers();
    return rest ? build_.Op("Add", {Biased(rest), large}) : Node();
  }

  Output OfBroadcast(Output pixel) const {
    const Tensor filter = Rows(first_, depth_);
    const Output rest = filter && !others_.empty() ? OfOthers() : Output();
    if (!rest) return {};
    const Output term = Biased(build_.Copy(layer_.linear.node, {pixel, build_.Const(filter)}));
    // TensorFlow fuses a BiasAdd, constant or not.
    if (pixel.shape()[0] != 1) return build_.Op("Add", {rest, term});
    return build_.Op("BiasAdd", {rest, build_.Op("Reshape", {term, build_.Ints({dims()[3]})})});
  }

 private:
  std::span<const int64_t> dims() const { return layer_.linear.weights.dims(); }

  // The weights for `count` channels of the input.
  Tensor Rows(int64_t first, int64_t count) const {
    return Evaluate("Slice",
                    {layer_.linear.weights, Tensor::Ints(DType::kInt64, {4}, {0, 0, first, 0}),
                     Tensor::Ints(DType::kInt64, {4}, {-1, -1, count, -1})});
  }

  Output Biased(Output value) const {
    return layer_.bias_add ? layers::CopyWithInput(layer_.bias_add, 0, value) : value;
  }

  Output OfOthers() const {
    const int64_t after = first_ + depth_;
    const Tensor axis = Tensor::Scalar<int32_t>(2);
    const Tensor filter =
        Evaluate("ConcatV2", {Rows(0, first_), Rows(after, dims()[2] - after), axis});
    if (!filter) return {};
    std::vector<Output> inputs = others_;
    inputs.emplace_back(build_.Const(Tensor::Scalar<int32_t>(3)));
    const Output image = others_.size() == 1 ? others_[0] : build_.Op("ConcatV2", inputs);
    return build_.Copy(layer_.linear.node, {image, build_.Const(filter)});
  }

  // Along an axis, tap `t` of the window meets the pixel of taps 2 - t and 3 - t of the new filter.
  Tensor TransposedFilter() const {
    const int64_t width = dims()[3];
    const auto [filter, out] = Tensor::Allocate<float>(DType::kFloat, {4, 4, width, depth_});
    if (!filter) return {};
    std::ranges::fill(out, 0.0F);
    const Values<float> in = layer_.linear.weights.values<float>();
    for (int64_t tap = 0; tap < 9; ++tap) {
      const int64_t corner = 4 * (2 - tap / 3) + 2 - tap % 3;
      for (const int64_t target : {corner, corner + 1, corner + 4, corner + 5}) {
        for (int64_t row = 0; row < depth_; ++row) {
          for (int64_t column = 0; column < width; ++column) {
            out[(target * width + column) * depth_ + row] +=
                in[(tap * dims()[2] + first_ + row) * width + column];
          }
        }
      }
    }
    return filter;
  }

  layers::Layer layer_;
  Builder build_;
  std::vector<Output> others_;
  // The channels of the part that is set apart.
  int64_t first_ = 0;
  int64_t depth_ = 0;
};

bool HasOwnDenseWeights(const layers::Linear& linear) {
  const Node node = linear.node;
  return linear.weights.type() == DType::kFloat && node.input(1).sole_reader() &&
         linear.weights.stored() == linear.weights.elements() &&
         node.input(0).shape()[3] == linear.weights.dims()[2];
}

void Separate(Node convolution, Context context) {
  const auto window = layers::WindowOf(convolution);
  const auto linear = window ? layers::AsLinear(convolution) : std::nullopt;
  if (!window || !linear || window->first_axis != 1 || window->stride != layers::kUnit ||
      !HasOwnDenseWeights(*linear)) {
    return;
  }
  const bool is_pointwise = window->size == layers::kUnit;
  if (!is_pointwise && (window->size != layers::Extent{3, 3} || !window->is_padded)) return;
  const std::vector<Output> parts = PartsOf(convolution.input(0));
  for (size_t index = 0; index < parts.size(); ++index) {
    const Output small =
        is_pointwise ? BroadcastFrom(parts[index], parts) : DoubledFrom(parts[index]);
    if (!small) continue;
    const Separation separation(layers::Layer(*linear), parts, index);
    if (!separation.IsWorthwhile() || !layers::IsFinite(linear->weights) ||
        forms::MustKeepBits(convolution, context)) {
      continue;
    }
    const Output value = is_pointwise ? separation.OfBroadcast(small) : separation.OfDoubled(small);
    if (value && forms::Replace(separation.end(), value, context))
      return context.Count(is_pointwise ? "broadcasts turned into biases" : "upsamplings merged");
  }
}

struct UpsampleLate {
  static constexpr auto kName = "upsample_late";
  static constexpr auto kSummary = "Convolves upsampled and broadcast images while they are small.";
  static constexpr GivesUp kGivesUp = {
      GRAPNEL_GIVES_UP_BITS,
      "the order of a convolution's sum, and the NaN that an infinity gives"};

  void Run(Graph graph, Context context) const {
    for (const Node convolution : graph.NodesWithOp("Conv2D")) {
      if (convolution.input(0).node().is("ConcatV2", "Reshape", "ResizeNearestNeighbor"))
        Separate(convolution, context);
    }
  }
};

}  // namespace
}  // namespace grapnel::upsampling

GRAPNEL_PLUGIN("upsample_late", "1.0", grapnel::upsampling::UpsampleLate)
