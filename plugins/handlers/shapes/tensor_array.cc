// TensorArrays. The handle's facts hold the declared element shape, and the length if it is fixed.
//
// An array is changed in place, so a read may see a write that its flow does not come from. What a
// write shows is therefore followed along the flow only in an array with
// `identical_element_shapes`, where any one element speaks for all.
#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

void Create(ShapeCall call) {
  const Shape declared = call.attr("element_shape").shape();
  const Dim length = call.attr("dynamic_size").boolean() ? Dim() : AsSize(call.input(0).scalar());
  call.SetOutput(0, Facts(Shape{2}).Holding(declared, length));
  const bool identical = call.attr("identical_element_shapes").boolean();
  call.SetOutput(1, identical ? Facts(Shape{}).Holding(declared, Dim(), true) : Shape{});
}

Facts Flow(ShapeCall call) { return call.input(call.input_count() - 1); }

Shape Element(ShapeCall call) {
  const Facts handle = call.input(0);
  // A gradient array is read with the flow of the forward array, whose elements may differ.
  if (handle.rank() < 0) return Shape::Unknown();
  return Refine(handle.element().shape(), Flow(call).element().shape());
}

void SetWritten(ShapeCall call, const Shape& item) {
  const Facts flow = Flow(call);
  const Facts scalar = Shape{};
  if (call.input(0).rank() < 0) return call.SetOutput(0, scalar);
  const Shape known = flow.element().shape();
  call.SetOutput(0, scalar.Holding(flow.is_unwritten() ? Refine(known, item) : known));
}

void Write(ShapeCall call) { SetWritten(call, call.input_shape(2)); }
void ArrayScatter(ShapeCall call) { SetWritten(call, From(call.input_shape(2), 1)); }
void Read(ShapeCall call) { call.SetOutput(0, Element(call)); }

void ArrayGather(ShapeCall call) {
  const Shape element = Refine(call.attr("element_shape").shape(), Element(call));
  call.SetOutput(0, Concatenate({{call.input_shape(1)[0]}, element}));
}

void ArrayConcat(ShapeCall call) {
  const Shape row = Refine(call.attr("element_shape_except0").shape(), From(Element(call), 1));
  SetShapes(call, {Concatenate({{Dim()}, row}), {call.input(0).length()}});
}

void ArraySize(ShapeCall call) {
  call.SetOutput(0, WithValues({}, std::vector{call.input(0).length()}));
}

void Gradient(ShapeCall call) { SetShapes(call, {Shape::Unknown(), {}}); }

constexpr ShapeRule kTensorArrayRules[] = {
    {"TensorArrayV3", Create},
    {"TensorArrayWriteV3", Write},
    {"TensorArrayScatterV3", ArrayScatter},
    {"TensorArraySplitV3", Like<kScalar>},
    {"TensorArrayReadV3", Read},
    {"TensorArrayGatherV3", ArrayGather},
    {"TensorArrayConcatV3", ArrayConcat},
    {"TensorArraySizeV3", ArraySize},
    {"TensorArrayGradV3 TensorArrayGradWithShape", Gradient},
    {"StackPush StackPushV2", Like<1>},
};

}  // namespace

constinit const ShapeFunctions kTensorArrayShapes = {"tensor_array_shapes",
                                                     "TensorArrays and stacks.", kTensorArrayRules};

}  // namespace grapnel::shapes
