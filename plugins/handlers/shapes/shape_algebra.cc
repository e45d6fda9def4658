#include "shape_algebra.h"

#include <algorithm>

namespace grapnel::shapes {
namespace {

Dim BroadcastSize(Dim a, Dim b) {
  if (a == 1 || a == b) return b;
  if (b == 1 || a.known()) return a;
  // Either of two different symbols may be 1.
  return b.known() ? b : Dim();
}

/// Where to cut `shape`, which unlike an axis may be at its end.
std::optional<int64_t> CutIndex(const Shape& shape, int64_t axis) {
  const int64_t index = axis < 0 ? axis + shape.rank() : axis;
  if (index < 0 || index > shape.rank()) return std::nullopt;
  return index;
}

}  // namespace

Dim Refine(Dim a, Dim b) { return a.known() || (a.is_symbol() && !b.known()) ? a : b; }

Shape Refine(const Shape& a, const Shape& b) {
  if (!a.has_rank()) return b;
  if (a.rank() != b.rank()) return a;
  Shape both = a;
  for (int axis = 0; axis < a.rank(); ++axis) both.dims()[axis] = Refine(a[axis], b[axis]);
  return both;
}

Shape Broadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::Unknown();
  if (a.rank() < b.rank()) return Broadcast(b, a);
  Shape result = a;
  for (int back = 1; back <= b.rank(); ++back) {
    result.dims()[a.rank() - back] = BroadcastSize(a[-back], b[-back]);
  }
  return result;
}

bool Differ(const Shape& a, const Shape& b) {
  const auto may_agree = [](Dim x, Dim y) { return !Differ(x, y); };
  return a.has_rank() && b.has_rank() && !std::ranges::equal(a.dims(), b.dims(), may_agree);
}

bool CannotBroadcast(const Shape& a, const Shape& b) {
  for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    if (Differ(a[-back], b[-back]) && a[-back] != 1 && b[-back] != 1) return true;
  }
  return false;
}

Shape WithRank(const Shape& shape, int rank) {
  return shape.rank() == rank ? shape : Shape::OfRank(rank);
}

Shape WithSize(Shape shape, int64_t axis, Dim size) {
  const auto index = AxisIndex(axis, shape.rank());
  if (!index) return Shape::Unknown();
  shape.dims()[*index] = AsSize(size);
  return shape;
}

Shape WithAxis(Shape shape, Dim axis, Dim size) {
  if (!shape.has_rank() || shape.rank() >= kMaxRank) return Shape::Unknown();
  const auto index = AxisIndex(axis, shape.rank() + 1);
  if (!index) return Shape::OfRank(shape.rank() + 1);
  shape.dims().insert(shape.dims().begin() + *index, AsSize(size));
  return shape;
}

Shape WithoutAxis(Shape shape, Dim axis) {
  const auto index = AxisIndex(axis, shape.rank());
  if (!index) return Shape::OfRank(shape.rank() - 1);
  shape.dims().erase(shape.dims().begin() + *index);
  return shape;
}

Shape Before(const Shape& shape, int64_t axis) {
  const auto cut = CutIndex(shape, axis);
  if (!cut) return Shape::Unknown();
  return Shape(std::vector(shape.dims().begin(), shape.dims().begin() + *cut));
}

Shape From(const Shape& shape, int64_t axis) {
  const auto cut = CutIndex(shape, axis);
  if (!cut) return Shape::Unknown();
  return Shape(std::vector(shape.dims().begin() + *cut, shape.dims().end()));
}

Shape Concatenate(List<Shape> parts) {
  Shape whole;
  for (const Shape& part : parts) {
    if (!part.has_rank() || whole.rank() + part.rank() > kMaxRank) return Shape::Unknown();
    for (const Dim dim : part.dims()) whole.dims().push_back(AsSize(dim));
  }
  return whole;
}

std::optional<size_t> AxisIndex(Dim axis, int rank) {
  if (!axis.known() || axis.value() < -rank || axis.value() >= rank) return std::nullopt;
  return axis.value() < 0 ? axis.value() + rank : axis.value();
}

std::optional<std::vector<Dim>> Elements(Facts tensor) {
  if (auto values = tensor.values()) return values;
  const int64_t count = tensor.shape().elements().value_or(-1);
  if (count < 0 || count > GRAPNEL_MAX_FOLLOWED_VALUES) return std::nullopt;
  return std::vector<Dim>(count);
}

Shape ShapeFromSizes(Facts sizes) {
  auto elements = Elements(sizes);
  if (!elements) return Shape::Unknown();
  for (Dim& size : *elements) size = AsSize(size);
  return Shape(std::move(*elements));
}

Facts SizesOf(const Shape& shape, DType type) {
  if (!shape.has_rank()) return Shape::OfRank(1);
  std::vector<Dim> sizes = shape.dims();
  for (Dim& size : sizes) size = FitToType(size, type);
  return WithValues({shape.rank()}, sizes);
}

Facts WithValues(const Shape& shape, const std::optional<std::vector<Dim>>& values) {
  if (!values || shape.elements() != std::ssize(*values)) return shape;
  if (!values->empty() && std::ranges::all_of(*values, IsUnknown)) return shape;
  return {shape, *values};
}

Dim FitToType(Dim value, DType type) {
  if (type == DType::kInt64) return value;
  const int64_t number = value.value_or(0);
  return type == DType::kInt32 && number >= INT32_MIN && number <= INT32_MAX ? value : Dim();
}

void SetShapes(ShapeCall call, List<Shape> shapes) {
  const size_t count = std::min(shapes.size(), call.output_count());
  for (size_t port = 0; port < count; ++port) call.SetOutput(port, Concatenate({shapes[port]}));
}

void SetLikeInputs(ShapeCall call, List<int> slots) {
  for (size_t port = 0; port < std::min(slots.size(), call.output_count()); ++port) {
    const int slot = slots[port];
    call.SetOutput(port, slot >= 0 ? call.input_shape(slot) : Shape::OfRank(slot == kVector));
  }
}

}  // namespace grapnel::shapes
