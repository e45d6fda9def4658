#include "arithmetic_simplification/layout.h"

namespace grapnel::arithmetic {
namespace {

constexpr size_t kMaxLinks = 8;

constexpr std::string_view kUnaryOps =
    "Abs Cast Ceil Cos Elu Erf Erfc Exp Floor LeakyRelu Log LogicalNot Neg Reciprocal Relu Relu6 "
    "Round Rsqrt Selu Sigmoid Sign Sin Softplus Softsign Sqrt Square Tanh";
// Not Maximum and Minimum, whose choice between two zeros depends on where an element stands.
constexpr std::string_view kBinaryOps = "Add AddV2 Div Mul RealDiv Sub";

bool MovesOnlyUnitAxes(Node transpose) {
  const std::optional<Ints> permutation = PermutationOf(transpose);
  if (!permutation || Conjugates(transpose)) return false;
  const Shape shape = transpose.input(0).shape();
  int64_t last = -1;
  for (const int64_t axis : *permutation) {
    if (shape[axis] == 1) continue;
    if (axis < last) return false;
    last = axis;
  }
  return true;
}

/// Whether the result has the sizes of the input, those of 1 aside.
bool KeepsEverySize(Node node) {
  Shape before = node.input(0).shape();
  Shape after = node.output().shape();
  std::erase(before.dims(), Dim(1));
  std::erase(after.dims(), Dim(1));
  return before == after;
}

bool KeepsOrder(Node node) {
  if (node.is("Reshape", "Squeeze", "ExpandDims")) return true;
  if (node.is("Transpose", "ConjugateTranspose")) return MovesOnlyUnitAxes(node);
  if (node.is("Pack")) return node.input_count() == 1;
  if (node.is("Unpack")) return node.output_count() == 1;
  // Over axes of size 1, a reduction's kernel hands its input on, -0.0 and NaN included.
  if (node.is("All", "Any", "Max", "Mean", "Min", "Prod", "Sum", "BroadcastTo")) {
    return KeepsEverySize(node);
  }
  Ints strides;
  return node.is("StridedSlice") && Match(node.input(3), &strides) &&
         std::ranges::all_of(strides, [](int64_t stride) { return stride == 1; }) &&
         KeepsEverySize(node);
}

/// The input that an op maps element by element, while any other is a scalar.
std::optional<size_t> MappedSlot(Output value) {
  if (Match(value, Op(kUnaryOps).Sole())) return 0;
  if (!Match(value, Op(kBinaryOps).Sole())) return std::nullopt;
  for (const size_t slot : {size_t{0}, size_t{1}}) {
    if (value.node().input(1 - slot).facts().rank() == 0) return slot;
  }
  return std::nullopt;
}

}  // namespace

std::optional<size_t> AxisOf(Dim axis, int rank) {
  if (!axis.known() || axis.value() < -rank || axis.value() >= rank) return std::nullopt;
  return static_cast<size_t>(axis.value() < 0 ? axis.value() + rank : axis.value());
}

std::optional<Ints> PermutationOf(Node transpose) {
  Ints axes;
  if (!Match(transpose.input(1), &axes)) return std::nullopt;
  std::vector<bool> is_seen(axes.size());
  for (const int64_t axis : axes) {
    const auto index = static_cast<size_t>(axis);
    if (index >= axes.size() || is_seen[index]) return std::nullopt;
    is_seen[index] = true;
  }
  return axes;
}

bool Conjugates(Node node) {
  return node.is("ConjugateTranspose") && IsComplex(node.output().type());
}

Output ReshapedFrom(Output value) {
  const Node node = value.node();
  return KeepsOrder(node) && IsTransparent(node) ? node.input(0) : Output();
}

PointwiseChain::PointwiseChain(Output last) : source_(last) {
  while (links_.size() < kMaxLinks) {
    const std::optional<size_t> slot = MappedSlot(source_);
    if (!slot) break;
    links_.push_back({source_.node(), *slot});
    source_ = source_.node().input(*slot);
  }
}

Output PointwiseChain::ApplyTo(Output value) const {
  for (auto link = links_.rbegin(); link != links_.rend(); ++link) {
    std::vector<Output> inputs = link->node.inputs();
    inputs[link->slot] = value;
    value = Builder(link->node).Copy(link->node, inputs, {{"_output_shapes", {}}});
  }
  return value;
}

}  // namespace grapnel::arithmetic
