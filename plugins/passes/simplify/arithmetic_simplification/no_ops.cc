// Ops that select, repeat or rearrange elements, with arguments under which they do none of that.
#include "layout.h"

namespace grapnel::arithmetic {
namespace {

bool KeepsShape(Node node) { return node.input(0).shape() == node.output().shape(); }

bool AllAre(Output value, int64_t number) {
  Ints ints;
  return Match(value, &ints) &&
         std::ranges::all_of(ints, [&](int64_t item) { return item == number; });
}

Rewrite InputIf(bool condition, Node node) { return condition ? node.input(0) : Output(); }

/// For ops that cannot change an element without changing the shape.
Rewrite SameShape(Node node) { return InputIf(KeepsShape(node), node); }

Rewrite OwnShape(Node node) {
  return InputIf(KeepsShape(node) || Match(node.input(1), Op("Shape", Same(node.input(0)))), node);
}

Rewrite SameOrder(Node node) { return InputIf(KeepsShape(node) && ReshapedFrom(node), node); }

Rewrite Transpose(Node node) {
  const std::optional<Ints> permutation = PermutationOf(node);
  if (permutation && std::ranges::is_sorted(*permutation)) return InputIf(!Conjugates(node), node);
  return SameOrder(node);
}

Rewrite Slice(Node node) {
  return InputIf(KeepsShape(node) || (AllAre(node.input(1), 0) && AllAre(node.input(2), -1)), node);
}

Rewrite Tile(Node node) { return InputIf(AllAre(node.input(1), 1), node); }

Rewrite Pad(Node node) { return InputIf(AllAre(node.input(1), 0), node); }

Rewrite Reduce(Node node) {
  return node.input(1).shape().elements() == 0 ? node.input(0) : SameOrder(node);
}

Rewrite Reverse(Node node) {
  Ints axes;
  if (!Match(node.input(1), &axes)) return {};
  const Shape shape = node.input(0).shape();
  return InputIf(std::ranges::all_of(axes, [&](int64_t axis) { return shape[axis] == 1; }), node);
}

/// Of every index in order, along an axis of just that size.
Rewrite Gather(Node node) {
  Ints indices;
  if (node.input(1).facts().rank() != 1 || !Match(node.input(1), &indices)) return {};
  for (size_t i = 0; i < indices.size(); ++i) {
    if (static_cast<size_t>(indices[i]) != i) return {};
  }
  return InputIf(node.attr("batch_dims").integer() == 0 && KeepsShape(node), node);
}

Rewrite Split(Node node) {
  return node.output_count() == 1 ? node.input(node.is("Split") ? 1 : 0) : Output();
}

Rewrite AddN(Node node) { return InputIf(node.input_count() == 1, node); }

constexpr Rule kNoOpTable[] = {
    {"BroadcastTo Reshape", "no-op reshapes removed", OwnShape},
    {"Squeeze", "no-op reshapes removed", SameShape},
    {"ConjugateTranspose Transpose", "no-op transposes removed", Transpose},
    {"Slice", "no-op slices removed", Slice},
    {"StridedSlice", "no-op slices removed", SameOrder},
    {"Gather GatherV2", "no-op gathers removed", Gather},
    {"Tile", "no-op tiles removed", Tile},
    {"MirrorPad Pad PadV2", "no-op pads removed", Pad},
    {"All Any Max Mean Min Prod Sum", "no-op reductions removed", Reduce},
    {"ReverseV2", "no-op reversals removed", Reverse},
    {"Split SplitV", "no-op splits removed", Split},
    {"AddN", "sums of one removed", AddN},
};

}  // namespace

constinit const std::span<const Rule> kNoOpRules = kNoOpTable;

}  // namespace grapnel::arithmetic
