// TensorLists. A list's facts hold a shape that all its elements have, and its length.
//
// A new list is unwritten, and its element is the shape that it declares. The first item then says
// what the rest of the shape is, and later items can only take from that. The kernels make up zeros
// for a slot that was never set, from the declared shape and the reading op's own `element_shape`,
// and where those leave a size open, from the items that are set.
#include <algorithm>

#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

Facts ListOf(const Shape& element, Dim length, bool is_unwritten = false) {
  return Facts(Shape{}).Holding(element, AsSize(length), is_unwritten);
}

/// The shape that an `element_shape` operand spells. The scalar -1 is an unknown rank.
Shape ElementShape(Facts sizes) {
  return sizes.rank() == 1 ? ShapeFromSizes(sizes) : Shape::Unknown();
}

/// Whether every size that `ElementShape` leaves unknown is open when the graph runs, too.
bool IsFollowed(Facts sizes) {
  const auto values = sizes.values();
  return values && std::ranges::none_of(*values, IsUnknown);
}

Facts NewList(Facts element_shape, Dim length) {
  return ListOf(ElementShape(element_shape), length, IsFollowed(element_shape));
}

Facts WithItem(Facts list, const Shape& item, Dim length) {
  const Facts element = list.element();
  if (list.is_unwritten()) return ListOf(Refine(element.shape(), item), length);
  return ListOf(element.Join(item).shape(), length);
}

/// The shape of one item as it is read. The op's `element_shape` decides it if the slot was never
/// set, and is not checked if it was.
Shape Item(Facts list, Facts element_shape) {
  const Shape element = list.element().shape();
  if (!IsFollowed(element_shape)) return Shape::Unknown();
  return list.element().Join(Refine(ElementShape(element_shape), element)).shape();
}

/// The shape of each item when several are stacked, which does check `element_shape`.
Shape StackedItem(Facts list, Facts element_shape) {
  const Shape requested = ElementShape(element_shape);
  return IsFollowed(element_shape) ? Refine(requested, list.element().shape()) : requested;
}

void Empty(ShapeCall call) { call.SetOutput(0, NewList(call.input(0), 0)); }
void Reserve(ShapeCall call) { call.SetOutput(0, NewList(call.input(0), call.input(1).scalar())); }

void FromTensor(ShapeCall call) {
  const Shape tensor = call.input_shape(0);
  const Shape declared = ElementShape(call.input(1));
  call.SetOutput(0, ListOf(Refine(From(tensor, 1), declared), tensor[0]));
}

void ListScatter(ShapeCall call) {
  const Facts list = NewList(call.input(2), Dim());
  call.SetOutput(0, WithItem(list, From(call.input_shape(0), 1), Dim()));
}

void SetItem(ShapeCall call) {
  const Facts list = call.input(0);
  const bool may_grow = call.attr("resize_if_index_out_of_bounds").boolean();
  call.SetOutput(0, WithItem(list, call.input_shape(2), may_grow ? Dim() : list.length()));
}

void PushBack(ShapeCall call) {
  const Facts list = call.input(0);
  call.SetOutput(0, WithItem(list, call.input_shape(1), list.length() + 1));
}

Facts WithLength(Facts list, Dim length) {
  return ListOf(list.element().shape(), length, list.is_unwritten());
}

void PopBack(ShapeCall call) {
  const Facts list = call.input(0);
  call.SetOutput(0, WithLength(list, list.length() - 1));
  call.SetOutput(1, Item(list, call.input(1)));
}

void Resize(ShapeCall call) {
  call.SetOutput(0, WithLength(call.input(0), call.input(1).scalar()));
}
void GetItem(ShapeCall call) { call.SetOutput(0, Item(call.input(0), call.input(2))); }

void Stack(ShapeCall call) {
  const Facts list = call.input(0);
  const Dim length = Refine(AsSize(call.attr("num_elements").integer()), list.length());
  call.SetOutput(0, Concatenate({{length}, StackedItem(list, call.input(1))}));
}

void ListGather(ShapeCall call) {
  const Dim count = call.input_shape(1).elements();
  call.SetOutput(0, Concatenate({{count}, StackedItem(call.input(0), call.input(2))}));
}

void ListConcat(ShapeCall call) { SetShapes(call, {Shape::Unknown(), {call.input(0).length()}}); }

void Length(ShapeCall call) {
  call.SetOutput(0, WithValues({}, std::vector{FitToType(call.input(0).length(), DType::kInt32)}));
}

constexpr ShapeRule kTensorListRules[] = {
    {"EmptyTensorList", Empty},
    {"TensorListReserve", Reserve},
    {"TensorListFromTensor", FromTensor},
    {"TensorListScatter TensorListScatterV2", ListScatter},
    {"TensorListSetItem", SetItem},
    {"TensorListPushBack", PushBack},
    {"TensorListPopBack", PopBack},
    {"TensorListResize", Resize},
    {"TensorListGetItem", GetItem},
    {"TensorListStack", Stack},
    {"TensorListGather", ListGather},
    {"TensorListConcat TensorListConcatV2", ListConcat},
    {"TensorListLength", Length},
    {"TensorListScatterIntoExistingList TensorListSplit", Like<kScalar>},
};

}  // namespace

constinit const ShapeFunctions kTensorListShapes = {"tensor_list_shapes", "TensorLists.",
                                                    kTensorListRules};

}  // namespace grapnel::shapes
