// Ops that join tensors along an axis, or split them. Along axis 0 they also follow values.
#include <algorithm>

#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

/// The elements of the inputs in [first, end), one after another.
std::optional<std::vector<Dim>> JoinedValues(ShapeCall call, size_t first, size_t end) {
  const DType type = call.output_type();
  if (type != DType::kInt32 && type != DType::kInt64 && type != DType::kBool) return std::nullopt;
  std::vector<Dim> all;
  for (size_t slot = first; slot < end; ++slot) {
    const auto part = Elements(call.input(slot));
    if (!part || all.size() > GRAPNEL_MAX_FOLLOWED_VALUES) return std::nullopt;
    all.insert(all.end(), part->begin(), part->end());
  }
  return all;
}

/// Whether parts along `axis` lie one after another in memory.
bool IsOutermost(const Shape& shape, Dim axis) {
  const auto index = AxisIndex(axis, shape.rank());
  return index && Before(shape, *index).elements() == 1;
}

void Pack(ShapeCall call) {
  const size_t count = call.input_count();
  Shape part = Shape::Unknown();
  for (size_t slot = 0; slot < count; ++slot) {
    const Shape next = call.input_shape(slot);
    if (Differ(part, next)) call.Reject("the shapes differ");
    part = Refine(part, next);
  }
  const Dim axis = call.attr("axis").integer();
  const Shape result = WithAxis(part, axis, static_cast<int64_t>(count));
  if (!IsOutermost(result, axis)) return call.SetOutput(0, result);
  call.SetOutput(0, WithValues(result, JoinedValues(call, 0, count)));
}

void ConcatInputs(ShapeCall call, size_t first, size_t end, Dim axis) {
  Shape result = Shape::Unknown();
  for (size_t slot = first; slot < end; ++slot) result = Refine(result, call.input_shape(slot));
  // Some kernels join scalars as if they were vectors.
  if (result.rank() == 0) return;
  if (!axis.known()) return call.SetOutput(0, Shape::OfRank(result.rank()));

  Dim total = 0;
  for (size_t slot = first; slot < end; ++slot) {
    const Shape part = call.input_shape(slot);
    if (Differ(WithSize(part, axis.value(), {}), result)) call.Reject("the other axes differ");
    total = total + part[axis.value()];
  }
  result = WithSize(result, axis.value(), total);
  if (!IsOutermost(result, axis)) return call.SetOutput(0, result);
  call.SetOutput(0, WithValues(result, JoinedValues(call, first, end)));
}

void Concat(ShapeCall call) { ConcatInputs(call, 1, call.input_count(), call.input(0).scalar()); }

void ConcatV2(ShapeCall call) {
  const size_t last = call.input_count() - 1;
  ConcatInputs(call, 0, last, call.input(last).scalar());
}

/// Where each input starts within their concatenation.
void ConcatOffset(ShapeCall call) {
  const Dim axis = call.input(0).scalar();
  Dim start = 0;
  for (size_t port = 0; port < call.output_count(); ++port) {
    const Shape part = ShapeFromSizes(call.input(port + 1));
    Shape offsets = Shape::OfRank(part.rank());
    const auto index = AxisIndex(axis, part.rank());
    if (index) {
      std::ranges::fill(offsets.dims(), Dim(0));
      offsets.dims()[*index] = start;
    }
    start = index ? start + part[*index] : Dim();
    call.SetOutput(port, SizesOf(offsets, call.output_type(port)));
  }
}

/// Gives the outputs these shapes, and the values of `whole` in turn where they lie in turn.
void SetParts(ShapeCall call, Facts whole, Dim axis, List<Shape> parts) {
  const auto values = whole.values();
  if (!values || !IsOutermost(whole.shape(), axis)) return SetShapes(call, parts);
  Dim start = 0;
  for (size_t port = 0; port < parts.size(); ++port) {
    const Dim stop = start + parts[port].elements();
    if (start.known() && stop.known() && stop.value() <= std::ssize(*values)) {
      const std::vector own(values->begin() + start.value(), values->begin() + stop.value());
      call.SetOutput(port, WithValues(parts[port], own));
    } else {
      call.SetOutput(port, parts[port]);
    }
    start = stop;
  }
}

Shape Part(const Shape& whole, Dim axis, Dim size) {
  return axis.known() ? WithSize(whole, axis.value(), size) : Shape::OfRank(whole.rank());
}

void Unpack(ShapeCall call) {
  const Dim axis = call.attr("axis").integer();
  if (Differ(call.input_shape(0)[axis.value_or(0)], static_cast<int64_t>(call.output_count())))
    call.Reject("the axis has another size than the number of parts");
  const Shape part = WithoutAxis(call.input_shape(0), axis);
  SetParts(call, call.input(0), axis, std::vector(call.output_count(), part));
}

void Split(ShapeCall call) {
  const Dim axis = call.input(0).scalar();
  const Shape whole = call.input_shape(1);
  const Dim size = whole[axis.value_or(0)] / static_cast<int64_t>(call.output_count());
  if (axis.known() && Differ(size * static_cast<int64_t>(call.output_count()), whole[axis.value()]))
    call.Reject("the axis does not split evenly");
  SetParts(call, call.input(1), axis, std::vector(call.output_count(), Part(whole, axis, size)));
}

void SplitV(ShapeCall call) {
  const Dim axis = call.input(2).scalar();
  const Shape whole = call.input_shape(0);
  std::vector<Dim> sizes = call.input(1).values().value_or(std::vector<Dim>());
  sizes.resize(call.output_count());
  Dim given = 0;
  for (const Dim size : sizes) given = size == -1 ? given : given + size;
  if (axis.known() && std::ranges::count(sizes, Dim(-1)) == 0 && Differ(given, whole[axis.value()]))
    call.Reject("the parts do not add up to the axis");

  std::vector<Shape> parts;
  parts.reserve(sizes.size());
  for (const Dim size : sizes) {
    parts.push_back(Part(whole, axis, size == -1 ? whole[axis.value_or(0)] - given : size));
  }
  SetParts(call, call.input(0), axis, parts);
}

void DynamicPartition(ShapeCall call) {
  const int index_rank = call.input(1).rank();
  if (index_rank < 0) return;
  const Shape part = Concatenate({{Dim()}, From(call.input_shape(0), index_rank)});
  SetShapes(call, std::vector(call.output_count(), part));
}

/// One more than the largest of the indices in the first `count` inputs.
Dim StitchedLength(ShapeCall call, size_t count) {
  int64_t largest = -1;
  for (size_t slot = 0; slot < count; ++slot) {
    const auto indices = call.input(slot).ints();
    if (!indices) return {};
    for (const int64_t index : *indices) largest = std::max(largest, index);
  }
  return Dim(largest) + 1;
}

/// The values of a stitched vector. A later input overwrites an earlier one.
std::optional<std::vector<Dim>> StitchedValues(ShapeCall call, size_t count, const Shape& result) {
  const int64_t length = result[0].value_or(-1);
  if (result.rank() != 1 || length < 0 || length > GRAPNEL_MAX_FOLLOWED_VALUES) return std::nullopt;
  std::vector<Dim> values(length);
  for (size_t slot = 0; slot < count; ++slot) {
    const auto indices = call.input(slot).ints();
    const auto data = call.input(count + slot).values();
    if (!indices || !data || indices->size() != data->size()) return std::nullopt;
    for (size_t i = 0; i < data->size(); ++i) {
      if ((*indices)[i] < 0) return std::nullopt;
      values[(*indices)[i]] = (*data)[i];
    }
  }
  return values;
}

void DynamicStitch(ShapeCall call) {
  const size_t count = call.input_count() / 2;
  Shape row = Shape::Unknown();
  for (size_t slot = 0; slot < count; ++slot) {
    const int index_rank = call.input(slot).rank();
    if (index_rank >= 0) row = Refine(row, From(call.input_shape(count + slot), index_rank));
  }
  const Shape result = Concatenate({{StitchedLength(call, count)}, row});
  if (call.op() == "ParallelDynamicStitch") return call.SetOutput(0, result);
  call.SetOutput(0, WithValues(result, StitchedValues(call, count, result)));
}

constexpr ShapeRule kJoinRules[] = {
    {"Pack", Pack},
    {"Concat", Concat},
    {"ConcatV2", ConcatV2},
    {"ConcatOffset", ConcatOffset},
    {"Unpack", Unpack},
    {"Split", Split},
    {"SplitV", SplitV},
    {"DynamicPartition", DynamicPartition},
    {"DynamicStitch ParallelDynamicStitch", DynamicStitch},
};

}  // namespace

constinit const ShapeFunctions kJoinShapes = {"join_shapes", "Ops that join tensors or split them.",
                                              kJoinRules};

}  // namespace grapnel::shapes
