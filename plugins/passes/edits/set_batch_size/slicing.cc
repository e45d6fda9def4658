// Slices, gathers, joins and splits.

#include <algorithm>
#include <bit>

#include "site.h"

namespace grapnel::batching {
namespace {

constexpr std::string_view kPicksRows = "it may take only some of the rows";

// The bounds of the other axes must be the same at any batch size.
bool GrowsOnlyAt(const Dependence& sizes, int64_t index) {
  return !sizes.varies() || sizes.sole_growing() == index;
}

Dim BoundOf(const Site& site, size_t slot, int64_t index) {
  const auto values = site.node.input(slot).facts().values();
  return values && index < std::ssize(*values) ? (*values)[index] : Dim();
}

bool Slice(Site& site) {
  if (!site.TakesRowsAt(0, {2})) return false;
  const int64_t rows = site.inputs[0].axis;
  const Dim size = BoundOf(site, 2, rows);
  if (BoundOf(site, 1, rows) != 0 || (size != -1 && size != site.extent(0)) ||
      !GrowsOnlyAt(site.inputs[2], rows)) {
    return site.Refuse(kPicksRows);
  }
  const bool is_baked = size != -1 && !site.inputs[2].varies();
  return (!is_baked || site.SetSizes(2, {{rows, -1}})) && site.GivesRows(0, rows);
}

// Entry `index` of the slice must take all of the rows, in order.
bool TakeWholeAxis(Site& site, int64_t index) {
  const auto is_set = [&](std::string_view mask) {
    return (site.node.attr(mask).integer() >> index & 1) != 0;
  };
  if (is_set("shrink_axis_mask") || BoundOf(site, 3, index) != 1 ||
      (!is_set("begin_mask") && BoundOf(site, 1, index) != 0) ||
      !GrowsOnlyAt(site.inputs[2], index)) {
    return site.Refuse(kPicksRows);
  }
  if (is_set("end_mask")) return true;
  const Dim end = BoundOf(site, 2, index);
  const Dim extent = site.extent(0);
  if (end != extent && (!extent.known() || end.value_or(-1) < extent.value()))
    return site.Refuse(kPicksRows);
  site.SetAttr("end_mask", Attr::Int(site.node.attr("end_mask").integer() | int64_t{1} << index));
  return true;
}

bool StridedSlice(Site& site) {
  if (!site.TakesRowsAt(0, {2})) return false;
  const int64_t entries = site.shape(1)[0].value_or(-1);
  const int64_t rank = site.shape(0).rank();
  if (entries < 0 || entries > 31 || rank < 0) return site.Refuse(kUnknownAxes);
  const auto mask = [&](std::string_view name) {
    return static_cast<uint32_t>(site.node.attr(name).integer()) & ((1U << entries) - 1);
  };
  const uint32_t ellipsis = mask("ellipsis_mask");
  const uint32_t new_axes = mask("new_axis_mask") & ~ellipsis;
  const int64_t rows = site.inputs[0].axis;
  // How many axes of the input and of the result the entries so far stand for.
  int64_t taken = 0;
  int64_t given = 0;
  for (int64_t index = 0; index < entries; ++index) {
    if ((ellipsis >> index & 1) != 0) {
      const int64_t skipped = rank - (entries - 1 - std::popcount(new_axes));
      if (rows < taken + skipped) break;
      taken += skipped;
      given += skipped;
    } else if ((new_axes >> index & 1) != 0) {
      ++given;
    } else if (taken == rows) {
      return TakeWholeAxis(site, index) && site.GivesRows(0, given);
    } else {
      ++taken;
      given += (mask("shrink_axis_mask") >> index & 1) == 0;
    }
  }
  return site.inputs[2].varies() ? site.Refuse(kPicksRows)
                                 : site.GivesRows(0, given + rows - taken);
}

bool Gather(Site& site) {
  const Dependence& table = site.inputs[0];
  const int64_t index_rank = site.shape(1).rank();
  int64_t shared = site.node.attr("batch_dims").integer();
  if (shared < 0) shared += index_rank;
  const auto axis = site.inputs.size() > 2 ? site.axis(2, site.shape(0).rank()) : shared;
  if (!axis || index_rank < 0) return site.Refuse(kUnknownAxes);
  const size_t leader = table.kind == Dependence::kRows ? 0 : 1;
  const int64_t rows = site.inputs[leader].axis;
  if (rows < shared && !site.node.is("ResourceGather"))
    return site.Matches(leader, 1 - leader, rows, false) && site.GivesRows(leader, rows);
  if (!site.TakesRowsAt(leader)) return false;
  if (rows < shared || (leader == 0 && rows == *axis)) return site.Refuse(kPicksRows);
  if (leader == 1) return site.GivesRows(1, *axis + rows - shared);
  return site.GivesRows(0, rows < *axis ? rows : rows + index_rank - shared - 1);
}

// The inputs from `first` up to `last` are joined along `axis`, which is new if it `stacks`.
bool Join(Site& site, size_t first, size_t last, std::optional<int64_t> axis, bool stacks) {
  size_t leader = first;
  while (leader < last && site.inputs[leader].kind != Dependence::kRows) ++leader;
  if (!axis || *axis < 0 || leader == last) return site.Refuse(kUnknownAxes);
  const int64_t rows = site.inputs[leader].axis;
  if (!stacks && *axis == rows && last - first > 1) return site.Refuse(kMixesRows);
  for (size_t slot = first; slot < last; ++slot) {
    if (!site.Matches(leader, slot, rows, false)) return false;
  }
  return site.GivesRows(leader, rows + (stacks && *axis <= rows));
}

bool Concat(Site& site) {
  const size_t count = site.inputs.size();
  const int rank = site.node.output().shape().rank();
  return site.node.is("Concat") ? Join(site, 1, count, site.axis(0, rank), false)
                                : Join(site, 0, count - 1, site.axis(count - 1, rank), false);
}

int64_t AxisAttr(const Site& site, int rank) {
  const int64_t axis = site.node.attr("axis").integer();
  return axis < 0 ? axis + rank : axis;
}

bool Pack(Site& site) {
  return Join(site, 0, site.inputs.size(), AxisAttr(site, site.node.output().shape().rank()), true);
}

bool Unpack(Site& site) {
  const int64_t axis = AxisAttr(site, site.shape(0).rank());
  const int64_t rows = site.inputs[0].axis;
  if (axis < 0) return site.Refuse(kUnknownAxes);
  return axis == rows ? site.Refuse(kPicksRows) : site.GivesRows(0, rows - (axis < rows));
}

bool Split(Site& site) {
  const size_t value = site.node.is("Split") ? 1 : 0;
  if (!site.TakesRowsAt(value)) return false;
  const auto axis = site.axis(value == 1 ? 0 : 2, site.shape(value).rank());
  if (!axis) return site.Refuse(kUnknownAxes);
  const Dependence& rows = site.inputs[value];
  if (*axis != rows.axis) return site.GivesRows(value, rows.axis);
  // Time steps that were merged with the batch come apart again.
  const int64_t parts = std::ssize(site.outputs);
  if (value == 0 || parts == 0 || rows.outer % parts != 0) return site.Refuse(kPicksRows);
  std::ranges::fill(site.outputs, Dependence::Rows(rows.axis, rows.outer / parts));
  return true;
}

constexpr std::pair<std::string_view, Rule> kSlicingRules[] = {
    {"Slice", Slice},
    {"StridedSlice", StridedSlice},
    {"Gather GatherV2 ResourceGather", Gather},
    {"Concat ConcatV2", Concat},
    {"Pack", Pack},
    {"Unpack", Unpack},
    {"Split SplitV", Split},
};

}  // namespace

RuleTable SlicingRules() { return kSlicingRules; }

}  // namespace grapnel::batching
