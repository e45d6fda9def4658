// Negations that cancel or that a neighbour absorbs. IEEE 754 defines a - b as a + (-b), and rounds
// a product or quotient whatever its sign, so these hold bit for bit; integers wrap alike on both
// sides. -(a - b) is not b - a, which differs where a equals b. Complex products are left alone.
#include "families.h"

namespace grapnel::arithmetic {
namespace {

constexpr std::string_view kAdds = "Add AddV2";

/// The types for which every op that these rules emit has a kernel.
bool IsSignedReal(Node node) {
  const DType type = node.output().type();
  return IsFloat(type) || type == DType::kInt32 || type == DType::kInt64;
}

/// Integer division overflows at the lowest value, where negation does not.
bool IsOdd(Node node) {
  return node.is("Mul") ? IsSignedReal(node) : IsFloat(node.output().type());
}

Rewrite Involution(Node node) {
  Output x;
  return Match(node.input(0), Op(node.op(), &x)) ? x : Output();
}

/// a + (-b)  ->  a - b
Rewrite AddOfNegation(Node node) {
  Output a;
  Output b;
  if (!Match(node, EitherOrder(kAdds, &a, Op("Neg", &b))) || !IsSignedReal(node)) return {};
  return Builder(node).Op("Sub", {a, b});
}

/// a - (-b)  ->  a + b. Every TensorFlow has Add; only later ones have AddV2.
Rewrite SubOfNegation(Node node) {
  Output b;
  if (!Match(node.input(1), Op("Neg", &b)) || !IsSignedReal(node)) return {};
  constexpr int kFirstProducerWithAddV2 = 27;
  return Builder(node).Op(Model().producer() >= kFirstProducerWithAddV2 ? "AddV2" : "Add",
                          {node.input(0), b});
}

/// a + (-b) * c  ->  a - b * c
Rewrite AddOfNegatedProduct(Node node) {
  Output a;
  Output b;
  Output c;
  Node product;
  const auto term = EitherOrder("Mul", Op("Neg", &b).Sole(), &c).Sole().As(&product);
  if (!Match(node, EitherOrder(kAdds, &a, term)) || !IsSignedReal(node)) return {};
  return Builder(node).Op("Sub", {a, Builder(product).Copy(product, {b, c})});
}

/// (-a) * (-b)  ->  a * b
Rewrite TwoNegations(Node node) {
  Output a;
  Output b;
  if (!Match(node, Op(node.op(), Op("Neg", &a), Op("Neg", &b))) || !IsOdd(node)) return {};
  return Builder(node).Copy(node, {a, b});
}

/// (-a) * 2  ->  a * -2
Rewrite NegationIntoConstant(Node node) {
  Output a;
  Tensor factor;
  if (!Match(node, EitherOrder(node.op(), Op("Neg", &a).Sole(), &factor))) return {};
  const Tensor negated =
      factor.elements() == 1 && IsOdd(node) ? Evaluate("Neg", {factor}) : Tensor();
  if (!negated) return {};
  const Builder build(node);
  const Output constant = build.Const(negated);
  return node.input(0).constant() ? build.Copy(node, {constant, a})
                                  : build.Copy(node, {a, constant});
}

/// Square(-x)  ->  Square(x)
Rewrite EvenFunction(Node node) {
  Output x;
  if (!Match(node.input(0), Op("Abs Neg", &x)) || !IsSignedReal(node)) return {};
  // At 0 the second derivative of Square(Abs(x)) is 0, and that of Square(x) is 2.
  if (node.is("Square") && node.input(0).node().is("Abs") && Model().is_trainable()) return {};
  return Builder(node).Copy(node, {x});
}

constexpr Rule kSignTable[] = {
    {"Conj Invert LogicalNot Neg", "involutions cancelled", Involution},
    {kAdds, "negations merged into sums", AddOfNegation},
    {"Sub", "negations merged into sums", SubOfNegation},
    {kAdds, "negated products subtracted", AddOfNegatedProduct},
    {"Div Mul RealDiv", "negations cancelled in products", TwoNegations},
    {"Div Mul RealDiv", "negations merged into constants", NegationIntoConstant},
    {"Abs Square", "signs dropped under even functions", EvenFunction},
};

}  // namespace

constinit const std::span<const Rule> kSignRules = kSignTable;

}  // namespace grapnel::arithmetic
