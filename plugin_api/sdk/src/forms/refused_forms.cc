// Forms that a kernel, a shape check or TFLite's converter refuses.
#include <algorithm>

#include "table.h"

namespace grapnel::forms {
namespace {

bool IsBiasBeforeBatchToSpace(const Edge& edge) {
  if (edge.slot != 0) return false;
  // The edge may lie before the bias or after it.
  const Edge after =
      IsBiasAdd(edge.reader) ? Edge(edge.reader, edge.reader.output().sole_reader(), 0) : edge;
  return ReaderOf(after).is("BatchToSpaceND") && IsBiasAdd(SourceOf(after));
}

// GELU is (x / 2) * Erfc(Neg(x) * c).
bool IsErfcWithoutNegation(const Edge& edge) {
  if (edge.reader.is("Erfc")) {
    const auto is_negation = [](Output factor) { return factor.node().is("Neg"); };
    return !edge.source.is("Mul") || std::ranges::none_of(edge.source.inputs(), is_negation);
  }
  return edge.reader.is("Mul") && edge.reader.output().sole_reader().is("Erfc") &&
         edge.other_operand().constant() && !edge.source.is("Neg");
}

bool IsUnsupported(Node node) { return !node.is_supported(); }

bool IsSliceOfHandles(Node node) {
  return node.is("Slice") &&
         (node.output().type() == DType::kVariant || node.output().type() == DType::kResource);
}

bool IsSoftmaxOfManyAxes(Node node) {
  return node.is("Softmax") && node.input(0).facts().rank() > 5;
}

bool IsEmptyConvolution(Node node) {
  return IsConvolution(node) && std::ranges::count(node.output().shape().sizes(), 0) > 0;
}

// The kernels take these operands, and the shape check does not.
bool HasOperandOfLooseRank(Node node) {
  const auto lacks_rank = [&](size_t slot, int rank) {
    return node.input(slot).facts().rank() >= 0 && node.input(slot).facts().rank() != rank;
  };
  if (node.is("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")) {
    const int rank = node.attr("axis").integer() == -1 ? 0 : 1;
    return lacks_rank(1, rank) || lacks_rank(2, rank);
  }
  return node.is("MatrixDiagPartV2", "MatrixDiagPartV3") && lacks_rank(2, 0);
}

// The kernels give an empty result, where the shape check finds a negative size.
bool IsWindowLargerThanInput(const Edge& edge) {
  const Attr padding = edge.slot == 0 ? edge.reader.own_attr("padding") : Attr();
  if (!padding || padding.string() == "SAME" || edge.reader.is_opaque()) return false;
  const Shape shape = edge.reader.output().shape();
  // A MaxPool has a window over the channels too.
  for (int axis = 1; axis < shape.rank(); ++axis) {
    if (shape[axis].value_or(1) == 0) return true;
  }
  return false;
}

// The kernel goes by where the format puts the channels, and the shape check by its length.
bool IsNormOfAnotherRank(const Edge& edge) {
  if (edge.slot != 0 || !IsBatchNorm(edge.reader)) return false;
  const int rank = edge.tensor().facts().rank();
  return rank >= 0 && rank != std::ssize(edge.reader.attr("data_format").string());
}

constexpr Form kRefused[] = {
    {.reason = "TFLite cannot convert an atrous convolution with a bias ahead of BatchToSpaceND",
     .is_edge = IsBiasBeforeBatchToSpace},
    {.reason = "TFLite has no Erfc, and converts GELU only as TensorFlow spells it",
     .is_edge = IsErfcWithoutNegation},
    {.reason = "its replacement would have a type, rank or attribute that an op lacks",
     .is_node = IsUnsupported},
    {.reason = "Slice has no kernel for variants or resources", .is_node = IsSliceOfHandles},
    {.reason = "oneDNN has no Softmax of more than five axes",
     .is_node = IsSoftmaxOfManyAxes,
     .remedy = Remedy::kFunction},
    {.reason = "oneDNN gives an empty convolution the wrong shape",
     .is_node = IsEmptyConvolution,
     .remedy = Remedy::kFunction},
    {.reason = "TensorFlow would not import an operand of a rank that only the kernel takes",
     .is_node = HasOperandOfLooseRank,
     .remedy = Remedy::kFunction},
    {.reason = "TensorFlow would not import a window that is larger than its input",
     .is_edge = IsWindowLargerThanInput,
     .remedy = Remedy::kFenceShape},
    {.reason = "TensorFlow would not import a batch norm whose format has another rank",
     .is_edge = IsNormOfAnotherRank,
     .remedy = Remedy::kFenceShape},
};

}  // namespace

constinit const std::span<const Form> kRefusedForms = kRefused;

}  // namespace grapnel::forms
