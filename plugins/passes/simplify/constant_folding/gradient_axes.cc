#include "gradient_axes.h"

#include <algorithm>

namespace grapnel::folding {
namespace {

// Whether the readers of `axes` give the same with and without `axis`, if `size` turns out to be 1.
bool IsIndifferent(Output axes, size_t axis, Dim size) {
  return !axes.is_kept() && std::ranges::all_of(axes.uses(), [&](const Use& use) {
    const Node sum = use.reader;
    if (!sum.is("Sum") || use.slot != 1 || sum.input(0).shape()[axis] != size) return false;
    if (sum.attr("keep_dims").boolean()) return true;
    const Node reader = sum.output().sole_reader();
    return reader.is("Reshape") && reader.input(0) == sum.output();
  });
}

std::optional<std::vector<int64_t>> ReducedAxes(Output axes, const std::vector<Dim>& shape) {
  std::vector<int64_t> reduced;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) reduced.push_back(axis);
    if (!shape[axis].known() && !IsIndifferent(axes, axis, shape[axis])) return std::nullopt;
  }
  return reduced;
}

}  // namespace

bool FoldGradientAxes(Node node, Context context) {
  std::optional<std::vector<Dim>> x = node.input(0).facts().values();
  std::optional<std::vector<Dim>> y = node.input(1).facts().values();
  if (!x || !y || node.input(0).facts().rank() != 1 || node.input(1).facts().rank() != 1) {
    return false;
  }
  // Equal shapes give two empty lists, whatever ones they have, so it must be known which case
  // holds.
  const bool equal = x == y;
  bool may_be_equal = x->size() == y->size();
  const size_t rank = std::max(x->size(), y->size());
  x->insert(x->begin(), rank - x->size(), 1);
  y->insert(y->begin(), rank - y->size(), 1);
  for (size_t axis = 0; axis < rank; ++axis) {
    const Dim a = (*x)[axis];
    const Dim b = (*y)[axis];
    if ((a != b && a != 1 && b != 1) || a.value_or(0) < 0 || b.value_or(0) < 0) return false;
    may_be_equal &= a == b || !a.known() || !b.known();
  }
  if (!equal && may_be_equal) return false;

  const std::vector<int64_t> none;
  const auto first = equal ? none : ReducedAxes(node.output(0), *x);
  const auto second = equal ? none : ReducedAxes(node.output(1), *y);
  if (!first || !second) return false;
  const auto constant = [&](const std::vector<int64_t>& axes) {
    return Builder(node).Const(Tensor::Ints(node.output().type(), {std::ssize(axes)}, axes));
  };
  if (!node.graph().ReplaceOutputs(node, {constant(*first), constant(*second)})) return false;
  context.Count("gradient axes folded");
  return true;
}

}  // namespace grapnel::folding
