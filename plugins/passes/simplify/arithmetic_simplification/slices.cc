// Slicing and padding with zeros are one thing: each shows its input through a window that is moved
// in or out at every edge. Two windows make one, unless the second uncovers what the first cut off.
#include "layout.h"

namespace grapnel::arithmetic {
namespace {

/// How far the window reaches past the input at the start and at the end of each axis, in the order
/// of the argument of Pad. Negative where it cuts.
using Margins = Ints;

bool IsModest(int64_t number) { return number > INT32_MIN / 2 && number < INT32_MAX / 2; }

std::optional<Margins> PadMargins(Node pad) {
  Margins margins;
  const bool is_valid = Match(pad.input(1), &margins) && margins.size() % 2 == 0 &&
                        std::ranges::all_of(margins, [](int64_t m) { return m >= 0; });
  return is_valid ? std::optional(margins) : std::nullopt;
}

/// Of a Slice, or a StridedSlice of ranges with stride 1. Each axis that is cut must have a known
/// size.
std::optional<Margins> SliceMargins(Node slice) {
  Ints begin;
  if (!Match(slice.input(1), &begin)) return std::nullopt;
  if (slice.is("StridedSlice")) {
    if (!Match(slice.input(3), Filled(1))) return std::nullopt;
    for (const std::string_view mask : {"ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
      if (slice.attr(mask).integer() != 0) return std::nullopt;
    }
  }
  const Shape before = slice.input(0).shape();
  const Shape after = slice.output().shape();
  if (!before.has_rank() || before.rank() != after.rank()) return std::nullopt;
  const auto from_start = static_cast<uint64_t>(slice.attr("begin_mask").integer());
  Margins margins(2 * before.dims().size());
  for (size_t axis = 0; axis < before.dims().size(); ++axis) {
    const Dim size = before.dims()[axis];
    const Dim length = after.dims()[axis];
    if (size == length) continue;
    if (!size.known() || length.value_or(0) <= 0 || axis >= begin.size()) return std::nullopt;
    int64_t start = ((from_start >> axis) & 1) != 0 ? 0 : begin[axis];
    if (start < 0) start = std::max<int64_t>(start + size.value(), 0);
    if (start > size.value() - length.value()) return std::nullopt;
    margins[2 * axis] = -start;
    margins[(2 * axis) + 1] = start + length.value() - size.value();
  }
  return margins;
}

std::optional<Margins> MarginsOf(Node node) {
  std::optional<Margins> margins = node.is("Pad") ? PadMargins(node) : SliceMargins(node);
  return margins && std::ranges::all_of(*margins, IsModest) ? margins : std::nullopt;
}

Output Cut(Node node, Output x, const Margins& margins) {
  const Shape shape = node.output().shape();
  Ints begin;
  Ints sizes;
  for (size_t at = 0; at < margins.size(); at += 2) {
    const bool is_whole = margins[at] == 0 && margins[at + 1] == 0;
    const Dim size = shape[static_cast<int64_t>(at / 2)];
    if (!IsModest(size.value_or(0)) || (!size.known() && !is_whole)) return {};
    begin.push_back(-margins[at]);
    sizes.push_back(is_whole ? -1 : size.value());
  }
  const Builder build(node);
  return build.Op("Slice", {x, build.Ints(begin), build.Ints(sizes)});
}

constexpr std::string_view kWindows = "Pad Slice StridedSlice";

Rewrite MergeSlices(Node node) {
  Node inner;
  Output x;
  if (!Match(node.input(0), Op(node.is("Pad") ? "Pad" : kWindows, &x).As(&inner))) return {};
  const std::optional<Margins> first = MarginsOf(inner);
  std::optional<Margins> margins = MarginsOf(node);
  if (!first || !margins || first->size() != margins->size()) return {};
  for (size_t at = 0; at < first->size(); ++at) (*margins)[at] += (*first)[at];
  const bool pads = std::ranges::any_of(*margins, [](int64_t margin) { return margin > 0; });
  const bool cuts = std::ranges::any_of(*margins, [](int64_t margin) { return margin < 0; });
  if (!pads && !cuts) return x;
  if ((pads && cuts) || !node.input(0).sole_reader()) return {};
  if (cuts) return Cut(node, x, *margins);
  const Builder build(node);
  const auto rank = static_cast<int64_t>(margins->size() / 2);
  return build.Op("Pad", {x, build.Const(Tensor::Ints(DType::kInt32, {rank, 2}, *margins))});
}

Rewrite DoubleReversal(Node node) {
  Output x;
  Ints inner;
  Ints outer;
  return Match(node, Op("ReverseV2", Op("ReverseV2", &x, &inner), &outer)) && inner == outer
             ? x
             : Output();
}

constexpr Rule kSliceTable[] = {
    {kWindows, "slices and pads merged", MergeSlices},
    {"ReverseV2", "involutions cancelled", DoubleReversal},
};

}  // namespace

constinit const std::span<const Rule> kSliceRules = kSliceTable;

}  // namespace grapnel::arithmetic
