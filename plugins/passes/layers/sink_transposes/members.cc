#include "members.h"

#include <grapnel/sdk/choice.hpp>
#include <grapnel/sdk/layers.hpp>

namespace grapnel::transposes {

// A copy of a node in the making. Old axis `i` is new axis `permutation[i]`.
struct Draft {
  void SetInts(size_t slot, const Ints& values, List<int64_t> dims) {
    inputs[slot] = Builder(node).Const(Tensor::Ints(node.input(slot).type(), dims, values));
  }

  Node node;
  const Ints& permutation;
  std::vector<Output> inputs;
  std::vector<NamedAttr> attrs;
};

struct Kind {
  std::string_view ops;
  // The operands of a node whose arguments are known and fit the rank; else empty.
  std::vector<size_t> (*find_operands)(Node, int rank);
  bool (*rewrite_arguments)(Draft&);
};

namespace {

using Slots = std::vector<size_t>;

// A larger constant is transposed only where that cannot grow the file.
constexpr int64_t kSmallElements = 4096;

Ints IntsAt(Node node, size_t slot) { return node.input(slot).facts().ints().value_or(Ints()); }

bool IsAxis(int64_t axis, int rank) { return axis >= -rank && axis < rank; }

int64_t NewAxis(int64_t axis, const Ints& permutation) {
  return permutation[axis < 0 ? axis + std::ssize(permutation) : axis];
}

// Element-wise ops

bool IsMovableConstant(Output value) {
  const Tensor tensor = value.constant();
  return tensor && (tensor.elements() <= kSmallElements ||
                    (tensor.stored() == tensor.elements() && value.sole_reader()));
}

Slots BroadcastOperands(Node node, int rank) {
  if (node.output_count() != 1 || node.output().facts().rank() != rank) return {};
  Slots slots;
  for (size_t slot = 0; slot < node.input_count(); ++slot) {
    const Output input = node.input(slot);
    const int own_rank = input.facts().rank();
    if (own_rank == 0) continue;
    // Select lays a vector along the first axis, not the last.
    if (own_rank != rank && node.is("Select")) return {};
    if (IsMovableConstant(input)) continue;
    if (own_rank != rank) return {};
    slots.push_back(slot);
  }
  return slots;
}

bool TransposeConstants(Draft& draft) {
  const Ints inverse = Inverse(draft.permutation);
  const Tensor order = Tensor::Ints(DType::kInt32, {std::ssize(inverse)}, inverse);
  for (size_t slot = 0; slot < draft.inputs.size(); ++slot) {
    const Tensor tensor = draft.inputs[slot].constant();
    if (draft.inputs[slot] != draft.node.input(slot) || !tensor || tensor.elements() == 1) continue;
    Ints dims(inverse.size() - tensor.dims().size(), 1);
    dims.insert(dims.end(), tensor.dims().begin(), tensor.dims().end());
    const Tensor moved = Evaluate("Transpose", {tensor.Reshaped(dims), order});
    if (!moved) return false;
    draft.inputs[slot] = Builder(draft.node).Const(moved);
  }
  return true;
}

// Ops that name axes in an input

size_t AxesSlot(Node node) {
  return node.is("Split")                            ? 0
         : node.is("ConcatV2", "GatherV2", "SplitV") ? node.input_count() - 1
                                                     : 1;
}

Slots AxesOperands(Node node, int rank) {
  const size_t axes_slot = AxesSlot(node);
  const auto axes = node.input(axes_slot).facts().ints();
  if (!axes || !node.input(axes_slot).shape().known() ||
      !std::ranges::all_of(*axes, [&](int64_t axis) { return IsAxis(axis, rank); })) {
    return {};
  }
  if (node.is("GatherV2") &&
      (node.input(1).facts().rank() != 1 || node.attr("batch_dims").integer() != 0)) {
    return {};
  }
  if (!node.is("ConcatV2")) return {node.is("Split") ? size_t{1} : size_t{0}};
  Slots slots(axes_slot);
  for (size_t slot = 0; slot < axes_slot; ++slot) slots[slot] = slot;
  return slots;
}

bool RenumberAxes(Draft& draft) {
  const size_t slot = AxesSlot(draft.node);
  Ints axes = IntsAt(draft.node, slot);
  for (int64_t& axis : axes) axis = NewAxis(axis, draft.permutation);
  std::ranges::sort(axes);
  draft.SetInts(slot, axes, draft.node.input(slot).shape().sizes());
  return true;
}

// Ops that take numbers for each axis

size_t ListCount(Node node) { return node.is("Slice") ? 2 : 1; }

template <size_t kWidth>
Slots ListOperands(Node node, int rank) {
  for (size_t slot = 1; slot <= ListCount(node); ++slot) {
    if (IntsAt(node, slot).size() != kWidth * rank || !node.input(slot).shape().known()) return {};
  }
  return {0};
}

template <size_t kWidth>
bool ReorderLists(Draft& draft) {
  for (size_t slot = 1; slot <= ListCount(draft.node); ++slot) {
    draft.SetInts(slot, Permuted(IntsAt(draft.node, slot), Inverse(draft.permutation), kWidth),
                  draft.node.input(slot).shape().sizes());
  }
  return true;
}

// StridedSlice, where each entry is a range of the next axis

Slots RangeOperands(Node node, int rank) {
  for (const std::string_view mask : {"ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
    if (node.attr(mask).integer() != 0) return {};
  }
  const size_t count = IntsAt(node, 1).size();
  const bool fits = count > 0 && std::cmp_less_equal(count, rank) &&
                    IntsAt(node, 2).size() == count && IntsAt(node, 3).size() == count;
  return fits ? Slots{0} : Slots();
}

bool ReorderRanges(Draft& draft) {
  const size_t given = IntsAt(draft.node, 1).size();
  const size_t rank = draft.permutation.size();
  for (const size_t slot : {1, 2, 3}) {
    Ints values = IntsAt(draft.node, slot);
    values.resize(rank, slot == 3 ? 1 : 0);
    draft.SetInts(slot, Permuted(values, Inverse(draft.permutation)), {std::ssize(values)});
  }
  for (const std::string_view name : {"begin_mask", "end_mask"}) {
    const int64_t old_mask = draft.node.attr(name).integer();
    int64_t mask = 0;
    for (size_t axis = 0; axis < rank; ++axis) {
      if (axis >= given || (old_mask >> axis & 1) != 0)
        mask |= int64_t{1} << draft.permutation[axis];
    }
    draft.attrs.emplace_back(name, Attr::Int(mask));
  }
  return true;
}

// Ops that name axes in attributes

constexpr std::string_view kSequenceAxes[] = {"batch_dim", "seq_dim"};

Slots SequenceOperands(Node node, int rank) {
  const auto fits = [&](std::string_view name) {
    return node.attr(name).integer() >= 0 && node.attr(name).integer() < rank;
  };
  return std::ranges::all_of(kSequenceAxes, fits) ? Slots{0} : Slots();
}

bool RenumberSequenceAxes(Draft& draft) {
  for (const std::string_view name : kSequenceAxes)
    draft.attrs.emplace_back(name, Attr::Int(draft.permutation[draft.node.attr(name).integer()]));
  return true;
}

// One whose channels come last is where it should be: next to its layer.
Slots ChannelsFirstOperands(Node node, int rank) {
  return layers::IsChannelsFirst(node) && rank >= 3 ? Slots{0} : Slots();
}

bool PutChannelsLast(Draft& draft) {
  draft.attrs.emplace_back("data_format", Attr::String("NHWC"));
  return true;
}

constexpr std::string_view kReductions = "All Any Max Mean Min Prod Sum";

constexpr Kind kElementwise = {"AddN Identity", BroadcastOperands, TransposeConstants};
constexpr Kind kKinds[] = {
    kElementwise,
    {"ConcatV2 GatherV2 ReverseV2 Split SplitV", AxesOperands, RenumberAxes},
    {kReductions, AxesOperands, RenumberAxes},
    {"MirrorPad Pad PadV2", ListOperands<2>, ReorderLists<2>},
    {"Slice Tile", ListOperands<1>, ReorderLists<1>},
    {"StridedSlice", RangeOperands, ReorderRanges},
    {"ReverseSequence", SequenceOperands, RenumberSequenceAxes},
    {"BiasAdd", ChannelsFirstOperands, PutChannelsLast},
};

const Kind* KindOf(Node node) {
  const std::string_view op = node.op();
  for (const Kind& kind : kKinds) {
    if (match::IsOneOf(op, kind.ops)) return &kind;
  }
  return node.has(GRAPNEL_TRAIT_ELEMENTWISE) ? &kElementwise : nullptr;
}

// Whether a reduction that runs along long rows would get many short ones.
bool WouldShortenRows(Node reduction, const Ints& permutation) {
  const Ints axes = IntsAt(reduction, 1);
  const int64_t last = std::ssize(permutation) - 1;
  if (axes.size() != 1 || NewAxis(axes[0], permutation) != last || permutation.back() == last)
    return false;
  const Shape shape = reduction.input(0).shape();
  const int64_t width = shape[axes[0]].value_or(0);
  return width > 1 && width <= forms::kShortRow &&
         shape.elements().value_or(INT64_MAX) / width >= forms::kManyRows;
}

}  // namespace

std::optional<Member> Member::Of(Node node, int rank) {
  Member member;
  member.node_ = node;
  member.kind_ = KindOf(node);
  if (member.kind_ == nullptr || !node.is_pure() || !node.is_rewritable() ||
      node.has_control_inputs() || node.control_reader_count() > 0) {
    return std::nullopt;
  }
  // `Replace` leaves an Identity under a name that must stay.
  if (node.is_kept() && (node.is("Identity") || node.output_count() > 1)) return std::nullopt;
  member.operands_ = member.kind_->find_operands(node, rank);
  const auto has_rank = [&](size_t slot) { return node.input(slot).facts().rank() == rank; };
  if (member.operands_.empty() || !std::ranges::all_of(member.operands_, has_rank))
    return std::nullopt;
  return member;
}

bool Member::drops_axes() const {
  return kind_->ops == kReductions && !node_.attr("keep_dims").boolean();
}

bool Member::Takes(const Ints& permutation) const {
  if (kind_->ops == kReductions) return !WouldShortenRows(node_, permutation);
  return !node_.is("BiasAdd") || permutation[1] + 1 == std::ssize(permutation);
}

Ints Member::ResultPermutation(const Ints& permutation) const {
  if (!drops_axes()) return permutation;
  Ints left = permutation;
  for (const int64_t axis : IntsAt(node_, 1)) std::erase(left, NewAxis(axis, permutation));
  Ints result(left.size());
  for (size_t i = 0; i < left.size(); ++i)
    result[i] = std::ranges::count_if(left, [&](int64_t other) { return other < left[i]; });
  return result;
}

Node Member::Rebuild(std::vector<Output> inputs, const Ints& permutation) const {
  Draft draft = {node_, permutation, std::move(inputs), {}};
  if (!kind_->rewrite_arguments(draft)) return {};
  return Builder(node_).Copy(node_, draft.inputs, draft.attrs);
}

}  // namespace grapnel::transposes
