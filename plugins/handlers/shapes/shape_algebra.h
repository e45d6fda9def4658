// The operations on partly known shapes from which shape functions are built.
#ifndef GRAPNEL_PLUGINS_SHAPES_SHAPE_ALGEBRA_H_
#define GRAPNEL_PLUGINS_SHAPES_SHAPE_ALGEBRA_H_

#include <optional>
#include <vector>

#include "grapnel/handler.hpp"

namespace grapnel::shapes {

/// TensorFlow has no tensor of a higher rank.
inline constexpr int kMaxRank = 254;

/// Whether it is neither a number nor a symbol.
inline bool IsUnknown(Dim dim) { return !dim.known() && !dim.is_symbol(); }
/// An integer as a size: unknown if it is negative.
inline Dim AsSize(Dim value) { return value.value_or(0) < 0 ? Dim() : value; }
/// `size / divisor`, rounded up.
inline Dim DivideUp(Dim size, Dim divisor) { return (size + (divisor - 1)) / divisor; }

/// The most that two descriptions of one size or shape say together.
Dim Refine(Dim a, Dim b);
Shape Refine(const Shape& a, const Shape& b);
/// The shape of an element-wise result.
Shape Broadcast(const Shape& a, const Shape& b);

/// Whether two sizes, or two shapes, are proved to differ.
inline bool Differ(Dim a, Dim b) { return a.known() && b.known() && a != b; }
bool Differ(const Shape& a, const Shape& b);
/// Whether it is proved that the shapes do not broadcast.
bool CannotBroadcast(const Shape& a, const Shape& b);
inline bool HasOtherRank(const Shape& shape, int rank) {
  return shape.has_rank() && shape.rank() != rank;
}

/// `shape` if it has that rank, else that many unknown sizes.
Shape WithRank(const Shape& shape, int rank);
/// `shape` with another size on one axis. Unknown if it lacks the axis.
Shape WithSize(Shape shape, int64_t axis, Dim size);
/// `shape` with a new axis, which a negative `axis` counts from the result's end.
Shape WithAxis(Shape shape, Dim axis, Dim size);
Shape WithoutAxis(Shape shape, Dim axis);
/// The axes before `axis`, and those from it on. Unknown if it is out of range.
Shape Before(const Shape& shape, int64_t axis);
Shape From(const Shape& shape, int64_t axis);
/// The axes of each part in turn. A negative size becomes unknown.
Shape Concatenate(List<Shape> parts);

/// The index that `axis` names among `rank` axes, a negative one counting from the end.
std::optional<size_t> AxisIndex(Dim axis, int rank);

/// The elements of a small integer tensor, unknown where they are not followed. None if their
/// number is unknown or too large to follow.
std::optional<std::vector<Dim>> Elements(Facts tensor);
/// The shape that a vector of sizes spells.
Shape ShapeFromSizes(Facts sizes);
/// The vector of int32 or int64 that spells a shape.
Facts SizesOf(const Shape& shape, DType type);
/// Facts with these values, unless they say nothing or do not fill the shape.
Facts WithValues(const Shape& shape, const std::optional<std::vector<Dim>>& values);
/// `value`, or unknown if `type` cannot hold it.
Dim FitToType(Dim value, DType type);

/// Gives the outputs these shapes in order, and ignores those that the op lacks. A negative size
/// becomes unknown.
void SetShapes(ShapeCall call, List<Shape> shapes);

/// In the place of a slot, an output that is a scalar, and one that is a vector of unknown length.
inline constexpr int kScalar = -1;
inline constexpr int kVector = -2;

/// Gives each output the shape of the input in that slot.
void SetLikeInputs(ShapeCall call, List<int> slots);

/// The same, as a shape function.
template <int... kSlots>
void Like(ShapeCall call) {
  SetLikeInputs(call, {kSlots...});
}

/// The shape function for an output whose sizes are the elements of an input.
template <size_t kSlot>
void SizedBy(ShapeCall call) {
  call.SetOutput(0, ShapeFromSizes(call.input(kSlot)));
}

}  // namespace grapnel::shapes

#endif  // GRAPNEL_PLUGINS_SHAPES_SHAPE_ALGEBRA_H_
