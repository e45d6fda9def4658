// Ops that give a tensor another shape, and those that read its shape.

#include <algorithm>

#include "site.h"

namespace grapnel::batching {
namespace {

// The product of `above` over that of `below`, if that is proved to be a whole number.
std::optional<int64_t> Quotient(std::vector<Dim> above, const std::vector<Dim>& below) {
  Dim divisor = 1;
  for (const Dim size : below) {
    const auto same = size.known() ? above.end() : std::ranges::find(above, size);
    if (same == above.end()) divisor = divisor * size;
    if (same != above.end()) above.erase(same);
  }
  const int64_t dividend = Shape(above).elements().value_or(0);
  if (dividend <= 0 || divisor.value_or(0) <= 0 || dividend % divisor.value() != 0)
    return std::nullopt;
  return dividend / divisor.value();
}

// The axes of `after` that could hold the rows of input 0, once its elements have that shape. At a
// batch of 1 there are often several, and any of them keeps rows apart. The likeliest comes first.
std::vector<Dependence> PlacesOfRows(const Site& site, const Shape& after) {
  const Dependence& rows = site.inputs[0];
  const Shape before = site.shape(0);
  if (before.rank() <= rows.axis) return {};
  std::vector<Dim> ahead(before.dims().begin(), before.dims().begin() + rows.axis);
  ahead.emplace_back(rows.outer);
  std::vector<Dependence> places;
  for (int64_t axis = 0; axis < after.rank(); ++axis) {
    const auto outer = Quotient(ahead, {after.dims().begin(), after.dims().begin() + axis});
    if (!outer) continue;
    const bool is_unchanged = *outer == rows.outer && after[axis] == site.extent(0);
    if (is_unchanged || Dim(*outer) * site.batch == 1 ||
        Quotient({after[axis]}, {*outer, site.batch})) {
      places.push_back(Dependence::Rows(axis, *outer));
      places.back().has_blocks = is_unchanged && rows.has_blocks;
    }
  }
  std::ranges::stable_sort(places, {}, [&](const Dependence& place) {
    if (place.has_blocks) return 0;
    return place.outer == 1 && after[place.axis] == site.batch ? 1 : 2;
  });
  return places;
}

constexpr std::string_view kScattersRows = "no axis of its result holds the rows";

bool OpenTarget(Site& site, const Shape& after, int64_t axis) {
  const auto values = site.node.input(1).facts().values();
  if (values && axis < std::ssize(*values) && (*values)[axis] == -1) return true;
  const auto target = site.ints(1);
  if (!target) return site.GrowSize(1, axis, after[axis], 0);
  std::vector<std::pair<int64_t, int64_t>> sizes = {{axis, -1}};
  if (const int64_t open = std::ranges::find(*target, -1) - target->begin();
      open < std::ssize(*target)) {
    if (!after[open].known()) return site.GrowSize(1, axis, after[axis], 0);
    sizes.emplace_back(open, after[open].value());
  }
  return site.SetSizes(1, sizes);
}

bool Reshape(Site& site) {
  if (!site.TakesRowsAt(0, {1})) return false;
  const Shape after = site.node.output().shape();
  if (!after.has_rank() || !site.shape(0).has_rank()) return site.Refuse(kUnknownAxes);
  std::vector<Dependence> places = PlacesOfRows(site, after);
  const Dependence& target = site.inputs[1];
  if (target.varies()) {
    std::erase_if(places,
                  [&](const Dependence& place) { return place.axis != target.sole_growing(); });
  }
  if (places.empty()) return site.Refuse(kScattersRows);
  site.outputs[0] = places[0];
  return target.varies() || OpenTarget(site, after, places[0].axis);
}

// Its readers expect the rank that it has. So if it drops the batch, the rows go into another axis.
bool SqueezeAsReshape(Site& site) {
  const Shape after = site.node.output().shape();
  const std::vector<Dependence> places = PlacesOfRows(site, after);
  if (places.empty()) return site.Refuse(kScattersRows);
  std::vector<int64_t> target = after.sizes();
  target[places[0].axis] = -1;
  if (std::ranges::count(target, -1) > 1) return site.Refuse(kUnknownAxes);
  site.outputs[0] = places[0];
  site.edits.emplace_back([target](Node edited) {
    edited.Mutate("Reshape", {edited.input(0), Builder(edited).Ints(target)});
  });
  return true;
}

bool Squeeze(Site& site) {
  const Shape before = site.shape(0);
  const auto listed = site.node.attr("squeeze_dims").ints();
  if (!before.has_rank() || (listed.empty() && !before.known())) return site.Refuse(kUnknownAxes);
  std::vector<int64_t> axes;
  for (int64_t axis = 0; axis < before.rank(); ++axis) {
    const bool is_listed =
        std::ranges::count(listed, axis) + std::ranges::count(listed, axis - before.rank()) > 0;
    if (listed.empty() ? before[axis] == 1 : is_listed) axes.push_back(axis);
  }
  const int64_t rows = site.inputs[0].axis;
  if (std::ranges::count(axes, rows) > 0) return SqueezeAsReshape(site);
  // Without a list it would drop the axis of a batch of 1.
  if (axes.empty()) {
    site.edits.emplace_back([](Node edited) { edited.Mutate("Identity", {edited.input(0)}); });
  } else if (listed.empty()) {
    site.SetAttr("squeeze_dims", Attr::Ints(axes));
  }
  return site.GivesRows(0, rows - (std::ranges::lower_bound(axes, rows) - axes.begin()));
}

bool ExpandDims(Site& site) {
  if (!site.TakesRowsAt(0)) return false;
  const auto axis = site.axis(1, site.node.output().shape().rank());
  const int64_t rows = site.inputs[0].axis;
  return axis ? site.GivesRows(0, rows + (*axis <= rows)) : site.Refuse(kUnknownAxes);
}

bool Transpose(Site& site) {
  if (!site.TakesRowsAt(0)) return false;
  const auto order = site.axes(1, site.shape(0).rank());
  if (!order || std::ranges::count(*order, site.inputs[0].axis) != 1)
    return site.Refuse(kUnknownAxes);
  return site.GivesRows(0, std::ranges::find(*order, site.inputs[0].axis) - order->begin());
}

// An element of an input that does not depend on the batch, where the others need not be known.
Dim ElementOf(const Site& site, size_t slot, int64_t index) {
  const auto values = site.node.input(slot).facts().values();
  return values && index < std::ssize(*values) ? (*values)[index] : Dim();
}

bool Pad(Site& site) {
  if (!site.TakesRowsAt(0)) return false;
  const int64_t rows = site.inputs[0].axis;
  if (ElementOf(site, 1, 2 * rows) != 0 || ElementOf(site, 1, 2 * rows + 1) != 0)
    return site.Refuse("it may pad the axis of the batch");
  return site.GivesRows(0, rows);
}

bool TileRows(Site& site) {
  if (!site.TakesRowsAt(0)) return false;
  const Dependence& rows = site.inputs[0];
  const Dim outer = ElementOf(site, 1, rows.axis) * rows.outer;
  if (outer.value_or(0) <= 0) return site.Refuse(kUnknownAxes);
  site.outputs[0] = Dependence::Rows(rows.axis, outer.value());
  return true;
}

bool BroadcastRows(Site& site) {
  if (!site.TakesRowsAt(0, {1})) return false;
  const Shape after = site.node.output().shape();
  if (!site.shape(0).has_rank() || after.rank() < site.shape(0).rank())
    return site.Refuse(kUnknownAxes);
  const int64_t axis = site.inputs[0].axis + after.rank() - site.shape(0).rank();
  const Dependence& target = site.inputs[1];
  if (after[axis] != site.extent(0) || (target.varies() && target.sole_growing() != axis))
    return site.Refuse(kMixesRows);
  return (target.varies() || site.GrowSize(1, axis, after[axis], 0)) && site.GivesRows(0, axis);
}

bool OneHot(Site& site) {
  if (!site.TakesRowsAt(0)) return false;
  const int64_t axis = site.node.attr("axis").integer();
  const int64_t rows = site.inputs[0].axis;
  return site.GivesRows(0, rows + (axis >= 0 && axis <= rows));
}

bool ShapeOfRows(Site& site) {
  for (size_t slot = 0; slot < site.inputs.size(); ++slot) {
    const Dependence& input = site.inputs[slot];
    if (input.kind != Dependence::kRows) continue;
    if (site.shape(slot).rank() <= input.axis) return site.Refuse(kUnknownAxes);
    std::vector<int64_t> degrees(site.shape(slot).rank());
    degrees[input.axis] = 1;
    site.outputs[slot] = Dependence::Sizes(std::move(degrees));
  }
  return true;
}

bool SizeOfRows(Site& site) {
  site.outputs[0] = Dependence::Sizes({1});
  return true;
}

constexpr std::pair<std::string_view, Rule> kLayoutRules[] = {
    {"Reshape", Reshape},
    {"Squeeze", Squeeze},
    {"ExpandDims", ExpandDims},
    {"Transpose ConjugateTranspose", Transpose},
    {"Pad PadV2 MirrorPad", Pad},
    {"Tile", TileRows},
    {"BroadcastTo", BroadcastRows},
    {"OneHot", OneHot},
    {"Shape ShapeN", ShapeOfRows},
    {"Size", SizeOfRows},
    {"Rank", [](Site&) { return true; }},
};

}  // namespace

RuleTable LayoutRules() { return kLayoutRules; }

}  // namespace grapnel::batching
