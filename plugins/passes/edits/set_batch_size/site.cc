#include "site.h"

#include <algorithm>

namespace grapnel::batching {
namespace {

Output IndexScalar(const Builder& builder, DType type, int64_t value) {
  return builder.Const(Tensor::Ints(type, {}, {value}));
}

// It is `size` for each row, where axis `axis` of input `slot` has `extent` for each row.
struct GrowingSize {
  Output Build(Node node, DType type) const {
    const Builder builder(node);
    const Output shape = builder.Op("Shape", {node.input(slot)}, {{"out_type", Attr::Type(type)}});
    Output value = builder.Op(
        "StridedSlice", {shape, builder.Ints({axis}), builder.Ints({axis + 1}), builder.Ints({1})},
        {{"shrink_axis_mask", Attr::Int(1)}});
    if (size == extent) return value;
    if (extent != 1) value = builder.Op("FloorDiv", {value, IndexScalar(builder, type, extent)});
    return size == 1 ? value : builder.Op("Mul", {value, IndexScalar(builder, type, size)});
  }

  size_t slot;
  int64_t axis;
  int64_t extent;
  int64_t size;
};

}  // namespace

Dependence Dependence::Sizes(std::vector<int64_t> degrees) {
  if (std::ranges::count(degrees, 1) == 0) return {};
  return {.kind = kSizes, .degrees = std::move(degrees)};
}

std::optional<int64_t> Dependence::sole_growing() const {
  if (std::ranges::count(degrees, 1) != 1) return std::nullopt;
  return std::ranges::find(degrees, 1) - degrees.begin();
}

std::optional<std::vector<int64_t>> Site::ints(size_t slot) const {
  return inputs[slot].kind == Dependence::kNone ? node.input(slot).facts().ints() : std::nullopt;
}

std::optional<std::vector<int64_t>> Site::axes(size_t slot, int64_t rank) const {
  std::optional<std::vector<int64_t>> all = ints(slot);
  if (!all || rank < 0) return std::nullopt;
  for (int64_t& each : *all) {
    if (each < -rank || each >= rank) return std::nullopt;
    if (each < 0) each += rank;
  }
  return all;
}

std::optional<int64_t> Site::axis(size_t slot, int64_t rank) const {
  const auto all = axes(slot, rank);
  return all && all->size() == 1 ? std::optional(all->front()) : std::nullopt;
}

bool Site::Refuse(std::string_view why) {
  objection = why;
  return false;
}

bool Site::TakesRowsAt(size_t slot, List<size_t> exempt) {
  for (size_t other = 0; other < inputs.size(); ++other) {
    const bool is_exempt = std::ranges::count(exempt, other) > 0;
    if (other == slot
            ? inputs[other].kind == Dependence::kRows
            : !inputs[other].varies() || (is_exempt && inputs[other].kind == Dependence::kSizes)) {
      continue;
    }
    return Refuse("an input that all rows share depends on the batch");
  }
  return true;
}

bool Site::Matches(size_t leader, size_t slot, int64_t along, bool may_broadcast) {
  const Dependence& rows = inputs[leader];
  const Dependence& own = inputs[slot];
  if (slot == leader) return true;
  if (own.kind == Dependence::kSizes) return Refuse("it computes with the batch size");
  if (own.kind == Dependence::kRows) {
    return (own.axis == along && own.outer == rows.outer && extent(slot) == extent(leader)) ||
           Refuse("the rows of its inputs do not line up");
  }
  if (!shape(slot).has_rank()) return Refuse(kUnknownAxes);
  if (may_broadcast && (along < 0 || shape(slot)[along] == 1)) return true;
  if (batch != 1 || rows.outer != 1 || along < 0 || !extent(leader).known() ||
      extent(leader) == 0 || shape(slot)[along] != extent(leader)) {
    return Refuse("it pairs the rows with a tensor that is made for the old batch size");
  }
  const GrowingSize count = {leader, rows.axis, extent(leader).value(), 1};
  edits.emplace_back([=, rank = shape(slot).rank()](Node edited) {
    const Builder builder(edited);
    std::vector<Output> multiples(rank, IndexScalar(builder, DType::kInt32, 1));
    multiples[along] = count.Build(edited, DType::kInt32);
    edited.SetInput(slot, builder.Op("Tile", {edited.input(slot), builder.Op("Pack", multiples)}));
  });
  return true;
}

bool Site::GivesRows(size_t slot, int64_t along) {
  Dependence rows = inputs[slot];
  rows.axis = along;
  std::ranges::fill(outputs, rows);
  return true;
}

bool Site::SetSizes(size_t slot, const std::vector<std::pair<int64_t, int64_t>>& elements) {
  const Dim length = shape(slot).rank() == 1 ? shape(slot)[0] : Dim();
  const auto is_outside = [&](const auto& element) { return element.first >= length.value(); };
  if (!length.known() || std::ranges::any_of(elements, is_outside)) return Refuse(kUnknownAxes);
  edits.emplace_back([=, known = ints(slot)](Node edited) {
    const Builder builder(edited);
    const DType type = edited.input(slot).type();
    if (known) {
      std::vector<int64_t> sizes = *known;
      for (const auto& [index, size] : elements) sizes[index] = size;
      return edited.SetInput(slot, builder.Const(Tensor::Ints(type, {length.value()}, sizes)));
    }
    std::vector<Output> sizes =
        builder.Op("Unpack", {edited.input(slot)}, {{"num", Attr::Int(length.value())}}).outputs();
    for (const auto& [index, size] : elements) sizes[index] = IndexScalar(builder, type, size);
    edited.SetInput(slot, builder.Op("Pack", sizes));
  });
  return true;
}

bool Site::GrowSize(size_t slot, int64_t index, Dim size, size_t leader) {
  const Dim length = shape(slot).rank() == 1 ? shape(slot)[0] : Dim();
  const bool is_same = size == extent(leader);
  const bool is_whole = size.known() && size.value() % batch == 0 && extent(leader).value_or(0) > 0;
  if (index >= length.value_or(0) || (!is_same && !is_whole)) return Refuse(kUnknownAxes);
  const GrowingSize grown = {leader, inputs[leader].axis,
                             is_same ? 1 : extent(leader).value() / batch,
                             is_same ? 1 : size.value() / batch};
  edits.emplace_back([=](Node edited) {
    const Builder builder(edited);
    std::vector<Output> sizes =
        builder.Op("Unpack", {edited.input(slot)}, {{"num", Attr::Int(length.value())}}).outputs();
    sizes[index] = grown.Build(edited, edited.input(slot).type());
    edited.SetInput(slot, builder.Op("Pack", sizes));
  });
  return true;
}

void Site::SetAttr(std::string_view name, Attr value) {
  edits.emplace_back([=](Node edited) { edited.SetAttr(name, value); });
}

}  // namespace grapnel::batching
