// Ops that rearrange or fill in elements and compute nothing.
#include <cmath>

#include "sizes.h"

namespace grapnel::costs {
namespace {

/// What Eigen asks of the address of a tensor's first element.
constexpr double kAlignment = 64;

std::optional<Work> Copy(CostCall call) { return Streaming(call, kCopy, 0); }

std::optional<Work> Shuffle(CostCall call) { return Streaming(call, kTranspose, 0); }

std::optional<Work> MovePixels(CostCall call) { return Streaming(call, "transpose/pixels", 0); }

/// With nothing to add, the kernel hands its input on.
std::optional<Work> Grow(CostCall call) {
  if (call.input_shape(0) == call.output_shape()) return Free<GRAPNEL_COST_VIEW>(call);
  return Streaming(call, kPad, 0);
}

/// Reads only the shape of its input.
std::optional<Work> FillLike(CostCall call) {
  return Work{.family = kCopy, .bytes_written = OutputBytes(call), .flags = GRAPNEL_COST_IN_PLACE};
}

/// Moving axes of size 1 moves no element.
std::optional<Work> Transpose(CostCall call) {
  const std::optional<std::vector<int64_t>> permutation = call.input(1).ints();
  if (!permutation) return Shuffle(call);
  const Shape shape = call.input_shape(0);
  int64_t last = -1;
  for (const int64_t axis : *permutation) {
    if (shape[axis] == 1) continue;
    // Where the last axis stays, whole rows move.
    if (axis < last)
      return permutation->back() == shape.rank() - 1 ? MovePixels(call) : Shuffle(call);
    last = axis;
  }
  return Free<GRAPNEL_COST_VIEW>(call);
}

/// Pieces along the first axis are views, if each starts at an aligned address.
std::optional<Work> Cut(CostCall call, size_t value, Dim axis) {
  const Shape shape = call.input_shape(value);
  const bool is_first_axis = axis == 0 || (shape.has_rank() && axis == -shape.rank());
  const bool is_aligned = shape.known() && shape[0] != 0 &&
                          std::fmod(InputBytes(call, value) / Size(shape[0]), kAlignment) == 0;
  if (call.output_count() != 1 && !(is_first_axis && is_aligned)) return Copy(call);
  // The flag can name only input 0. Elsewhere, the pieces hold as many bytes as the whole did.
  return value == 0 ? Free<GRAPNEL_COST_VIEW>(call) : Free<0>(call);
}

std::optional<Work> Split(CostCall call) { return Cut(call, 1, call.input(0).scalar()); }
std::optional<Work> SplitV(CostCall call) { return Cut(call, 0, call.input(2).scalar()); }
std::optional<Work> Unpack(CostCall call) { return Cut(call, 0, call.attr("axis").integer()); }

std::optional<Work> Pack(CostCall call) {
  return call.input_count() == 1 ? Free<GRAPNEL_COST_VIEW>(call) : Copy(call);
}

constexpr CostRule kMovementRules[] = {
    {"Concat ConcatV2 DeepCopy DynamicPartition DynamicStitch Empty Fill LinSpace OneHot "
     "ParallelDynamicStitch QuantizedConcat Range",
     Copy},
    {"BatchToSpace BatchToSpaceND DepthToSpace SpaceToBatch SpaceToBatchND SpaceToDepth",
     MovePixels},
    {"ConjugateTranspose Diag DiagPart "
     "ExtractImagePatches ExtractVolumePatches MatrixBandPart MatrixDiag MatrixDiagPart "
     "MatrixDiagPartV2 MatrixDiagPartV3 MatrixDiagV2 MatrixDiagV3 MatrixSetDiag MatrixSetDiagV2 "
     "MatrixSetDiagV3 MirrorPadGrad Reverse ReverseSequence ReverseV2 Roll",
     Shuffle},
    {"BroadcastTo MirrorPad Pad PadV2 Tile", Grow},
    {"OnesLike ZerosLike", FillLike},
    {"Transpose", Transpose},
    {"Split", Split},
    {"SplitV", SplitV},
    {"Unpack", Unpack},
    {"Pack", Pack},
};

}  // namespace

constinit const CostHandler kMovementCosts = {
    "movement_costs", "Concatenation, splitting, padding, transposition and filling.",
    kMovementRules};

}  // namespace grapnel::costs
