// Forms that stock TensorFlow's constant folding and arithmetic rewrites get wrong.
#include <algorithm>

#include "grapnel/sdk/choice.hpp"
#include "grapnel/sdk/layers.hpp"
#include "table.h"

namespace grapnel::forms {
namespace {

// As TensorFlow sees it, once it has folded what it can.
bool IsConstant(Output tensor) { return forms::IsComputedFromConstants(tensor); }

// Whether `constant`, which `second` adds, has the rank of a term of `first` and cannot stand for
// it.
bool IsMisfit(Output constant, Node first, Node second) {
  const Shape shape = constant.shape();
  if (shape.rank() < 1 || !IsConstant(constant)) return false;
  const Output vector = first.input(first.input(0).facts().rank() == 1 ? 0 : 1);
  const bool is_first = layers::IsChannelsFirst(first);
  if (shape.rank() == 1) {
    return vector.facts().rank() == 1 && !IsConstant(vector) &&
           (is_first != layers::IsChannelsFirst(second) || shape[0] != vector.shape()[0]);
  }
  const int rank = first.output().facts().rank();
  return (rank < 0 || rank == shape.rank()) && shape[is_first ? 1 : -1] != vector.shape()[0];
}

// Of two sums in a row with a BiasAdd among them, stock TensorFlow lets a constant of the second
// change places with the term of the first that has its rank. It looks at no sizes and no layout.
bool IsBadlySwappedWithBias(const Edge& edge) {
  const auto& [source, port, reader, slot] = edge;
  const bool are_sums = IsBiasAdd(reader) ? slot == 0 && (IsBiasAdd(source) || IsSum(source))
                                          : IsSum(reader) && IsBiasAdd(source);
  return are_sums && IsMisfit(edge.other_operand(), source, reader);
}

// A run of sums and differences with constants becomes one sum, which may then be such a second.
bool IsBadlySwappedOnceJoined(const Edge& edge) {
  if (!IsBiasAdd(edge.source)) return false;
  bool has_misfit = false;
  Edge at = edge;
  for (int length = 1; length <= kLongestChain; ++length) {
    if (!(IsSum(at.reader) || at.reader.is("Sub")) || !IsConstant(at.other_operand())) break;
    has_misfit |= IsMisfit(at.other_operand(), edge.source, at.reader);
    if (has_misfit && length > 1) return true;
    const Output sum = at.reader.output();
    if (!sum.sole_reader()) break;
    at = {sum, sum.sole_reader(), sum.uses().front().slot};
  }
  return false;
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
  if (edge.port == 0) return false;
  Node node = edge.reader;
  for (int length = 0; node.has(GRAPNEL_TRAIT_ELEMENTWISE) && node.input_count() == 1; ++length) {
    if (length == kLongestChain) return true;
    node = node.output().sole_reader();
  }
  return node != edge.reader && node.is("Max", "Min", "ArgMax", "ArgMin", "MaxPool", "MaxPoolV2",
                                        "MaxPool3D", "MaxPoolWithArgmax", "FractionalMaxPool");
}

// ArgMax(Floor(x)) becomes ArgMax(x), which breaks ties otherwise. Tanh and Exp make ties too.
bool IsIndexOfExtremeOfFunction(const Edge& edge) {
  const End& source = edge.source;
  return edge.slot == 0 && edge.reader.is("ArgMax", "ArgMin") && source.input_count() == 1 &&
         source.has(GRAPNEL_TRAIT_ELEMENTWISE) && !source.has(GRAPNEL_TRAIT_VIEW) &&
         !source.is("Cast");
}

// Whether TensorFlow may come to see `number` in all of the source. It may fold any op, and finds
// every number in an empty constant.
bool MayBeFilledWith(const Edge& edge, double number) {
  const Tensor value = edge.tensor().constant();
  if (!value) return edge.source.input_count() > 0;
  return value.elements() == 0 || FillOf(edge.tensor()) == number;
}

// x / 1, 1 / x and x / Sqrt(y) are rewritten as if the quotient were not truncated.
bool IsMistakenForTrueQuotient(const Edge& edge) {
  return edge.reader.is("TruncateDiv") && IsFloat(edge.reader.output().type()) &&
         MayBeFilledWith(edge, 1);
}

// Pow(x, 2) becomes Square(x), and so on, though the exponent gave the result its shape.
bool IsExponentThatBroadcasts(const Edge& edge) {
  if (edge.slot != 1 || !edge.reader.is("Pow") || !FillOf(edge.tensor())) return false;
  return edge.tensor().facts().rank() != 0 &&
         edge.reader.output().shape() != edge.other_operand().shape();
}

// 0 + b becomes a BroadcastTo of `b`, which lays it along the last axis.
bool IsBiasOfZerosWithChannelsFirst(const Edge& edge) {
  return edge.slot == 0 && IsBiasAdd(edge.reader) && layers::IsChannelsFirst(edge.reader) &&
         FillOf(edge.tensor()) == 0;
}

// Not(x < y) becomes x >= y, which is false for NaN.
bool IsNegatedOrderOfFloats(const Edge& edge) {
  return edge.reader.is("LogicalNot") &&
         edge.source.is("Less", "LessEqual", "Greater", "GreaterEqual") &&
         IsFloat(edge.source.attr("T").type());
}

// 0 - x becomes a Neg.
bool MayBeZeroLessUnsigned(const Edge& edge) {
  if (edge.slot != 0 || !edge.reader.is("Sub")) return false;
  const DType type = edge.tensor().type();
  return (type == DType::kUInt8 || type == DType::kUInt16) && MayBeFilledWith(edge, 0);
}

// It becomes a SquaredDifference, which takes no integers but int32 and int64.
bool IsSquareOfRareDifference(const Edge& edge) {
  if (edge.slot != 0 || !edge.source.is("Sub")) return false;
  const DType type = edge.tensor().type();
  return IsInteger(type) && type != DType::kInt32 && type != DType::kInt64 &&
         (edge.reader.is("Square") ||
          (edge.reader.is("Mul") && edge.other_operand() == edge.tensor()));
}

// x + x becomes 2 * x, and the 2 waits for the first output of the Switch.
bool IsTrueSideAddedToItself(const Edge& edge) {
  return edge.port == 1 && edge.slot == 0 && edge.source.is("Switch") &&
         (IsSum(edge.reader) || edge.reader.is("AddN", "AccumulateNV2")) &&
         std::ranges::all_of(edge.reader.inputs(),
                             [&](Output input) { return input == edge.tensor(); });
}

// Many rules hand the readers of a node something else, though it is fed: Square(x) for x * x, or
// `x` for Neg(Neg(x)). None does once it sees no operand.
bool IsOperandOfFedOp(const Edge& edge) {
  const End& fed = edge.reader;
  return fed.is_pinned() && fed.is_pure() && fed.output_count() == 1 && !fed.is("Identity") &&
         std::ranges::any_of(fed.uses(), [](const Use& use) { return use.reader.is("_Feed"); });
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
    {.reason = "stock TensorFlow would join constants, and swap them with a term of a BiasAdd",
     .is_edge = IsBadlySwappedOnceJoined,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow may abort on two constant factors after a convolution",
     .is_edge = IsConvolutionScaledTwice,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would take the maximum or minimum of another output",
     .is_edge = IsLaterOutputUnderExtreme,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would skip a function before ArgMax or ArgMin, and miss its ties",
     .is_edge = IsIndexOfExtremeOfFunction,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would not truncate a quotient of floats",
     .is_edge = IsMistakenForTrueQuotient,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would drop an exponent that broadcasts its base",
     .is_edge = IsExponentThatBroadcasts,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would broadcast a bias along the wrong axis",
     .is_edge = IsBiasOfZerosWithChannelsFirst,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would turn a negated comparison round, which NaN does not allow",
     .is_edge = IsNegatedOrderOfFloats,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would make a Neg of an unsigned type",
     .is_edge = MayBeZeroLessUnsigned,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would make a SquaredDifference of a type that it lacks",
     .is_edge = IsSquareOfRareDifference,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would move a part of a sum to the other side of a Switch",
     .is_edge = IsTrueSideAddedToItself,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow may replace a node, and ignore the value that is fed for it",
     .is_edge = IsOperandOfFedOp,
     .remedy = Remedy::kFenceSource},
    {.reason = "stock TensorFlow would count the control inputs of a concat as values",
     .is_node = IsConcatWithControlInputs,
     .remedy = Remedy::kFenceControlInputs},
};

}  // namespace

constinit const std::span<const Form> kSimplifiedForms = kSimplified;

}  // namespace grapnel::forms
