#include "grapnel/sdk/datasets/functions.hpp"

#include <algorithm>

namespace grapnel::datasets {
namespace {

// TensorFlow's kernels broadcast over five axes at most, and a batch takes one.
constexpr int kMaxBroadcastRank = 4;

enum class Rounding : uint8_t {
  kExact,
  // Floats are approximated, or ties between zeros and NaNs are broken by the instruction used.
  kExactOnIntegers,
};

struct Family {
  std::string_view ops;
  Rounding rounding;
  bool divides = false;
};

constexpr Family kFamilies[] = {
    {" Identity StopGradient Cast Add AddV2 Sub Mul Neg Abs Square Floor Ceil ZerosLike OnesLike "
     "Equal NotEqual Less LessEqual Greater GreaterEqual IsNan IsInf IsFinite SelectV2 LogicalAnd "
     "LogicalOr LogicalNot BitwiseAnd BitwiseOr BitwiseXor Invert LeftShift RightShift ",
     Rounding::kExact},
    {" Div RealDiv ", Rounding::kExact, true},
    {" FloorDiv FloorMod TruncateDiv TruncateMod Mod ", Rounding::kExactOnIntegers, true},
    {" Maximum Minimum Relu Relu6 Sign Round Rint SquaredDifference Sqrt Rsqrt Exp Expm1 Log Log1p "
     "Sin Cos Tan Tanh Sigmoid Erf Softplus ",
     Rounding::kExactOnIntegers},
};

const Family* FamilyOf(Node node) {
  if (node.is_opaque()) return nullptr;
  const std::string word = std::string(" ").append(node.op()).append(" ");
  const auto* found = std::ranges::find_if(kFamilies, [&](const Family& family) {
    return family.ops.find(word) != std::string_view::npos;
  });
  return found != std::end(kFamilies) ? found : nullptr;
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

bool IsExact(Node node, Rounding rounding) {
  if (node.is("Identity", "StopGradient")) return true;
  const auto is_float = [](DType type) { return type == DType::kFloat || type == DType::kDouble; };
  const DType from = node.input(node.input_count() - 1).type();
  const DType to = node.output().type();
  for (const DType type : {from, to}) {
    if (!IsInteger(type) && !is_float(type) && type != DType::kBool) return false;
  }
  // A float that is out of range becomes whatever the instruction makes of it.
  return !is_float(from) || (rounding == Rounding::kExact && !IsInteger(to));
}

std::optional<Shape> ShapeOfResult(Node node, const Callback& callback, Elementwise& proof) {
  if (node.is("_Arg")) return callback.shapes[static_cast<size_t>(node.attr("index").integer())];
  if (node.is("_Retval")) return proof.shapes[node.input(0).node()];
  if (const Tensor value = node.output().constant()) return Shape::FromSizes(value.dims());

  const Family* family = FamilyOf(node);
  if (family == nullptr || node.output().type() == DType::kVariant) {
    return node.is("Identity") ? std::optional(proof.shapes[node.input(0).node()]) : std::nullopt;
  }
  if (family->divides && !IsSafeDivisor(node.input(1), callback)) return std::nullopt;
  if (!proof.inexact && !IsExact(node, family->rounding)) proof.inexact = node;
  std::optional<Shape> shape = Shape();
  for (const Output input : node.inputs()) {
    if (shape) shape = Broadcast(*shape, proof.shapes[input.node()]);
  }
  return shape;
}

}  // namespace

std::optional<Elementwise> ProveElementwise(const Callback& callback) {
  if (!callback.function) return std::nullopt;
  Elementwise proof;
  for (const Node node : callback.function.Nodes()) {
    if (node.is("NoOp")) continue;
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
