#include "layout.h"

#include "grapnel/sdk/kernels.hpp"

namespace grapnel::arithmetic {
namespace {

constexpr size_t kMaxRegionSize = 16;

// Not those that choose between two zeros, since that may depend on where an element stands.
bool IsPointwise(Node node) {
  return node.has(GRAPNEL_TRAIT_ELEMENTWISE) && node.output_count() == 1 && IsTransparent(node) &&
         !node.is("ClipByValue", "Maximum", "Minimum");
}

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

std::optional<PointwiseRegion> PointwiseRegion::EndingIn(Output last) {
  PointwiseRegion region;
  const bool is_found = last.sole_reader() && region.Add(last, 0) && region.source_ &&
                        !region.nodes_.empty() && region.IsClosed();
  return is_found ? std::optional(std::move(region)) : std::nullopt;
}

bool PointwiseRegion::Add(Output value, size_t depth) {
  if (value.facts().rank() == 0 || std::ranges::count(nodes_, value.node()) > 0) return true;
  if (!IsPointwise(value.node())) {
    if (!source_) source_ = value;
    return source_ == value;
  }
  if (depth + nodes_.size() >= kMaxRegionSize) return false;
  for (const Output input : value.node().inputs()) {
    if (!Add(input, depth + 1)) return false;
  }
  nodes_.push_back(value.node());
  return true;
}

bool PointwiseRegion::IsClosed() const {
  const auto is_inside = [&](Use use) { return std::ranges::count(nodes_, use.reader) > 0; };
  return std::all_of(nodes_.begin(), nodes_.end() - 1, [&](Node node) {
    return !node.is_kept() && node.use_count() <= 2 * nodes_.size() &&
           std::ranges::all_of(node.uses(), is_inside);
  });
}

bool PointwiseRegion::IsExact() const { return std::ranges::all_of(nodes_, kernels::IsExact); }

Output PointwiseRegion::ApplyTo(Output value) const {
  std::vector<Node> copies;
  for (const Node node : nodes_) {
    std::vector<Output> inputs = node.inputs();
    for (Output& input : inputs) {
      const auto at = static_cast<size_t>(std::ranges::find(nodes_, input.node()) - nodes_.begin());
      if (input == source_) {
        input = value;
      } else if (at < copies.size()) {
        input = copies[at];
      }
    }
    copies.push_back(Builder(node).Copy(node, inputs));
  }
  return copies.back();
}

}  // namespace grapnel::arithmetic
