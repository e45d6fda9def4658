// Operands that leave the other as it is, provided that they do not widen its shape.
//
// The neutral element of float addition is -0.0, since -0.0 + 0.0 is 0.0. Complex numbers have none
// for multiplication: (inf + 0i)(1 + 0i) has a NaN in it. `Filled` matches no complex constant.
#include "families.h"
#include "grapnel/sdk/forms.hpp"
#include "grapnel/sdk/kernels.hpp"

namespace grapnel::arithmetic {
namespace {

/// Some of TFLite's kernels broadcast over one axis fewer than TensorFlow's.
constexpr int kMaxBroadcastRank = kernels::kMaxBroadcastRank - 1;

/// `x`, if `other` does not widen it when the two are broadcast.
Output UnlessWidened(Output x, Output other) {
  const Shape sizes = other.shape();
  if (sizes.rank() == 0) return x;
  const Shape shape = x.shape();
  if (!sizes.has_rank() || sizes.rank() > shape.rank()) return {};
  for (int axis = -sizes.rank(); axis < 0; ++axis) {
    if (sizes[axis] != 1 && sizes[axis] != shape[axis]) return {};
  }
  return x;
}

Output WithoutRight(Node node, double neutral) {
  return Match(node.input(1), Filled(neutral)) ? UnlessWidened(node.input(0), node.input(1))
                                               : Output();
}

Output WithoutEither(Node node, double neutral) {
  if (const Output x = WithoutRight(node, neutral)) return x;
  return Match(node.input(0), Filled(neutral)) ? UnlessWidened(node.input(1), node.input(0))
                                               : Output();
}

Rewrite TimesOne(Node node) { return WithoutEither(node, 1); }
Rewrite OverOne(Node node) { return WithoutRight(node, 1); }
Rewrite PlusZero(Node node) { return WithoutEither(node, -0.0); }
Rewrite MinusZero(Node node) { return WithoutRight(node, 0.0); }

/// Of floats, the rounding divisions round and Pow approximates.
Rewrite IntegerOverOne(Node node) {
  return IsInteger(node.output().type()) ? OverOne(node) : Rewrite();
}

Rewrite ZeroBias(Node node) {
  return Match(node.input(1), Filled(-0.0)) ? node.input(0) : Output();
}

/// Whether the elements of `value` are those of a convolution or matrix product.
bool IsSumOfProducts(Output value) {
  constexpr int kMaxMoves = 4;
  for (int moves = 0; moves < kMaxMoves; ++moves) {
    const Node node = value.node();
    if (!node.is("ExpandDims", "Reshape", "Split", "SplitV", "Squeeze", "Transpose")) break;
    value = node.input(node.is("Split") ? 1 : 0);
  }
  return Match(
      value,
      Op("BatchMatMul BatchMatMulV2 BatchMatMulV3 Conv2D Conv3D DepthwiseConv2dNative MatMul"));
}

/// The sign of a zero is open in such a sum, so a bias of 0.0 adds nothing to it. A BiasAdd stays,
/// since TensorFlow fuses an activation into the product only by way of one.
Rewrite ZeroAfterProduct(Node node) {
  const Output x = WithoutEither(node, 0.0);
  return x && IsSumOfProducts(x) && !forms::MustKeepBits(node) ? x : Output();
}

/// What BroadcastTo, or a Tile of axes of size 1, repeats to make `value`.
Output Repeated(Output value) {
  Output x;
  Ints multiples;
  if (Match(value, Op("BroadcastTo", &x))) return x;
  if (!Match(value, Op("Tile", &x, &multiples))) return {};
  const Shape shape = x.shape();
  for (size_t axis = 0; axis < multiples.size(); ++axis) {
    if (multiples[axis] != 1 && shape[static_cast<int64_t>(axis)] != 1) return {};
  }
  return x;
}

/// BroadcastTo(a, s) + b  ->  a + b, where b is at least as wide as s.
Rewrite ExplicitBroadcast(Node node) {
  for (const size_t slot : {size_t{0}, size_t{1}}) {
    const Output narrow = Repeated(node.input(slot));
    const Output other = node.input(1 - slot);
    if (!narrow || !UnlessWidened(other, node.input(slot))) continue;
    const int rank = other.facts().rank();
    if (rank < 0 || rank > kMaxBroadcastRank) continue;
    return Builder(node).Copy(node, {slot == 0 ? narrow : other, slot == 0 ? other : narrow});
  }
  return {};
}

constexpr Rule kNeutralTable[] = {
    {"LogicalAnd Mul", "neutral operands removed", TimesOne},
    {"Div RealDiv", "neutral operands removed", OverOne},
    {"FloorDiv Pow TruncateDiv", "neutral operands removed", IntegerOverOne},
    {"Add AddV2 BitwiseOr BitwiseXor LogicalOr", "neutral operands removed", PlusZero},
    {"LeftShift RightShift Sub", "neutral operands removed", MinusZero},
    {"BiasAdd BiasAddV1", "neutral operands removed", ZeroBias},
    {"Add AddV2", "zero biases removed", ZeroAfterProduct},
    {"Add AddV2 Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr Mul SquaredDifference Sub",
     "broadcasts made implicit", ExplicitBroadcast},
};

}  // namespace

constinit const std::span<const Rule> kNeutralRules = kNeutralTable;

}  // namespace grapnel::arithmetic
