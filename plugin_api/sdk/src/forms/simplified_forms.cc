// Forms that stock TensorFlow's constant folding and arithmetic rewrites get wrong.
#include <algorithm>

#include "grapnel/match.hpp"
#include "grapnel/sdk/choice.hpp"
#include "grapnel/sdk/kernels.hpp"
#include "grapnel/sdk/layers.hpp"
#include "table.h"

namespace grapnel::forms {
namespace {

// As TensorFlow sees it, once it has folded what it can.
bool IsConstant(Output tensor) { return forms::IsComputedFromConstants(tensor); }

// Of two sums in a row with a BiasAdd among them, stock TensorFlow lets a constant of the second
// change places with the term of the first that has its rank. It looks at no sizes and no layout.
bool IsBadlySwappedWithBias(const Edge& edge) {
  const auto [source, port, reader, slot] = edge;
  const bool are_sums = IsBiasAdd(reader) ? slot == 0 && (IsBiasAdd(source) || IsSum(source))
                                          : IsSum(reader) && IsBiasAdd(source);
  if (!are_sums) return false;
  const Output constant = edge.other_operand();
  const Shape shape = constant.shape();
  if (shape.rank() < 1 || !IsConstant(constant)) return false;
  const Output vector = source.input(source.input(0).facts().rank() == 1 ? 0 : 1);
  const bool is_first = layers::IsChannelsFirst(source);
  if (shape.rank() == 1) {
    return vector.facts().rank() == 1 && !IsConstant(vector) &&
           (is_first != layers::IsChannelsFirst(reader) || shape[0] != vector.shape()[0]);
  }
  const int rank = source.output().facts().rank();
  return (rank < 0 || rank == shape.rank()) && shape[is_first ? 1 : -1] != vector.shape()[0];
}

bool IsAdditive(Node node) { return IsSum(node) || IsBiasAdd(node) || node.is("Sub"); }
bool IsMultiplicative(Node node) { return node.is("Mul", "Div", "RealDiv"); }

// A constant from further down takes the place of an operand, which is then no longer waited for.
bool IsRegroupedUnderWait(const Edge& edge) {
  const bool are_alike = IsAdditive(edge.reader)
                             ? IsAdditive(edge.source)
                             : IsMultiplicative(edge.reader) && IsMultiplicative(edge.source);
  return are_alike && edge.source.control_reader_count() > 0 && edge.source.is_guarded();
}

// Many rules let a reader skip such a node, as in Add(x, Neg(v)). It then reads `v` after the
// update that waited for the node. Of Neg(Neg(v)), both nodes are skipped.
bool MaySkipCopyOfChangingBuffer(const Edge& edge) {
  const Node source = edge.source;
  const bool is_waited_for =
      source.control_reader_count() > 0 ||
      (edge.reader.control_reader_count() > 0 && edge.reader.op() == source.op());
  return is_waited_for && !source.has(GRAPNEL_TRAIT_VIEW) &&
         (source.has(GRAPNEL_TRAIT_ELEMENTWISE) || IsBiasAdd(source) || source.is("Transpose")) &&
         std::ranges::any_of(source.inputs(), [](Output input) { return input.may_change(); });
}

// v + 0 and v * 1 become a BroadcastTo where the shape of `v` is in doubt, and that copies nothing.
bool IsNeutralCopyOfChangingBuffer(const Edge& edge) {
  const Node copy = edge.reader;
  if ((!IsAdditive(copy) && !IsMultiplicative(copy)) || copy.control_reader_count() == 0)
    return false;
  return edge.other_operand().may_change() &&
         match::UniformValue(edge.tensor().constant()) == (IsAdditive(copy) ? 0 : 1);
}

// An op that gives a smaller type changes places with the copy before it, and no longer waits.
bool IsCastOfGuardedRead(const Edge& edge) {
  const Node cast = edge.reader;
  return edge.source.has_control_inputs() && !edge.source.is_protected() &&
         cast.input_count() == 1 && cast.has(GRAPNEL_TRAIT_ELEMENTWISE) &&
         cast.output().type() != edge.tensor().type() && kernels::OnlyCopies(edge.source) &&
         edge.source.input(0).may_change();
}

// The two factors become one, which keeps the inferred shape of the inner product.
bool IsConvolutionScaledTwice(const Edge& edge) {
  if (!IsMultiplicative(edge.reader) || !IsMultiplicative(edge.source)) return false;
  const auto is_convolution = [](Output input) { return input.node().is("Conv2D", "Conv3D"); };
  const std::vector<Output> factors = edge.source.inputs();
  return std::ranges::any_of(factors, is_convolution) && std::ranges::any_of(factors, IsConstant) &&
         IsConstant(edge.other_operand());
}

// Max(Sqrt(x)) becomes Sqrt(Max(x)), which names the node of `x` and not its output.
bool IsLaterOutputUnderExtreme(const Edge& edge) {
  // A longer one is taken to end in such an op.
  constexpr int kLongestChain = 16;
  if (edge.port == 0) return false;
  Node node = edge.reader;
  for (int length = 0; node.has(GRAPNEL_TRAIT_ELEMENTWISE) && node.input_count() == 1; ++length) {
    if (length == kLongestChain) return true;
    node = node.output().sole_reader();
  }
  return node != edge.reader && node.is("Max", "Min", "ArgMax", "ArgMin", "MaxPool", "MaxPoolV2",
                                        "MaxPool3D", "MaxPoolWithArgmax", "FractionalMaxPool");
}

// x + x becomes 2 * x, and the 2 waits for the first output of the Switch.
bool IsTrueSideAddedToItself(const Edge& edge) {
  return edge.port == 1 && edge.slot == 0 && edge.source.is("Switch") &&
         (IsSum(edge.reader) || edge.reader.is("AddN", "AccumulateNV2")) &&
         std::ranges::all_of(edge.reader.inputs(),
                             [&](Output input) { return input == edge.tensor(); });
}

// The readers of a pair that cancels are handed its input, though the second of the two is fed.
bool IsFedEndOfPair(const Edge& edge) {
  const Node fed = edge.reader;
  return edge.slot == 0 && fed.is_pinned() && fed.op() == edge.source.op() &&
         fed.is("Bitcast", "Conj", "ConjugateTranspose", "Inv", "Invert", "LogicalNot", "Neg",
                "Reciprocal", "Reshape", "Transpose") &&
         std::ranges::any_of(fed.uses(), [](const Use& use) { return use.reader.is("_Feed"); });
}

bool IsReplacedWithoutControlInputs(Node node) {
  if (!node.has_control_inputs()) return false;
  if (IsBatchNorm(node)) return !node.attr("is_training").boolean();
  if (node.is("Cast")) {
    return node.output().sole_reader().is("SparseSegmentSum", "SparseSegmentMean",
                                          "SparseSegmentSqrtN", "SparseSegmentSumWithNumSegments",
                                          "SparseSegmentMeanWithNumSegments",
                                          "SparseSegmentSqrtNWithNumSegments");
  }
  return node.is("LogicalNot", "Reciprocal", "Inv");
}

// As it joins a run of constants, it counts the control inputs as values.
bool IsConcatWithControlInputs(Node node) {
  // One more is the axis.
  return node.is("Concat", "ConcatV2") && node.has_control_inputs() &&
         std::ranges::count_if(node.inputs(), IsConstant) > 2;
}

constexpr Form kSimplified[] = {
    {.reason = "stock TensorFlow would swap a term of a BiasAdd with one of another size or axis",
     .is_edge = IsBadlySwappedWithBias,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would regroup a sum or a product that a control edge waits for",
     .is_edge = IsRegroupedUnderWait,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow may read a buffer after the update that was to wait for the read",
     .is_edge = MaySkipCopyOfChangingBuffer,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow may turn a copy of a buffer that changes into a view",
     .is_edge = IsNeutralCopyOfChangingBuffer,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would cast a variable before the write that its read waits for",
     .is_edge = IsCastOfGuardedRead,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow may abort on two constant factors after a convolution",
     .is_edge = IsConvolutionScaledTwice,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would take the maximum or minimum of another output",
     .is_edge = IsLaterOutputUnderExtreme,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would move a part of a sum to the other side of a Switch",
     .is_edge = IsTrueSideAddedToItself,
     .remedy = Remedy::kFenceSource},
    {.reason =
         "stock TensorFlow may cancel two ops, and ignore the value that is fed for the second",
     .is_edge = IsFedEndOfPair,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow may replace a node, and drop its control inputs",
     .is_node = IsReplacedWithoutControlInputs,
     .remedy = Remedy::kFenceControlInputs},
    {.reason = "stock TensorFlow would count the control inputs of a concat as values",
     .is_node = IsConcatWithControlInputs,
     .remedy = Remedy::kFenceControlInputs},
};

}  // namespace

constinit const std::span<const Form> kSimplifiedForms = kSimplified;

}  // namespace grapnel::forms
