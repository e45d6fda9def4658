// Ops that take a box out of a tensor. Out of a vector they also take its values.
#include <algorithm>

#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

/// The indices that a slice takes along one axis: `count` of them, `stride` apart.
struct Run {
  Dim first;
  Dim count;
  Dim stride = 1;
};

std::optional<std::vector<Dim>> ValuesIn(Facts vector, Run run) {
  const auto all = vector.values();
  if (!all || vector.rank() != 1 || !run.count.known()) return std::nullopt;
  if (run.count.value() > std::ssize(*all)) return std::nullopt;
  std::vector<Dim> taken;
  for (int64_t step = 0; step < run.count.value(); ++step) {
    const int64_t index = (run.first + run.stride * step).value_or(-1);
    if (index < 0 || index >= std::ssize(*all)) return std::nullopt;
    taken.push_back((*all)[index]);
  }
  return taken;
}

/// A vector operand as a list in which every index can be read.
Shape Operand(ShapeCall call, size_t slot) {
  auto elements = Elements(call.input(slot));
  return elements ? Shape(std::move(*elements)) : Shape::Unknown();
}

void Slice(ShapeCall call) {
  const Shape input = call.input_shape(0);
  const Shape begin = Operand(call, 1);
  const Shape size = Operand(call, 2);
  Shape result = Shape::OfRank(std::max({input.rank(), begin.rank(), size.rank()}));
  for (int axis = 0; axis < result.rank(); ++axis) {
    if ((input[axis] - begin[axis] - size[axis]).value_or(0) < 0)
      call.Reject("the slice reaches past the input");
    result.dims()[axis] = AsSize(size[axis] == -1 ? input[axis] - begin[axis] : size[axis]);
  }
  call.SetOutput(0, WithValues(result, ValuesIn(call.input(0), {begin[0], result[0]})));
}

/// One entry of a StridedSlice, such as `1:-1:2`. An end that is masked is none.
struct SliceRange {
  std::optional<Dim> begin;
  std::optional<Dim> end;
  Dim stride;
};

Run ResolveKnown(const SliceRange& range, int64_t size) {
  const int64_t stride = range.stride.value();
  // Walking backwards, the place before the first element is -1.
  const int64_t low = stride > 0 ? 0 : -1;
  const int64_t high = size + low;
  const auto place = [&](std::optional<Dim> index, int64_t if_masked) -> Dim {
    if (!index) return if_masked;
    if (!index->known()) return {};
    return std::clamp(index->value() + (index->value() < 0 ? size : 0), low, high);
  };
  const Dim first = place(range.begin, stride > 0 ? low : high);
  const Dim last = place(range.end, stride > 0 ? high : low);
  const Dim distance = stride > 0 ? last - first : first - last;
  if (!distance.known()) return {};
  const int64_t count = distance.value() <= 0 ? 0 : (distance.value() - 1) / std::abs(stride) + 1;
  return {first, count, stride};
}

Run Resolve(const SliceRange& range, Dim size) {
  if (range.stride.value_or(0) == 0) return {};
  if (size.known()) return ResolveKnown(range, size.value());
  const bool forwards = range.stride == 1 && (!range.begin || *range.begin == 0) &&
                        (!range.end || *range.end == size);
  const bool backwards = range.stride == -1 && !range.begin && !range.end;
  return {Dim(), forwards || backwards ? size : Dim(), range.stride};
}

/// The mask attributes of a StridedSlice. On one entry, each outranks those below it.
struct Masks {
  explicit Masks(ShapeCall call)
      : ellipsis(call.attr("ellipsis_mask").integer()),
        new_axis(call.attr("new_axis_mask").integer() & ~ellipsis),
        shrink(call.attr("shrink_axis_mask").integer()),
        begin(call.attr("begin_mask").integer()),
        end(call.attr("end_mask").integer()) {}

  int64_t ellipsis;
  int64_t new_axis;
  int64_t shrink;
  int64_t begin;
  int64_t end;
};

void StridedSlice(ShapeCall call) {
  const Shape input = call.input_shape(0);
  const Shape begin = Operand(call, 1);
  const Shape end = Operand(call, 2);
  const Shape strides = Operand(call, 3);
  const int entries = std::max({begin.rank(), end.rank(), strides.rank()});
  constexpr int kMaskBits = 32;
  if (!input.has_rank() || entries < 0 || entries >= kMaskBits) return;

  const Masks masks(call);
  const auto has = [](int64_t mask, int entry) { return (mask >> entry & 1) != 0; };
  int unnamed_axes = input.rank();
  for (int entry = 0; entry < entries; ++entry) {
    if (!has(masks.ellipsis | masks.new_axis, entry)) --unnamed_axes;
  }
  if (unnamed_axes < 0) return;

  Shape result;
  int axis = 0;
  Run run = {0, input[0]};  // Along the last axis that an entry names.
  const auto keep_unnamed_axes = [&] {
    for (; unnamed_axes > 0; --unnamed_axes) result.dims().push_back(input[axis++]);
  };
  for (int entry = 0; entry < entries; ++entry) {
    if (has(masks.ellipsis, entry)) {
      keep_unnamed_axes();
    } else if (has(masks.new_axis, entry)) {
      result.dims().emplace_back(1);
    } else if (has(masks.shrink, entry)) {
      run = {begin[entry] + (begin[entry].value_or(0) < 0 ? input[axis] : 0), 1};
      ++axis;
    } else {
      SliceRange range = {.stride = strides[entry]};
      if (!has(masks.begin, entry)) range.begin = begin[entry];
      if (!has(masks.end, entry)) range.end = end[entry];
      run = Resolve(range, input[axis++]);
      result.dims().push_back(run.count);
    }
  }
  keep_unnamed_axes();
  call.SetOutput(0, WithValues(result, ValuesIn(call.input(0), run)));
}

constexpr ShapeRule kSliceRules[] = {
    {"Slice", Slice},
    {"StridedSlice", StridedSlice},
    {"StridedSliceGrad", SizedBy<0>},
    {"TensorStridedSliceUpdate", Like<0>},
};

}  // namespace

constinit const ShapeFunctions kSliceShapes = {"slice_shapes", "Slice and StridedSlice.",
                                               kSliceRules};

}  // namespace grapnel::shapes
