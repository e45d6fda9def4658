// Takes away or shrinks the two copies around an atrous convolution,
// BatchToSpaceND(convolution(SpaceToBatchND(x))).
//
// A Conv2D takes the block as its dilation. The kernel of a depthwise one ignores dilations without
// oneDNN, so its copies stay. But in an inverted residual block they can move outward, across the
// 1x1 convolutions, to where the tensors have a fraction of the channels:
//
//   Conv2D(Relu6(BiasAdd(BatchToSpaceND(y))))   ->  BatchToSpaceND(Conv2D(Relu6(BiasAdd(y))))
//   SpaceToBatchND(Relu6(BiasAdd(Conv2D(x))))   ->  Relu6(BiasAdd(Conv2D(SpaceToBatchND(x))))
//
// Ops that work pixel by pixel do not care how pixels are arranged. In the second rule, though, the
// pixels that fill the last block must still come out as zeros. So the positive part of the bias
// becomes the weights of one more channel, which is 1 in the image and 0 in the filling, and the
// rectifier removes the negative part.
//
// pairs.h removes the copies that undo each other.
#include <algorithm>
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include <grapnel/sdk/window.hpp>

#include "pairs.h"

namespace grapnel::atrous {
namespace {

using layers::CopyWithInput;
using layers::kUnit;
using layers::OnlyReader;
using Ints = std::vector<int64_t>;

// A 1x1 convolution must change the number of channels by this factor for a copy to cross it.
constexpr int64_t kMinNarrowing = 3;
// It then also works on the filling, which may be this share of an axis, or this many pixels of an
// axis of unknown length.
constexpr double kMaxFillingShare = 0.1;
constexpr int64_t kMaxFilling = 3;

// Of a float NHWC convolution without a stride.
std::optional<layers::Window> DenseWindowOf(Node node) {
  const auto window = node.is("AvgPool") ? std::nullopt : layers::WindowOf(node);
  const bool fits = window && window->first_axis == 1 && window->stride == kUnit &&
                    node.output().type() == DType::kFloat;
  return fits ? window : std::nullopt;
}

// The rows and columns of the weights of a 1x1 Conv2D without groups.
std::optional<std::pair<int64_t, int64_t>> PointwiseSizes(Node node) {
  const auto window = node.is("Conv2D") ? DenseWindowOf(node) : std::nullopt;
  const Tensor weights = window ? node.input(1).constant() : Tensor();
  if (!weights || window->size != kUnit || node.input(0).shape()[3] != weights.dims()[2])
    return std::nullopt;
  return std::pair(weights.dims()[2], weights.dims()[3]);
}

struct Atrous {
  // Whether the three ops pad as SAME does, or with `is_same` false not at all.
  bool Pads(bool is_same) const {
    return std::ranges::all_of(kAxes, [&](size_t axis) {
      const int64_t total = is_same ? (size[axis] - 1) * block[axis] : 0;
      return crops[2 * axis] == 0 && paddings[2 * axis] == total / 2 &&
             paddings[2 * axis + 1] - filling(axis) == total - total / 2;
    });
  }
  // The pixels that are added to fill the last block, and cropped again.
  int64_t filling(size_t axis) const { return crops[2 * axis + 1]; }
  bool HasLittleFilling() const {
    const Shape image = to_space.output().shape();
    return std::ranges::all_of(kAxes, [&](size_t axis) {
      const Dim length = image[static_cast<int64_t>(axis) + 1];
      return length.known() ? static_cast<double>(filling(axis)) <=
                                  kMaxFillingShare * static_cast<double>(length.value())
                            : filling(axis) <= kMaxFilling;
    });
  }

  static constexpr size_t kAxes[] = {0, 1};

  Node to_batch;
  Node convolution;
  Node to_space;
  // If not, an ExpandDims and a Squeeze lie around the convolution.
  bool has_height = true;
  layers::Extent size;
  Ints block;
  Ints paddings;
  Ints crops;
};

bool IsHeightOfFour(const Ints& axes) { return axes == Ints{1} || axes == Ints{-3}; }

// A convolution over one axis is one over an image of height 1.
bool AddsHeight(Node node) {
  return node.is("ExpandDims") && node.input(0).facts().rank() == 3 &&
         IsHeightOfFour(node.input(1).facts().ints().value_or(Ints()));
}

bool DropsHeight(Node node) {
  const auto axes =
      node.is("Squeeze") ? node.attr("squeeze_dims").ints() : std::span<const int64_t>();
  return IsHeightOfFour(Ints(axes.begin(), axes.end()));
}

// The `width` numbers for each of the two axes, none below `least`. A height of 1 gets `least`.
std::optional<Ints> ReadAxes(Output numbers, size_t width, int64_t least, bool has_height) {
  std::optional<Ints> all = numbers.facts().ints();
  if (all && !has_height) all->insert(all->begin(), width, least);
  const auto is_modest = [&](int64_t number) { return number >= least && number < (1 << 20); };
  return all && all->size() == 2 * width && std::ranges::all_of(*all, is_modest) ? all
                                                                                 : std::nullopt;
}

// Several convolutions may share its SpaceToBatchND.
std::optional<Atrous> AtrousEndingIn(Node to_space) {
  const Node last = to_space.input(0).node();
  const bool has_height = !DropsHeight(last);
  const Node convolution = has_height ? last : last.input(0).node();
  const auto window = DenseWindowOf(convolution);
  if (!window || window->is_padded || !OnlyReader(convolution) || OnlyReader(last) != to_space)
    return std::nullopt;
  const Node first = convolution.input(0).node();
  if (!has_height && !(convolution.is("Conv2D") && AddsHeight(first))) return std::nullopt;
  const Node to_batch = has_height ? first : first.input(0).node();
  if (!to_batch.is("SpaceToBatchND") || !to_batch.is_rewritable()) return std::nullopt;
  const auto block = ReadAxes(to_batch.input(1), 1, 1, has_height);
  const auto paddings = ReadAxes(to_batch.input(2), 2, 0, has_height);
  const auto crops = ReadAxes(to_space.input(2), 2, 0, has_height);
  if (!block || !paddings || !crops || ReadAxes(to_space.input(1), 1, 1, has_height) != block)
    return std::nullopt;
  return Atrous{to_batch,     convolution, to_space,  has_height,
                window->size, *block,      *paddings, *crops};
}

// A kernel may skip the zeros that it adds itself, which shows if a weight is not finite.
bool HasFiniteWeights(Node convolution) {
  const Output weights = convolution.input(1);
  if (!weights.node().is("Dequantize")) return layers::IsFinite(weights.constant());
  return layers::IsFinite(weights.node().input(1).constant()) &&
         layers::IsFinite(weights.node().input(2).constant());
}

bool Dilate(const Atrous& atrous, Context context) {
  const Node convolution = atrous.convolution;
  const bool is_same = atrous.Pads(true);
  if ((!is_same && !atrous.Pads(false)) || !HasFiniteWeights(convolution)) return false;
  if (Model().is_trainable())
    return context.Decline(convolution, "a CPU may have no gradient for a dilated convolution");
  const Dim depth = convolution.input(0).shape()[3];
  if (depth != convolution.input(1).shape()[2]) return false;
  Output image = atrous.to_batch.input(0);
  if (!atrous.has_height) image = CopyWithInput(convolution.input(0).node(), 0, image);
  Output dilated =
      Builder(convolution)
          .Copy(convolution, {image, convolution.input(1)},
                {{"dilations", layers::SpatialAttr({atrous.block[0], atrous.block[1]})},
                 {"padding", Attr::String(is_same ? "SAME" : "VALID")}});
  if (!atrous.has_height) dilated = CopyWithInput(atrous.to_space.input(0).node(), 0, dilated);
  return forms::Replace(atrous.to_space, dilated, context);
}

bool DelayToSpace(const Atrous& atrous, Context context) {
  std::vector<Node> ops = {OnlyReader(atrous.to_space)};
  if (ops.back().is("BiasAdd") && !layers::IsChannelsFirst(ops.back()))
    ops.push_back(OnlyReader(ops.back()));
  if (!layers::IsActivation(ops.back())) return false;
  ops.push_back(OnlyReader(ops.back()));
  const auto sizes = PointwiseSizes(ops.back());
  if (!sizes || sizes->first < kMinNarrowing * sizes->second) return false;
  Output value = atrous.to_space.input(0);
  for (const Node op : ops) value = CopyWithInput(op, 0, value);
  return forms::Replace(ops.back(), CopyWithInput(atrous.to_space, 0, value), context);
}

// The widening 1x1 layer, ending in a rectifier, that `reader` alone reads.
std::optional<layers::Layer> WideningLayerAbove(Node reader) {
  const Node rectifier = reader.input(0).node();
  if (!rectifier.is("Relu", "Relu6") || OnlyReader(rectifier) != reader) return std::nullopt;
  const Node before = rectifier.input(0).node();
  const Node convolution = before.is("BiasAdd") ? before.input(0).node() : before;
  const auto sizes = PointwiseSizes(convolution);
  const auto linear = sizes ? layers::AsLinear(convolution) : std::nullopt;
  if (!linear || sizes->second < kMinNarrowing * sizes->first) return std::nullopt;
  const layers::Layer layer(*linear);
  const bool fits = layer.end() == rectifier && convolution.input(1).sole_reader() &&
                    layers::IsFinite(linear->weights) &&
                    (!layer.bias || layers::IsFinite(layer.bias));
  return fits ? std::optional(layer) : std::nullopt;
}

Output Pairs(Builder build, List<int64_t> numbers) {
  return build.Const(Tensor::Ints(DType::kInt32, {std::ssize(numbers) / 2, 2}, numbers));
}

bool AdvanceToBatch(const Atrous& atrous, Context context) {
  if (!OnlyReader(atrous.to_batch)) return false;
  const auto layer = WideningLayerAbove(atrous.to_batch);
  const bool is_centred = atrous.size[0] % 2 == 1 && atrous.size[1] % 2 == 1;
  if (!layer || !is_centred || !atrous.Pads(true) || !HasFiniteWeights(atrous.convolution))
    return false;
  const Node widening = layer->linear.node;
  const Builder build(widening);
  Output value = widening.input(0);
  Output weights = widening.input(1);
  Output bias = layer->bias ? layer->bias_add.input(1) : Output();
  if (bias && atrous.filling(0) + atrous.filling(1) > 0) {
    const Tensor zero = Tensor::Scalar(0.0F);
    const Tensor positive = Evaluate("Relu", {Evaluate("Add", {layer->bias, zero})});
    const Tensor negative = Evaluate("Sub", {layer->bias, positive});
    if (!negative) return false;
    const Tensor joined = Evaluate(
        "ConcatV2", {layer->linear.weights, positive.Reshaped({1, 1, 1, positive.elements()}),
                     Tensor::Scalar<int32_t>(2)});
    if (!joined) return false;
    weights = build.Const(joined);
    bias = build.Const(negative);
    value = build.Op("PadV2", {value, Pairs(build, {0, 0, 0, 0, 0, 0, 0, 1}),
                               build.Const(Tensor::Scalar(1.0F))});
  }
  // The rest of the padding is whole blocks, which SAME adds.
  value = build.Op("SpaceToBatchND", {value, build.Ints(atrous.block),
                                      Pairs(build, {0, atrous.filling(0), 0, atrous.filling(1)})});
  value = build.Copy(widening, {value, weights});
  if (bias) value = build.Copy(layer->bias_add, {value, bias});
  value = CopyWithInput(layer->activation, 0, value);
  const Node depthwise = Builder(atrous.convolution)
                             .Copy(atrous.convolution, {value, atrous.convolution.input(1)},
                                   {{"padding", Attr::String("SAME")}});
  return forms::Replace(atrous.convolution, depthwise, context);
}

struct AtrousConvolutions {
  static constexpr auto kName = "atrous_convolutions";
  static constexpr auto kSummary =
      "Cancels SpaceToBatchND and BatchToSpaceND, makes them a dilation, or narrows them.";

  void Run(Graph graph, Context context) const {
    for (const Node to_space : graph.NodesWithOp("BatchToSpaceND")) {
      const std::optional<Atrous> atrous = AtrousEndingIn(to_space);
      if (!atrous || forms::MustKeepBits(atrous->convolution, context)) continue;
      if (atrous->convolution.is("Conv2D")) {
        if (Dilate(*atrous, context)) context.Count("dilations made");
      } else if (atrous->HasLittleFilling()) {
        const int moved = int{AdvanceToBatch(*atrous, context)};
        if (moved + int{DelayToSpace(*atrous, context)} > 0)
          context.Count("depthwise layers given narrow copies");
      }
    }
    // Last, since two convolutions that have lost the pair between them could get no dilation.
    CancelPairs(graph, context);
  }
};

}  // namespace
}  // namespace grapnel::atrous

GRAPNEL_PLUGIN("atrous_convolutions", "1.0", grapnel::atrous::AtrousConvolutions)
