#include "grapnel/sdk/kernels.hpp"

#include <algorithm>

namespace grapnel::kernels {
namespace {

// IEEE 754 fixes their results. It does not say which of two zeros or NaNs a maximum is.
bool RoundsCorrectly(Node node) {
  return node.is("Abs", "Add", "AddV2", "Cast", "Ceil", "Div", "Equal", "Floor", "Greater",
                 "GreaterEqual", "IsFinite", "IsInf", "IsNan", "Less", "LessEqual", "Mul", "Neg",
                 "NotEqual", "RealDiv", "Square", "Sub");
}

bool HasType(Node node, bool (*holds)(DType)) {
  const auto is_such = [&](Output tensor) { return holds(WithoutRef(tensor.type())); };
  return std::ranges::any_of(node.inputs(), is_such) ||
         std::ranges::any_of(node.outputs(), is_such);
}

bool IsDiscrete(DType type) {
  return IsInteger(type) || type == DType::kBool || type == DType::kString;
}

}  // namespace

bool OnlyCopies(Node node) {
  return node.has(GRAPNEL_TRAIT_VIEW) ||
         node.is("Snapshot", "Transpose", "ReverseV2", "Slice", "StridedSlice", "Split", "SplitV",
                 "Unpack", "Gather", "GatherV2", "Concat", "ConcatV2", "Pack", "DynamicStitch",
                 "Pad", "PadV2", "Tile", "Fill", "BroadcastTo", "OneHot", "Select", "SelectV2",
                 "Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike");
}

bool IsExact(Node node) {
  if (OnlyCopies(node) || !HasType(node, [](DType type) { return !IsDiscrete(type); })) return true;
  // The short floats may be rounded twice, and a complex product may use a fused multiply-add.
  return RoundsCorrectly(node) && !HasType(node, [](DType type) {
           return !IsDiscrete(type) && type != DType::kFloat && type != DType::kDouble;
         });
}

}  // namespace grapnel::kernels
