#include "lanes.h"

#include <algorithm>
#include <numeric>

#include <grapnel/sdk/kernels.hpp>

namespace grapnel::horizontal {
namespace {

// Index arithmetic is shallow. This also bounds the recursion.
constexpr int kMaxDepth = 8;

// One position of the last axis of `whole`.
struct Column {
  Output whole;
  int64_t index;
};

std::optional<int64_t> SlicedColumn(Node slice, int rank, int64_t width) {
  const auto begin = slice.input(1).facts().ints();
  const auto strides = slice.input(3).facts().ints();
  if (!begin || !strides || begin->empty() || begin->size() > 32) return std::nullopt;
  if (std::ranges::count(*strides, 1) != std::ssize(*begin)) return std::nullopt;
  const size_t last = begin->size() - 1;
  const int64_t ellipsis = slice.attr("ellipsis_mask").integer();
  const bool reaches_last_axis =
      ellipsis == 0 ? std::cmp_equal(begin->size(), rank) : ellipsis == 1 && last == 1;
  const int64_t own_bit = int64_t{1} << last;
  const int64_t begin_mask = slice.attr("begin_mask").integer();
  const int64_t whole_axes = ellipsis | (begin_mask & slice.attr("end_mask").integer());
  if (!reaches_last_axis || (whole_axes & (own_bit - 1)) != own_bit - 1 ||
      (slice.attr("shrink_axis_mask").integer() & ~own_bit) != 0 ||
      slice.attr("new_axis_mask").integer() != 0) {
    return std::nullopt;
  }
  const bool shrinks = slice.attr("shrink_axis_mask").integer() != 0;
  if (shrinks ? (begin_mask & own_bit) != 0 : slice.output().shape()[-1] != 1) return std::nullopt;
  const int64_t start = (begin_mask & own_bit) != 0 ? 0 : begin->back();
  if (start < -width || start >= width) return std::nullopt;
  return start < 0 ? start + width : start;
}

std::optional<Column> AsColumn(Output lane) {
  const Node node = lane.node();
  if (!node.is("StridedSlice", "Unpack", "Split") || !MayJoinLanes(node)) return std::nullopt;
  const Output whole = node.input(node.is("Split") ? 1 : 0);
  const Shape shape = whole.shape();
  if (!shape[-1].known()) return std::nullopt;
  if (node.is("StridedSlice")) {
    const auto index = SlicedColumn(node, shape.rank(), shape[-1].value());
    return index ? std::optional(Column{whole, *index}) : std::nullopt;
  }
  const Dim axis = node.is("Split") ? node.input(0).facts().scalar() : node.attr("axis").integer();
  const bool is_last = axis == -1 || axis == shape.rank() - 1;
  if (!is_last || shape[-1] != static_cast<int64_t>(node.output_count())) return std::nullopt;
  return Column{whole, static_cast<int64_t>(lane.port())};
}

bool IsScalarConstant(Output value) { return value.constant() && value.constant().rank() == 0; }

// Whether it gives the same bits however its elements are batched.
bool MayStack(Node node) {
  // The bounds of a ClipByValue are scalars or have its whole shape.
  return node.has(GRAPNEL_TRAIT_ELEMENTWISE) && node.is_pure() && node.output_count() == 1 &&
         kernels::IsExact(node) && !node.is("ClipByValue");
}

// A vector that broadcasts along the lanes, or one scalar if all are the same node and the op has
// shown that it broadcasts.
Output StackScalars(Builder build, const std::vector<Output>& lanes, bool broadcasts) {
  if (broadcasts && std::ranges::count(lanes, lanes[0]) == std::ssize(lanes)) return lanes[0];
  std::vector<Tensor> values(lanes.size());
  std::ranges::transform(lanes, values.begin(), &Output::constant);
  const Tensor vector = Evaluate("Pack", values);
  return vector ? build.Const(vector) : Node();
}

bool AreAlike(Node a, Node b) {
  if (a.op() != b.op() || a.device() != b.device() || !MayJoinLanes(b)) return false;
  return std::ranges::all_of(a.attrs(), [&](const NamedAttr& attr) {
    return attr.name.starts_with('_') || attr.value == b.attr(attr.name);
  });
}

}  // namespace

Output LaneStacker::Stack(const std::vector<Output>& lanes, int depth) {
  if (const auto found = stacked_.find(lanes); found != stacked_.end()) return found->second;
  Output value = FromColumns(lanes);
  if (!value && depth < kMaxDepth) value = FromElementwise(lanes, depth);
  if (!value) {
    value = build_.Op("Pack", lanes, {{"axis", Attr::Int(lanes[0].facts().rank())}});
    --ops_saved_;
  }
  return stacked_[lanes] = value;
}

Output LaneStacker::FromColumns(const std::vector<Output>& lanes) {
  Output whole;
  std::vector<int64_t> indices;
  for (const Output lane : lanes) {
    const std::optional<Column> column = AsColumn(lane);
    if (!column || (whole && column->whole != whole)) return {};
    whole = column->whole;
    indices.push_back(column->index);
  }
  const Shape shape = whole.shape();
  const Node last_axis = build_.Const(Tensor::Scalar<int32_t>(shape.rank() - 1));
  std::vector<int64_t> in_order(indices.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  if (indices != in_order || shape[-1] != std::ssize(indices)) {
    whole = build_.Op("GatherV2", {whole, build_.Ints(indices), last_axis});
    --ops_saved_;
  }
  if (lanes[0].facts().rank() == shape.rank()) {
    whole = build_.Op("ExpandDims", {whole, last_axis});
    --ops_saved_;
  }
  if (lanes[0].node().is("StridedSlice")) ops_saved_ += std::ssize(lanes);
  return whole;
}

Output LaneStacker::FromElementwise(const std::vector<Output>& lanes, int depth) {
  const Node first = lanes[0].node();
  if (!MayStack(first)) return {};
  if (!std::ranges::all_of(lanes, [&](Output lane) { return AreAlike(first, lane.node()); }))
    return {};

  // An operand is a constant scalar in every lane, or has the shape of its lane.
  std::vector<std::vector<Output>> operands(first.input_count());
  std::vector<Output> inputs(operands.size());
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    for (const Output lane : lanes) operands[slot].push_back(lane.node().input(slot));
    if (std::ranges::all_of(operands[slot], IsScalarConstant)) {
      inputs[slot] = StackScalars(build_, operands[slot], lanes[0].facts().rank() > 0);
      if (inputs[slot]) continue;
    }
    for (size_t i = 0; i < lanes.size(); ++i) {
      if (operands[slot][i].shape() != lanes[i].shape()) return {};
    }
  }
  if (std::ranges::count(inputs, Output()) == 0) return {};
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!inputs[slot]) inputs[slot] = Stack(operands[slot], depth + 1);
  }
  ops_saved_ += std::ssize(lanes) - 1;
  return build_.Copy(first, inputs);
}

}  // namespace grapnel::horizontal
