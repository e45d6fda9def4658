// Forms that stock TensorFlow makes one kernel of, and should not.
#include <algorithm>

#include "grapnel/sdk/layers.hpp"
#include "table.h"

namespace grapnel::forms {
namespace {

// Whether stock TensorFlow makes one op of a Conv2D and its reader.
bool FusesWithConvolution(const Edge& edge) {
  if (edge.slot != 0 || !SourceOf(edge).is("Conv2D")) return false;
  return IsBiasAdd(ReaderOf(edge)) || IsBatchNorm(edge.reader);
}

// Those of the input, and those that the filter takes.
std::pair<Dim, Dim> ChannelsOf(Node convolution) {
  return {convolution.input(0).shape()[layers::IsChannelsFirst(convolution) ? 1 : 3],
          convolution.input(1).shape()[2]};
}

bool MayBeFusedWithGroups(const Edge& edge) {
  if (!FusesWithConvolution(edge)) return false;
  const auto [given, taken] = ChannelsOf(SourceOf(edge));
  return given != taken;
}

bool IsFusedWithGroups(const Edge& edge) {
  if (!FusesWithConvolution(edge)) return false;
  const auto [given, taken] = ChannelsOf(SourceOf(edge));
  return given.known() && taken.known() && given != taken;
}

bool IsFusedAcrossLayouts(const Edge& edge) {
  return edge.slot == 0 && IsConvolution(edge.source) && IsBiasAdd(edge.reader) &&
         layers::IsChannelsFirst(edge.source) != layers::IsChannelsFirst(edge.reader);
}

// A term whose other sizes are 1 is taken for a bias, and the sum loses the axes that it added.
bool IsBiasOfHigherRank(const Edge& edge) {
  if (!IsSum(edge.reader) || !(edge.source.is("MatMul") || IsConvolution(edge.source)))
    return false;
  const std::vector<int64_t> sizes = edge.other_operand().shape().sizes();
  const int rank = edge.tensor().facts().rank();
  return rank >= 0 && std::ssize(sizes) > rank &&
         std::all_of(sizes.begin(), sizes.end() - 1, [](int64_t size) { return size == 1; });
}

// The fused MatMul returns zeros at once, and the fused Conv2D aborts.
bool IsBiasAfterEmptyProduct(const Edge& edge) {
  const End& product = edge.source;
  if (!product.is("MatMul", "Conv2D") || !(IsBiasAdd(edge.reader) || IsSum(edge.reader)))
    return false;
  const auto is_empty = [](Output tensor) {
    return std::ranges::count(tensor.shape().sizes(), 0) > 0;
  };
  return std::ranges::any_of(product.inputs(), is_empty) && !is_empty(product.output());
}

bool IsExplicitDepthwise(const End& node) {
  return node.is("DepthwiseConv2dNative") && node.attr("padding").string() == "EXPLICIT";
}

bool IsBiasAfterExplicitDepthwise(const Edge& edge) {
  return edge.slot == 0 && IsExplicitDepthwise(edge.source) && IsBiasAdd(edge.reader);
}

// Some are taken for a bias. It is a form of its own, so that the others excuse no BiasAdd.
bool IsSumAfterExplicitDepthwise(const Edge& edge) {
  if (!IsExplicitDepthwise(edge.source)) return false;
  // TensorFlow drops a factor of 1 or a term of 0, and joins a difference with the next sum.
  if (edge.reader.is("Sub")) {
    return FillOf(edge.other_operand()) == 0 || IsAdditive(edge.reader.output().sole_reader());
  }
  return IsSum(edge.reader) || (IsMultiplicative(edge.reader) && FillOf(edge.other_operand()) == 1);
}

bool IsPadOfChannelsBeforeConvolution(const Edge& edge) {
  if (edge.slot != 0 || !edge.source.is("Pad") || !edge.reader.is("Conv2D", "Conv3D") ||
      edge.reader.attr("padding").string() != "VALID") {
    return false;
  }
  const auto amounts = edge.source.input(1).facts().ints();
  if (!amounts || amounts->size() < 4) return true;
  const auto pads = [&](size_t at) { return (*amounts)[at] != 0 || (*amounts)[at + 1] != 0; };
  return pads(0) || pads(layers::IsChannelsFirst(edge.reader) ? 2 : amounts->size() - 2);
}

bool Reads(Node node, Node source) {
  return std::ranges::count(node.inputs(), source, &Output::node) > 0;
}

// In a layer that ends in LeakyRelu or swish, in swish itself, and in mish.
bool IsKeptInsideFusion(const Edge& edge) {
  const End& source = edge.source;
  if (!source.is_kept()) return false;
  if (source.is("Conv2D")) return IsBiasAdd(edge.reader);
  if (source.is("Softplus")) return edge.reader.is("Tanh");
  if (!edge.reader.is("Mul")) return IsBiasAdd(source) && edge.reader.is("LeakyRelu");
  return source.is("Sigmoid") ? Reads(source, edge.other_operand().node())
                              : source.is("Tanh") && source.input(0).node().is("Softplus");
}

// Whether `node` reads the source of `edge`, and one of the two reads another output than the
// first.
bool SharesLaterOutput(Node node, const Edge& edge) {
  return std::ranges::any_of(node.inputs(), [&](Output input) {
    return input.node() == edge.source && input.port() + edge.port > 0;
  });
}

// Maximum(x, x * c) is taken for LeakyRelu whatever `c` is, and matched by the node of `x`.
bool IsMistakenForLeakyRelu(const Edge& edge) {
  const Node product = edge.reader.is("Maximum") ? edge.other_operand().node() : Node();
  if (!product.is("Mul") || !Reads(product, edge.source)) return false;
  const auto is_steep = [](Output factor) { return FillOf(factor).value_or(0) > 1; };
  return product.is_kept() || SharesLaterOutput(product, edge) ||
         std::ranges::any_of(product.inputs(), is_steep);
}

// An instance norm is matched by the node of its input, and then reads the first output.
bool IsNormOfLaterOutput(const Edge& edge) {
  if (!edge.reader.is("SquaredDifference")) return false;
  Node mean = edge.other_operand().node();
  if (mean.is("StopGradient")) mean = mean.input(0).node();
  return mean.is("Mean") && SharesLaterOutput(mean, edge);
}

constexpr Form kFused[] = {
    {.reason = "stock TensorFlow would fuse a bias with a convolution that may have groups",
     .is_edge = MayBeFusedWithGroups},
    {.reason = "stock TensorFlow would fuse a bias with a convolution that has groups",
     .is_edge = IsFusedWithGroups,
     .remedy = Remedy::kFunction},
    {.reason = "oneDNN would fuse a convolution with a bias along another axis",
     .is_edge = IsFusedAcrossLayouts,
     .remedy = Remedy::kFenceSource},
    {.reason = "oneDNN would take a term of a higher rank for a bias",
     .is_edge = IsBiasOfHigherRank,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would fuse a bias with a product of no terms, and fail on it",
     .is_edge = IsBiasAfterEmptyProduct,
     .remedy = Remedy::kFenceSource},
    {.reason = "oneDNN would abort on a bias after a depthwise convolution with EXPLICIT padding",
     .is_edge = IsBiasAfterExplicitDepthwise,
     .remedy = Remedy::kFenceSource},
    {.reason = "oneDNN may abort on a sum after a depthwise convolution with EXPLICIT padding",
     .is_edge = IsSumAfterExplicitDepthwise,
     .remedy = Remedy::kFenceSource},
    {.reason = "oneDNN would fuse a convolution with a Pad of the batch or the channels",
     .is_edge = IsPadOfChannelsBeforeConvolution,
     .remedy = Remedy::kFenceSource},
    {.reason = "oneDNN would fuse away a node that is fetched",
     .is_edge = IsKeptInsideFusion,
     .remedy = Remedy::kFenceSource},
    {.reason = "oneDNN would take a Maximum for a LeakyRelu that cannot stand for it",
     .is_edge = IsMistakenForLeakyRelu,
     .remedy = Remedy::kFenceSource},
    {.reason = "oneDNN would fuse an instance norm, and give it another output of its source",
     .is_edge = IsNormOfLaterOutput,
     .remedy = Remedy::kFenceSource},
};

}  // namespace

constinit const std::span<const Form> kFusedForms = kFused;

}  // namespace grapnel::forms
