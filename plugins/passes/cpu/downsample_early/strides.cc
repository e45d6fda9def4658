// Leaves out the pixels that strided 1x1 convolutions skip.
//
//   t = Relu(Add(s, Conv2D(h, v) {3x3}))    t = Relu(Add(AvgPool(s) {1x1, stride 2},
//                                       ->               Conv2D(Pad(h), v) {3x3, stride 2}))
//   y = Conv2D(t, w) {1x1, stride 2}        y = Conv2D(t, w) {1x1}
//
// If such convolutions are all that read a tensor, the stride moves up through the ops that work
// pixel by pixel and that nothing else reads, into the convolutions behind them. Each pixel that is
// left is computed as before. A tensor with other readers is thinned by a 1x1 AvgPool, which is
// several times as fast as a slice. It turns -0 into +0, which can only change the sign of a zero
// in the sums at the end.
//
// Nothing moves unless a convolution is spared work.
#include <algorithm>
#include <set>

#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include "rules.h"

namespace grapnel::downsampling {
namespace {

using layers::Extent;
using layers::kUnit;

// A longer run of pixel-wise ops is thinned at this depth, which bounds the recursion.
constexpr int kMaxDepth = 16;

// Whether an operand is the same for every pixel.
bool IsPerChannel(Output operand) {
  const Shape shape = operand.shape();
  return shape.has_rank() && (shape.rank() < 2 || shape[-2] == 1) &&
         (shape.rank() < 3 || shape[-3] == 1);
}

// Not every element-wise op will do: a quotient, for one, shows the sign that a pool takes off a
// zero.
bool IsPixelwise(Node node) {
  if (layers::IsActivation(node)) return true;
  if (node.is("BiasAdd")) return !layers::IsChannelsFirst(node) && IsPerChannel(node.input(1));
  if (!node.is("Add", "AddV2", "Sub", "Mul")) return false;
  const Shape shape = node.output().shape();
  return shape.rank() == 4 && std::ranges::all_of(node.inputs(), [&](Output operand) {
           return IsPerChannel(operand) || operand.shape() == shape;
         });
}

// Builds tensors that hold every `stride`th pixel of others.
class Thinner {
 public:
  explicit Thinner(Extent stride) : stride_(stride) {}

  // For a tensor that nothing else needs whole.
  Output Rebuild(Node node, int depth) {
    if (depth < kMaxDepth && node.is_rewritable()) {
      if (const Output strided = Stride(node)) return strided;
      if (IsPixelwise(node)) {
        std::vector<Output> inputs = node.inputs();
        for (Output& input : inputs) {
          if (IsPerChannel(input)) continue;
          input = layers::OnlyReader(input.node()) && input.port() == 0
                      ? Rebuild(input.node(), depth + 1)
                      : Pool(input);
        }
        return Builder(node).Copy(node, inputs);
      }
    }
    return Pool(node);
  }

  // The convolutions that took the stride.
  const std::vector<Node>& strided() const { return strided_; }

 private:
  Output Pool(Output value) const {
    return Builder(value.node())
        .Op("AvgPool", {value},
            {{"ksize", layers::SpatialAttr(kUnit)},
             {"strides", layers::SpatialAttr(stride_)},
             {"padding", Attr::String("VALID")}});
  }

  // A convolution takes the stride itself.
  Output Stride(Node node) {
    const auto window = node.is("AvgPool") ? std::nullopt : PlainWindowOf(node);
    if (!window || window->stride != kUnit) return {};
    if (node.is("DepthwiseConv2dNative") && stride_[0] != stride_[1]) return {};
    const Builder build(node);
    Output image = node.input(0);
    if (window->is_padded && window->size != kUnit) {
      // SAME would pad differently under a stride, and a kernel may skip its own zeros.
      if (!layers::IsFinite(node.input(1).constant())) return {};
      const auto [top, bottom] = window->SamePadding(0, 1);
      const auto [left, right] = window->SamePadding(1, 1);
      const Tensor amounts =
          Tensor::Ints(DType::kInt32, {4, 2}, {0, 0, top, bottom, left, right, 0, 0});
      image = build.Op("Pad", {image, build.Const(amounts)});
    }
    return strided_.emplace_back(build.Copy(
        node, {image, node.input(1)},
        {{"strides", layers::SpatialAttr(stride_)}, {"padding", Attr::String("VALID")}}));
  }

  Extent stride_;
  std::vector<Node> strided_;
};

// The stride that all readers of `source` share, if they are 1x1 convolutions of it.
std::optional<Extent> CommonStride(Node source) {
  if (source.is_kept() || source.control_reader_count() > 0) return std::nullopt;
  std::optional<Extent> stride;
  for (const Use& use : source.uses()) {
    const auto window = PointwiseWindowOf(use.reader);
    if (!window || use.slot != 0 || use.port != 0 || (stride && window->stride != stride))
      return std::nullopt;
    stride = window->stride;
  }
  return stride;
}

// Adds the convolutions that now have the stride to `todo`.
bool Hoist(Node source, std::vector<Node>& todo, Context context) {
  const std::optional<Extent> stride = CommonStride(source);
  if (!stride || forms::MustKeepBits(source, context)) return false;
  Trial trial;
  Thinner thinner(*stride);
  const Output thinned = thinner.Rebuild(source, 0);
  if (thinner.strided().empty()) return false;
  for (const Use& use : source.uses()) {
    const Node reader = use.reader;
    const Node dense = Builder(reader).Copy(reader, {thinned, reader.input(1)},
                                            {{"strides", layers::SpatialAttr(kUnit)}});
    if (!forms::Replace(reader, dense, context)) return false;
  }
  trial.Keep();
  todo.insert(todo.end(), thinner.strided().begin(), thinner.strided().end());
  return true;
}

}  // namespace

void HoistStrides(Graph graph, Context context) {
  std::set<Node> tried;
  std::vector<Node> todo = graph.NodesWithOp("Conv2D").list();
  while (!todo.empty()) {
    const Node convolution = todo.back();
    todo.pop_back();
    const auto window = PointwiseWindowOf(convolution);
    if (!window || window->stride == kUnit) continue;
    const Node source = convolution.input(0).node();
    if (tried.insert(source).second && Hoist(source, todo, context))
      context.Count("strides hoisted");
  }
}

}  // namespace grapnel::downsampling
