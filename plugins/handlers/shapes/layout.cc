// Ops that rearrange, repeat or pad elements.
#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

void Transpose(ShapeCall call) {
  const Shape input = call.input_shape(0);
  auto order = Elements(call.input(1));
  if (!order) return call.SetOutput(0, Shape::OfRank(input.rank()));
  if (HasOtherRank(input, static_cast<int>(order->size())))
    call.Reject("the input has another rank");
  for (Dim& entry : *order) entry = entry.value_or(-1) >= 0 ? input[entry.value()] : Dim();
  call.SetOutput(0, Shape(std::move(*order)));
}

void Tile(ShapeCall call) {
  const Shape multiples = ShapeFromSizes(call.input(1));
  Shape result = Refine(call.input_shape(0), Shape::OfRank(multiples.rank()));
  for (int axis = 0; axis < result.rank(); ++axis) {
    result.dims()[axis] = result[axis] * multiples[axis];
  }
  call.SetOutput(0, result);
}

/// What a matrix of paddings or crops, spelt row by row, amounts to on one axis.
Dim BothSides(const Shape& amounts, int row) { return amounts[2 * row] + amounts[2 * row + 1]; }

void Pad(ShapeCall call) {
  const Shape amounts = ShapeFromSizes(call.input(1));
  Shape result = call.input_shape(0);
  if (!result.has_rank() && amounts.has_rank()) result = Shape::OfRank(amounts.rank() / 2);
  const bool removes = call.op() == "MirrorPadGrad";
  for (int axis = 0; axis < result.rank(); ++axis) {
    const Dim amount = BothSides(amounts, axis);
    result.dims()[axis] = AsSize(removes ? result[axis] - amount : result[axis] + amount);
  }
  call.SetOutput(0, result);
}

Shape Block(ShapeCall call) {
  if (!call.attr("block_size")) return ShapeFromSizes(call.input(1));
  const Dim side = AsSize(call.attr("block_size").integer());
  return {side, side};
}

/// Both forms have their paddings or crops last.
void MoveBlocks(ShapeCall call, bool to_batch) {
  const Shape block = Block(call);
  const Shape amounts = ShapeFromSizes(call.input(call.input_count() - 1));
  Shape result = call.input_shape(0);
  if (!block.has_rank() || block.rank() >= result.rank()) {
    return call.SetOutput(0, Shape::OfRank(result.rank()));
  }
  result.dims()[0] = to_batch ? result[0] * block.elements() : result[0] / block.elements();
  for (int index = 0; index < block.rank(); ++index) {
    Dim& size = result.dims()[index + 1];
    const Dim amount = BothSides(amounts, index);
    if (to_batch && Differ((size + amount) / block[index] * block[index], size + amount))
      call.Reject("the blocks do not fill the padded input");
    size = AsSize(to_batch ? (size + amount) / block[index] : size * block[index] - amount);
  }
  call.SetOutput(0, result);
}

void SpaceToBatch(ShapeCall call) { MoveBlocks(call, true); }
void BatchToSpace(ShapeCall call) { MoveBlocks(call, false); }

void MoveDepth(ShapeCall call) {
  const std::string_view format = call.attr("data_format").string();
  if (format != "NHWC" && format != "NCHW") return;
  const Dim side = AsSize(call.attr("block_size").integer());
  const bool to_depth = call.op() == "SpaceToDepth";
  Shape result = WithRank(call.input_shape(0), 4);
  for (size_t axis = 1; axis < 4; ++axis) {
    const bool is_depth = format[axis] == 'C';
    const Dim factor = is_depth ? side * side : side;
    Dim& size = result.dims()[axis];
    if (is_depth != to_depth && Differ(size / factor * factor, size))
      call.Reject("the blocks do not fill the input");
    size = is_depth == to_depth ? size * factor : size / factor;
  }
  call.SetOutput(0, result);
}

constexpr ShapeRule kLayoutRules[] = {
    {"ConjugateTranspose Transpose", Transpose},
    {"DataFormatDimMap DataFormatVecPermute InvertPermutation Reverse ReverseSequence ReverseV2 "
     "Roll",
     Like<0>},
    {"Tile", Tile},
    {"BroadcastTo", SizedBy<1>},
    {"MirrorPad MirrorPadGrad Pad PadV2", Pad},
    {"SpaceToBatch SpaceToBatchND", SpaceToBatch},
    {"BatchToSpace BatchToSpaceND", BatchToSpace},
    {"DepthToSpace SpaceToDepth", MoveDepth},
};

}  // namespace

constinit const ShapeFunctions kLayoutShapes = {
    "layout_shapes", "Transposing, padding, tiling, and moving blocks between axes.", kLayoutRules};

}  // namespace grapnel::shapes
