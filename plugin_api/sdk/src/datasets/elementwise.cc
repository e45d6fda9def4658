#include "grapnel/sdk/datasets/functions.hpp"

#include <algorithm>

#include "grapnel/sdk/kernels.hpp"

namespace grapnel::datasets {
namespace {

// A batch takes one axis.
constexpr int kMaxBroadcastRank = kernels::kMaxBroadcastRank - 1;

// Being element-wise does not keep an op from failing: a Pow of integers can, or any op of a
// plugin.
bool TakesEveryValue(Node node) {
  return node.is("Identity", "StopGradient", "Cast", "Add", "AddV2", "Sub", "Mul", "Neg", "Abs",
                 "Square", "Floor", "Ceil", "ZerosLike", "OnesLike", "Equal", "NotEqual", "Less",
                 "LessEqual", "Greater", "GreaterEqual", "IsNan", "IsInf", "IsFinite", "SelectV2",
                 "LogicalAnd", "LogicalOr", "LogicalNot", "BitwiseAnd", "BitwiseOr", "BitwiseXor",
                 "Invert", "LeftShift", "RightShift", "Maximum", "Minimum", "Relu", "Relu6", "Sign",
                 "Round", "Rint", "SquaredDifference", "Sqrt", "Rsqrt", "Exp", "Expm1", "Log",
                 "Log1p", "Sin", "Cos", "Tan", "Tanh", "Sigmoid", "Erf", "Softplus");
}

bool Divides(Node node) {
  return node.is("Div", "RealDiv", "FloorDiv", "FloorMod", "TruncateDiv", "TruncateMod", "Mod");
}

// Division of integers fails on 0, and overflows on -1.
bool IsSafeDivisor(Output divisor, const Callback& callback) {
  if (!IsInteger(divisor.type())) return true;
  if (divisor.node().is("_Arg")) {
    const auto index = static_cast<size_t>(divisor.node().attr("index").integer());
    if (index < callback.component_count()) return false;
    divisor = callback.captured[index - callback.component_count()];
  }
  const auto values = divisor.constant().ints();
  return values && std::ranges::none_of(*values, [](int64_t v) { return v == 0 || v == -1; });
}

// Nothing unless the two are sure to broadcast.
std::optional<Shape> Broadcast(const Shape& a, const Shape& b) {
  if (a.rank() == 0 || b.rank() == 0) return a.rank() == 0 ? b : a;
  const int rank = std::max(a.rank(), b.rank());
  if (!a.known() || !b.known()) return std::nullopt;
  if (a == b) return a;
  if (rank > kMaxBroadcastRank) return std::nullopt;
  Shape both = Shape::OfRank(rank);
  for (int back = 1; back <= rank; ++back) {
    const int64_t x = a[-back].value_or(1);
    const int64_t y = b[-back].value_or(1);
    if (x != y && x != 1 && y != 1) return std::nullopt;
    both.dims()[static_cast<size_t>(rank - back)] = x == 1 ? y : x;
  }
  return both;
}

bool GivesSameBitsAnywhere(Node node) {
  // A float that is out of range becomes whatever the instruction makes of it.
  const bool may_overflow =
      node.is("Cast") && IsFloat(node.input(0).type()) && IsInteger(node.output().type());
  return !may_overflow && kernels::IsExact(node);
}

std::optional<Shape> ShapeOfResult(Node node, const Callback& callback, Elementwise& proof) {
  if (node.is("_Arg")) return callback.shapes[static_cast<size_t>(node.attr("index").integer())];
  if (node.is("_Retval")) return proof.ShapeOf(node.input(0));
  if (const Tensor value = node.output().constant()) return Shape::FromSizes(value.dims());

  const bool is_total =
      Divides(node) ? IsSafeDivisor(node.input(1), callback) : TakesEveryValue(node);
  if (!is_total || (node.output().type() == DType::kVariant && !node.is("Identity")))
    return std::nullopt;
  if (!proof.inexact && !GivesSameBitsAnywhere(node)) proof.inexact = node;
  std::optional<Shape> shape = Shape();
  for (const Output input : node.inputs()) {
    if (shape) shape = Broadcast(*shape, proof.ShapeOf(input));
  }
  return shape && Model().OpTakesRank(node.op(), shape->rank() + 1) ? shape : std::nullopt;
}

}  // namespace

Shape Elementwise::ShapeOf(Output value) {
  const Node node = value.node();
  if (!node.is("ParseExampleV2", "ParseSingleExample")) return shapes[node];
  return node.attr("dense_shapes").shapes()[static_cast<size_t>(value.port())];
}

std::optional<Elementwise> ProveElementwise(const Callback& callback, List<Node> parsers) {
  if (!callback.function) return std::nullopt;
  Elementwise proof;
  NodeMap<bool> is_parser;
  for (const Node parser : parsers) is_parser[parser] = true;
  for (const Node node : callback.function.Nodes()) {
    if (node.is("NoOp") || is_parser[node]) continue;
    std::optional<Shape> shape = ShapeOfResult(node, callback, proof);
    if (!shape) return std::nullopt;
    proof.shapes[node] = *std::move(shape);
  }
  return proof;
}

bool IsTotalPredicate(const Callback& predicate) {
  std::optional<Elementwise> proof = ProveElementwise(predicate);
  return proof && proof->shapes[predicate.function.results()[0]].rank() == 0;
}

}  // namespace grapnel::datasets
