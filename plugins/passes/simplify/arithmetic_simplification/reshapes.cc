// Chains of ops that keep the elements in their order. Only the last shape matters.
#include "layout.h"

namespace grapnel::arithmetic {
namespace {

constexpr std::string_view kReductions = "All Any Max Mean Min Prod Sum";
/// The ops for which `ReshapedFrom` may answer.
constexpr std::string_view kReshapes =
    "BroadcastTo ConjugateTranspose ExpandDims Pack Reshape Squeeze StridedSlice Transpose Unpack";

/// Whether a Reshape gives the same from any input with as many elements as `x`. If its target
/// holds both 0 and -1, TensorFlow works the open size out from the input's sizes other than 0.
bool IgnoresInputShape(Node reshape, Output x) {
  const Facts target = reshape.input(1).facts();
  if (x.shape().elements().value_or(0) > 0 || target.shape().elements() == 1) return true;
  const std::optional<std::vector<Dim>> sizes = target.values();
  if (!sizes) return false;
  const auto may_be_zero = [](Dim size) { return size.value_or(0) == 0; };
  const auto may_be_open = [](Dim size) { return !size.is_symbol() && size.value_or(-1) < 0; };
  return std::ranges::none_of(*sizes, may_be_zero) || std::ranges::none_of(*sizes, may_be_open);
}

/// The sizes of `node` as the target of a Reshape: no more than one is open, and none is 0.
std::optional<Ints> ConstantTarget(Node node) {
  const Shape shape = node.output().shape();
  Ints sizes = shape.sizes();
  const auto is_unfit = [](int64_t size) { return size == 0 || size > INT32_MAX; };
  const bool fits = shape.has_rank() && std::ranges::count(sizes, -1) <= 1 &&
                    std::ranges::none_of(sizes, is_unfit);
  return fits ? std::optional(std::move(sizes)) : std::nullopt;
}

/// Reshape(Squeeze(x), s)  ->  Reshape(x, s), or x if that is its shape.
Rewrite MergeReshapes(Node node) {
  const Output middle = ReshapedFrom(node);
  const Output x = middle ? ReshapedFrom(middle) : Output();
  if (!x) return {};
  if (x.shape() == node.output().shape()) return x;
  const Builder build(node);
  if (node.is("Reshape") && IgnoresInputShape(node, x)) return build.Copy(node, {x, node.input(1)});
  const std::optional<Ints> target = middle.sole_reader() ? ConstantTarget(node) : std::nullopt;
  return target ? build.Op("Reshape", {x, build.Ints(*target)}) : Node();
}

/// Reshape(Relu(Reshape(x, s)), shape of x)  ->  Relu(x)
Rewrite CancelReshapesAround(Node node) {
  if (!ReshapedFrom(node)) return {};
  const std::optional<PointwiseRegion> region = PointwiseRegion::EndingIn(node.input(0));
  const Output x = region ? ReshapedFrom(region->source()) : Output();
  return region && x && x.shape() == node.output().shape() ? region->ApplyTo(x) : Output();
}

/// Reshape(Mean(x, [1, 2]), [n, 1, 1, c])  ->  Mean(x, [1, 2], keep_dims), and the other way round.
Rewrite AfterReduction(Node node) {
  Node reduction;
  Output x;
  Ints axes;
  if (!Match(node, Op(kReshapes, Op(kReductions, &x, &axes).Sole().As(&reduction)))) return {};
  Shape shape = x.shape();
  std::vector<bool> is_reduced(shape.dims().size());
  for (const int64_t axis : axes) {
    const std::optional<size_t> index = AxisOf(axis, shape.rank());
    if (!index) return {};
    is_reduced[*index] = true;
  }
  const bool keeps = !reduction.attr("keep_dims").boolean();
  for (size_t axis = is_reduced.size(); axis-- > 0;) {
    if (!is_reduced[axis]) continue;
    shape.dims()[axis] = 1;
    if (!keeps) shape.dims().erase(shape.dims().begin() + static_cast<ptrdiff_t>(axis));
  }
  if (shape != node.output().shape() || !ReshapedFrom(node)) return {};
  return Builder(node).Copy(reduction, reduction.inputs(), {{"keep_dims", Attr::Bool(keeps)}});
}

constexpr Rule kReshapeTable[] = {
    {kReshapes, "reshapes merged", MergeReshapes},
    {kReshapes, "reshapes around element-wise ops removed", CancelReshapesAround},
    {kReshapes, "reshapes merged into reductions", AfterReduction},
};

}  // namespace

constinit const std::span<const Rule> kReshapeRules = kReshapeTable;

}  // namespace grapnel::arithmetic
