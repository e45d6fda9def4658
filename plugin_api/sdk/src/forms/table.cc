// tests/conformance/test_forms.py shows each form to the reader that fails on it.
#include "table.h"

#include <algorithm>

#include "grapnel/graph.hpp"
#include "grapnel/sdk/choice.hpp"
#include "grapnel/sdk/layers.hpp"

namespace grapnel::forms {
namespace {

// The readers look through the Squeeze that ends a convolution over one axis.
Node SourceOf(Edge edge) {
  return edge.source.is("Squeeze") ? edge.source.input(0).node() : edge.source;
}
Node ReaderOf(Edge edge) {
  return edge.reader.is("Squeeze") ? edge.reader.output().sole_reader() : edge.reader;
}

bool IsBiasAdd(Node node) { return node.is("BiasAdd", "BiasAddV1"); }
bool IsSum(Node node) { return node.is("Add", "AddV2"); }

// Whether stock TensorFlow makes one op of a Conv2D and its reader.
bool FusesWithConvolution(Edge edge) {
  if (edge.slot != 0 || !SourceOf(edge).is("Conv2D")) return false;
  return IsBiasAdd(ReaderOf(edge)) ||
         edge.reader.is("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3");
}

bool IsFusedWithGroups(Edge edge) {
  if (!FusesWithConvolution(edge)) return false;
  const Node convolution = SourceOf(edge);
  const Dim channels = convolution.input(0).shape()[layers::IsChannelsFirst(convolution) ? 1 : 3];
  return channels != convolution.input(1).shape()[2];
}

bool IsFusedAcrossLayouts(Edge edge) {
  return edge.slot == 0 && edge.source.is("Conv2D") && IsBiasAdd(edge.reader) &&
         layers::IsChannelsFirst(edge.source) != layers::IsChannelsFirst(edge.reader);
}

bool IsExplicitDepthwise(Node node) {
  return node.is("DepthwiseConv2dNative") && node.attr("padding").string() == "EXPLICIT";
}

bool IsBiasAfterExplicitDepthwise(Edge edge) {
  return edge.slot == 0 && IsExplicitDepthwise(edge.source) && IsBiasAdd(edge.reader);
}

// Some are taken for a bias. It is a form of its own, so that the others excuse no BiasAdd.
bool IsSumAfterExplicitDepthwise(Edge edge) {
  return IsExplicitDepthwise(edge.source) && IsSum(edge.reader);
}

// Of two sums in a row with a BiasAdd among them, stock TensorFlow lets a constant of the second
// change places with the term of the first that has its rank. It looks at no sizes and no layout.
bool IsBadlySwappedWithBias(Edge edge) {
  const auto [source, reader, slot] = edge;
  const bool are_sums = IsBiasAdd(reader) ? slot == 0 && (IsBiasAdd(source) || IsSum(source))
                                          : IsSum(reader) && IsBiasAdd(source);
  if (!are_sums) return false;
  const Output constant = reader.input(1 - slot);
  const Shape shape = constant.shape();
  if (shape.rank() < 1 || !forms::IsComputedFromConstants(constant)) return false;
  const Output vector = source.input(source.input(0).facts().rank() == 1 ? 0 : 1);
  const bool is_first = layers::IsChannelsFirst(source);
  if (shape.rank() == 1) {
    return vector.facts().rank() == 1 && !forms::IsComputedFromConstants(vector) &&
           (is_first != layers::IsChannelsFirst(reader) || shape[0] != vector.shape()[0]);
  }
  const int rank = source.output().facts().rank();
  return (rank < 0 || rank == shape.rank()) && shape[is_first ? 1 : -1] != vector.shape()[0];
}

bool IsPadOfChannelsBeforeConvolution(Edge edge) {
  if (edge.slot != 0 || !edge.source.is("Pad") || !edge.reader.is("Conv2D", "Conv3D") ||
      edge.reader.attr("padding").string() != "VALID") {
    return false;
  }
  const auto amounts = edge.source.input(1).facts().ints();
  if (!amounts || amounts->size() < 4) return true;
  const auto pads = [&](size_t at) { return (*amounts)[at] != 0 || (*amounts)[at + 1] != 0; };
  return pads(0) || pads(layers::IsChannelsFirst(edge.reader) ? 2 : amounts->size() - 2);
}

bool IsBiasBeforeBatchToSpace(Edge edge) {
  if (edge.slot != 0) return false;
  // The edge may lie before the bias or after it.
  if (IsBiasAdd(edge.reader)) edge = {edge.reader, edge.reader.output().sole_reader(), 0};
  return ReaderOf(edge).is("BatchToSpaceND") && IsBiasAdd(SourceOf(edge));
}

// GELU is (x / 2) * Erfc(Neg(x) * c).
bool IsErfcWithoutNegation(Edge edge) {
  if (edge.reader.is("Erfc")) {
    const auto is_negation = [](Output factor) { return factor.node().is("Neg"); };
    return !edge.source.is("Mul") || std::ranges::none_of(edge.source.inputs(), is_negation);
  }
  return edge.reader.is("Mul") && edge.reader.output().sole_reader().is("Erfc") &&
         edge.reader.input(1 - edge.slot).constant() && !edge.source.is("Neg");
}

bool IsUnsupported(Node node) { return !node.is_supported(); }

bool IsSliceOfHandles(Node node) {
  return node.is("Slice") &&
         (node.output().type() == DType::kVariant || node.output().type() == DType::kResource);
}

constexpr Form kTable[] = {
    {.reason = "stock TensorFlow would fuse a bias with a convolution that may have groups",
     .is_edge = IsFusedWithGroups},
    {.reason = "stock TensorFlow would swap a term of a BiasAdd with one of another size or axis",
     .is_edge = IsBadlySwappedWithBias},
    {.reason = "oneDNN would fuse a convolution with a bias along another axis",
     .is_edge = IsFusedAcrossLayouts},
    {.reason = "oneDNN would abort on a bias after a depthwise convolution with EXPLICIT padding",
     .is_edge = IsBiasAfterExplicitDepthwise},
    {.reason = "oneDNN may abort on a sum after a depthwise convolution with EXPLICIT padding",
     .is_edge = IsSumAfterExplicitDepthwise},
    {.reason = "oneDNN would fuse a convolution with a Pad of the batch or the channels",
     .is_edge = IsPadOfChannelsBeforeConvolution},
    {.reason = "TFLite cannot convert an atrous convolution with a bias ahead of BatchToSpaceND",
     .is_edge = IsBiasBeforeBatchToSpace},
    {.reason = "TFLite has no Erfc, and converts GELU only as TensorFlow spells it",
     .is_edge = IsErfcWithoutNegation},
    {.reason = "its replacement would have a type, rank or attribute that an op lacks",
     .is_node = IsUnsupported},
    {.reason = "Slice has no kernel for variants or resources", .is_node = IsSliceOfHandles},
};

}  // namespace

constinit const std::span<const Form> kForms = kTable;

bool MustOwnFunctions(Node node) {
  return node.calls_functions() &&
         node.is("While", "StatelessWhile", "If", "StatelessIf", "Case", "StatelessCase") &&
         Model().is_trainable();
}

}  // namespace grapnel::forms
