// TensorLists, TensorArrays, stacks and optionals. A list is a value and the next two are state,
// but all hold their elements alike.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "host/interpreter/builtins.h"
#include "host/interpreter/numbers.h"

namespace grapnel::host {
namespace {

struct Container : Object {
  DType type = GRAPNEL_DT_INVALID;
  PartialShape element_shape;
  // A dead one was never written, and reads as zeros.
  std::vector<Value> elements;
  // Of a TensorArray.
  bool may_grow = false;
  // Of a TensorArray or a stack.
  bool is_state = false;
  // Of the containers that it has held.
  int nesting = 0;
};

// Letting go of a container takes a frame of the stack for each that lies within another.
constexpr int kMaxNesting = 64;

// State could come to hold itself, and would never be let go.
absl::Status Admit(Container& container, const Value& element) {
  const auto* inner = element.As<Container>();
  if (inner == nullptr) return absl::OkStatus();
  if (inner->is_state) return Unsupported("it puts a stack or a TensorArray in a container");
  if (inner->nesting == kMaxNesting) return PastLimit("containers nest deeper than ", kMaxNesting);
  container.nesting = std::max(container.nesting, inner->nesting + 1);
  return absl::OkStatus();
}

using Indices = std::vector<int64_t>;

absl::StatusOr<PartialShape> ShapeIn(const OpRun& op, size_t slot) {
  ASSIGN_OR_RETURN(const Indices sizes, op.integers(slot));
  if (op.inputs[slot].tensor->rank == 0) return PartialShape();
  return PartialShape(Dims(sizes.begin(), sizes.end()));
}

absl::Status Refine(PartialShape& shape, const PartialShape& other) {
  if (!shape) shape = other;
  if (!other) return absl::OkStatus();
  bool fits = shape->size() == other->size();
  for (size_t axis = 0; fits && axis < other->size(); ++axis) {
    int64_t& size = (*shape)[axis];
    if (size < 0) size = (*other)[axis];
    fits = (*other)[axis] < 0 || (*other)[axis] == size;
  }
  return fits ? absl::OkStatus() : Error("the shapes of the elements differ");
}

PartialShape ShapeOf(const Tensor& tensor) {
  return Dims(tensor.shape().begin(), tensor.shape().end());
}

absl::Status Resize(const OpRun& op, Container& container, int64_t size) {
  if (size < 0) return Error("the size is negative");
  if (size > kMaxContainerSize)
    return PastLimit("it holds more than ", kMaxContainerSize, " elements");
  RETURN_IF_ERROR(op.interpreter.Charge(std::abs(size - std::ssize(container.elements))));
  container.elements.resize(size);
  return absl::OkStatus();
}

absl::Status CheckIndex(const Container& container, int64_t index) {
  if (index >= 0 && index < std::ssize(container.elements)) return absl::OkStatus();
  return Error("the index ", index, " lies outside ", container.elements.size(), " elements");
}

absl::Status Put(const OpRun& op, Container& container, int64_t index, Value element, bool grows) {
  if (grows && index >= std::ssize(container.elements))
    RETURN_IF_ERROR(Resize(op, container, std::min(index, kMaxContainerSize) + 1));
  RETURN_IF_ERROR(CheckIndex(container, index));
  if (element.tensor && (element.tensor->dtype != container.type ||
                         !Allows(container.element_shape, element.tensor->shape()))) {
    return Error("the element is of another type or shape");
  }
  RETURN_IF_ERROR(Admit(container, element));
  container.elements[index] = std::move(element);
  return absl::OkStatus();
}

// What `hint` and the elements that were written say of one that was not.
absl::StatusOr<TensorPtr> ZeroElement(const Container& container, const PartialShape& hint) {
  PartialShape shape = container.element_shape;
  RETURN_IF_ERROR(Refine(shape, hint));
  for (const Value& element : container.elements) {
    if (shape && ElementCount(*shape)) break;
    if (element.tensor) RETURN_IF_ERROR(Refine(shape, ShapeOf(*element.tensor)));
  }
  TensorPtr zeros = shape ? ZerosOf(container.type, *shape) : nullptr;
  if (!zeros) return Error("the shape of an element that was never written is not known");
  return zeros;
}

absl::Status GiveElement(OpRun& op, size_t port, const Container& container, int64_t index,
                         const PartialShape& hint) {
  RETURN_IF_ERROR(CheckIndex(container, index));
  if (container.type != op.node.typing->outputs[port]) return Error("it is of another type");
  op.outputs[port] = container.elements[index];
  if (!op.outputs[port].is_dead()) return absl::OkStatus();
  ASSIGN_OR_RETURN(op.outputs[port].tensor, ZeroElement(container, hint));
  return absl::OkStatus();
}

Indices Counting(int64_t count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

// The elements of `parts`, one after the other, as a tensor of these sizes.
TensorPtr Joined(DType type, const Dims& dims, std::span<const TensorPtr> parts, int64_t limit) {
  if (type == GRAPNEL_DT_STRING) {
    if (ElementCount(dims).value_or(INT64_MAX) > kMaxContainerSize) return nullptr;
    for (const TensorPtr& part : parts) {
      if ((limit -= TextBytes(*part)) < 0) return nullptr;
    }
    std::vector<std::string> strings;
    for (const TensorPtr& part : parts) {
      for (int64_t i = 0; i < part->elements; ++i) strings.emplace_back(part->element(i));
    }
    return Tensor::FromStrings(dims, std::move(strings));
  }
  TensorPtr whole = Tensor::Allocate(type, dims, -1, limit);
  if (!whole) return nullptr;
  char* out = static_cast<char*>(whole->writable_data());
  for (const TensorPtr& part : parts)
    out = std::ranges::copy(part->Expanded()->stored_bytes(), out).out;
  return whole;
}

absl::Status GiveStacked(OpRun& op, const Container& container, const Indices& indices,
                         PartialShape shape) {
  if (container.type != op.node.output_type(0)) return Error("it is of another type");
  RETURN_IF_ERROR(Refine(shape, container.element_shape));
  std::vector<TensorPtr> parts;
  for (const int64_t index : indices) {
    RETURN_IF_ERROR(CheckIndex(container, index));
    parts.emplace_back();
    if (container.elements[index].is_dead()) continue;
    ASSIGN_OR_RETURN(parts.back(), TensorIn(container.elements[index]));
    RETURN_IF_ERROR(Refine(shape, ShapeOf(*parts.back())));
  }
  const TensorPtr zeros = shape ? ZerosOf(container.type, *shape) : nullptr;
  if (!zeros) return Error("the shape of the elements is not known");
  std::ranges::replace(parts, TensorPtr(), zeros);
  shape->insert(shape->begin(), std::ssize(parts));
  RETURN_IF_ERROR(
      op.Give(0, Joined(container.type, *shape, parts, op.interpreter.limits.tensor_bytes)));
  return op.interpreter.Charge(op.outputs[0].tensor->elements);
}

// Along their first axis. The second output is the length of each.
absl::Status RunConcat(OpRun& op) {
  ASSIGN_OR_RETURN(const Container* const container, op.object<Container>(0));
  std::vector<TensorPtr> parts;
  Indices lengths;
  PartialShape shape;
  for (const Value& element : container->elements) {
    if (element.is_dead()) return Unsupported("an element was never written");
    ASSIGN_OR_RETURN(parts.emplace_back(), TensorIn(element));
    PartialShape rest = ShapeOf(*parts.back());
    if (rest->empty()) return Error("an element is a scalar");
    lengths.push_back(std::exchange(rest->front(), -1));
    RETURN_IF_ERROR(Refine(shape, rest));
    if (lengths.back() > kMaxMessageBytes) return op.Give(0, nullptr);
  }
  if (!shape || container->type != op.node.output_type(0))
    return Unsupported("it has no elements of its type");
  shape->front() = std::reduce(lengths.begin(), lengths.end());
  RETURN_IF_ERROR(
      op.Give(0, Joined(container->type, *shape, parts, op.interpreter.limits.tensor_bytes)));
  return op.Give(1, FromIntegers(GRAPNEL_DT_INT64, Dims{std::ssize(lengths)}, lengths));
}

// Row i of the tensor in `slot` goes to `indices[i]`, or without them to i. Nothing is copied.
absl::Status PutRows(const OpRun& op, Container& container, size_t slot,
                     std::optional<Indices> indices, bool grows) {
  ASSIGN_OR_RETURN(const TensorPtr tensor, op.tensor(slot));
  if (tensor->rank == 0 || (indices && std::ssize(*indices) != tensor->dims[0]))
    return Error("it has not one row for each index");
  if (!indices) {
    RETURN_IF_ERROR(Resize(op, container, tensor->dims[0]));
    indices = Counting(tensor->dims[0]);
  }
  const auto dims = tensor->shape().subspan(1);
  const int64_t width = ElementCount(dims).value_or(0);
  for (int64_t row = 0; row < tensor->dims[0]; ++row) {
    const int64_t first = std::min(row * width, std::max<int64_t>(tensor->stored - 1, 0));
    const char* data = static_cast<const char*>(tensor->data) + first * tensor->element_size();
    Value element = {Tensor::View(tensor->dtype, dims, tensor->stored - first, data, tensor)};
    RETURN_IF_ERROR(Put(op, container, (*indices)[row], std::move(element), grows));
  }
  return absl::OkStatus();
}

Container& GiveNew(OpRun& op, DType type, PartialShape element_shape) {
  const auto container = std::make_shared<Container>();
  container->type = type;
  container->element_shape = std::move(element_shape);
  op.outputs[0].object = container;
  return *container;
}

absl::Status RunLength(OpRun& op) {
  ASSIGN_OR_RETURN(const Container* const container, op.object<Container>(0));
  return op.Give(0, ScalarOf(GRAPNEL_DT_INT32, std::ssize(container->elements)));
}

// TensorLists.

absl::StatusOr<Container*> GiveNewList(OpRun& op, size_t shape_slot) {
  ASSIGN_OR_RETURN(PartialShape shape, ShapeIn(op, shape_slot));
  return &GiveNew(op, static_cast<DType>(op.number("element_dtype")), std::move(shape));
}

// Makes the first input the first output, to be changed: a copy, unless nothing else holds it.
absl::StatusOr<Container*> GiveChangedList(OpRun& op) {
  ASSIGN_OR_RETURN(const Container* const list, op.object<Container>(0));
  if (op.inputs[0].object.use_count() > 1) {
    RETURN_IF_ERROR(op.interpreter.Charge(std::ssize(list->elements)));
    op.inputs[0].object = std::make_shared<Container>(*list);
  }
  op.outputs[0] = std::move(op.inputs[0]);
  return op.outputs[0].As<Container>();
}

absl::Status RunEmptyList(OpRun& op) { return GiveNewList(op, 0).status(); }

absl::Status RunReserve(OpRun& op) {
  ASSIGN_OR_RETURN(Container* const list, GiveNewList(op, 0));
  ASSIGN_OR_RETURN(const int64_t size, op.integer(1));
  return Resize(op, *list, size);
}

absl::Status RunFromTensor(OpRun& op) {
  ASSIGN_OR_RETURN(Container* const list, GiveNewList(op, 1));
  return PutRows(op, *list, 0, std::nullopt, false);
}

absl::Status RunListScatter(OpRun& op) {
  ASSIGN_OR_RETURN(Container* const list, GiveNewList(op, 2));
  ASSIGN_OR_RETURN(Indices indices, op.integers(1));
  if (op.inputs.size() > 3) {
    ASSIGN_OR_RETURN(const int64_t size, op.integer(3));
    RETURN_IF_ERROR(Resize(op, *list, std::max<int64_t>(size, 0)));
  }
  return PutRows(op, *list, 0, std::move(indices), true);
}

absl::Status RunScatterInto(OpRun& op) {
  ASSIGN_OR_RETURN(Container* const list, GiveChangedList(op));
  ASSIGN_OR_RETURN(Indices indices, op.integers(2));
  return PutRows(op, *list, 1, std::move(indices), true);
}

absl::Status RunSetItem(OpRun& op) {
  ASSIGN_OR_RETURN(Container* const list, GiveChangedList(op));
  ASSIGN_OR_RETURN(const int64_t index, op.integer(1));
  return Put(op, *list, index, std::move(op.inputs[2]),
             op.number("resize_if_index_out_of_bounds") != 0);
}

absl::Status RunPushBack(OpRun& op) {
  ASSIGN_OR_RETURN(Container* const list, GiveChangedList(op));
  return Put(op, *list, std::ssize(list->elements), std::move(op.inputs[1]), true);
}

absl::Status RunPopBack(OpRun& op) {
  ASSIGN_OR_RETURN(Container* const list, GiveChangedList(op));
  ASSIGN_OR_RETURN(const PartialShape hint, ShapeIn(op, 1));
  RETURN_IF_ERROR(GiveElement(op, 1, *list, std::ssize(list->elements) - 1, hint));
  list->elements.pop_back();
  return absl::OkStatus();
}

absl::Status RunListResize(OpRun& op) {
  ASSIGN_OR_RETURN(Container* const list, GiveChangedList(op));
  ASSIGN_OR_RETURN(const int64_t size, op.integer(1));
  return Resize(op, *list, size);
}

absl::Status RunGetItem(OpRun& op) {
  ASSIGN_OR_RETURN(const Container* const list, op.object<Container>(0));
  ASSIGN_OR_RETURN(const int64_t index, op.integer(1));
  ASSIGN_OR_RETURN(const PartialShape hint, ShapeIn(op, 2));
  return GiveElement(op, 0, *list, index, hint);
}

absl::Status RunListStack(OpRun& op) {
  ASSIGN_OR_RETURN(const Container* const list, op.object<Container>(0));
  ASSIGN_OR_RETURN(PartialShape hint, ShapeIn(op, 1));
  const int64_t expected = op.number("num_elements");
  if (expected != -1 && expected != std::ssize(list->elements))
    return Error("the list has ", list->elements.size(), " elements, not ", expected);
  return GiveStacked(op, *list, Counting(std::ssize(list->elements)), std::move(hint));
}

absl::Status RunListGather(OpRun& op) {
  ASSIGN_OR_RETURN(const Container* const list, op.object<Container>(0));
  ASSIGN_OR_RETURN(const Indices indices, op.integers(1));
  ASSIGN_OR_RETURN(PartialShape hint, ShapeIn(op, 2));
  return GiveStacked(op, *list, indices, std::move(hint));
}

absl::Status RunElementShape(OpRun& op) {
  ASSIGN_OR_RETURN(const Container* const list, op.object<Container>(0));
  const PartialShape& shape = list->element_shape;
  const DType type = op.node.output_type(0);
  return op.Give(0,
                 shape ? FromIntegers(type, Dims{std::ssize(*shape)}, *shape) : ScalarOf(type, -1));
}

// TensorArrays and stacks. The flow of an array is a scalar that only orders its ops.

absl::Status RunArray(OpRun& op) {
  Container& array = GiveNew(op, static_cast<DType>(op.number("dtype")), op.shape("element_shape"));
  array.is_state = true;
  array.may_grow = op.number("dynamic_size") != 0;
  ASSIGN_OR_RETURN(const int64_t size, op.integer(0));
  RETURN_IF_ERROR(Resize(op, array, size));
  return op.Give(1, ZerosOf(GRAPNEL_DT_FLOAT, {}));
}

absl::Status RunArrayWrite(OpRun& op) {
  ASSIGN_OR_RETURN(Container* const array, op.object<Container>(0));
  ASSIGN_OR_RETURN(const int64_t index, op.integer(1));
  if (CheckIndex(*array, index).ok() && !array->elements[index].is_dead())
    return Error("element ", index, " is written twice");
  op.outputs[0] = op.inputs.back();
  return Put(op, *array, index, std::move(op.inputs[2]), array->may_grow);
}

absl::Status RunArrayScatter(OpRun& op) {
  ASSIGN_OR_RETURN(Container* const array, op.object<Container>(0));
  ASSIGN_OR_RETURN(Indices indices, op.integers(1));
  op.outputs[0] = op.inputs.back();
  return PutRows(op, *array, 2, std::move(indices), array->may_grow);
}

absl::Status RunArrayRead(OpRun& op) {
  ASSIGN_OR_RETURN(const Container* const array, op.object<Container>(0));
  ASSIGN_OR_RETURN(const int64_t index, op.integer(1));
  return GiveElement(op, 0, *array, index, std::nullopt);
}

absl::Status RunArrayGather(OpRun& op) {
  ASSIGN_OR_RETURN(const Container* const array, op.object<Container>(0));
  ASSIGN_OR_RETURN(const Indices indices, op.integers(1));
  return GiveStacked(op, *array, indices, op.shape("element_shape"));
}

absl::Status RunStack(OpRun& op) {
  GiveNew(op, static_cast<DType>(op.number("elem_type")), std::nullopt).is_state = true;
  return absl::OkStatus();
}

absl::Status RunPush(OpRun& op) {
  ASSIGN_OR_RETURN(Container* const stack, op.object<Container>(0));
  op.outputs[0] = op.inputs[1];
  return Put(op, *stack, std::ssize(stack->elements), op.inputs[1], true);
}

absl::Status RunPop(OpRun& op) {
  ASSIGN_OR_RETURN(Container* const stack, op.object<Container>(0));
  RETURN_IF_ERROR(GiveElement(op, 0, *stack, std::ssize(stack->elements) - 1, std::nullopt));
  stack->elements.pop_back();
  return absl::OkStatus();
}

// Optionals, in which the branches of an If hand values to its gradient.

absl::Status RunOptional(OpRun& op) {
  Container& optional = GiveNew(op, GRAPNEL_DT_INVALID, std::nullopt);
  for (const Value& input : op.inputs) RETURN_IF_ERROR(Admit(optional, input));
  optional.elements.assign(op.inputs.begin(), op.inputs.end());
  return absl::OkStatus();
}

absl::Status RunHasValue(OpRun& op) {
  ASSIGN_OR_RETURN(const Container* const optional, op.object<Container>(0));
  return op.Give(0, ScalarOf(GRAPNEL_DT_BOOL, !optional->elements.empty()));
}

absl::Status RunGetValue(OpRun& op) {
  ASSIGN_OR_RETURN(const Container* const optional, op.object<Container>(0));
  const auto fits = [](const Value& value, DType type) {
    return value.tensor ? value.tensor->dtype == type : !value.is_dead();
  };
  if (!std::ranges::equal(optional->elements, op.node.typing->outputs, fits))
    return Error("it holds no such values");
  std::ranges::copy(optional->elements, op.outputs.begin());
  return absl::OkStatus();
}

constexpr BuiltinOp kContainerOps[] = {
    {"EmptyTensorList", RunEmptyList},
    {"TensorListReserve", RunReserve},
    {"TensorListFromTensor", RunFromTensor},
    {"TensorListScatter", RunListScatter},
    {"TensorListScatterV2", RunListScatter},
    {"TensorListScatterIntoExistingList", RunScatterInto},
    {"TensorListSetItem", RunSetItem},
    {"TensorListPushBack", RunPushBack},
    {"TensorListPopBack", RunPopBack},
    {"TensorListResize", RunListResize},
    {"TensorListGetItem", RunGetItem},
    {"TensorListStack", RunListStack},
    {"TensorListGather", RunListGather},
    {"TensorListConcat", RunConcat},
    {"TensorListConcatV2", RunConcat},
    {"TensorListLength", RunLength},
    {"TensorListElementShape", RunElementShape},
    {"TensorArrayV3", RunArray},
    {"TensorArrayWriteV3", RunArrayWrite},
    {"TensorArrayScatterV3", RunArrayScatter},
    {"TensorArrayReadV3", RunArrayRead},
    {"TensorArrayGatherV3", RunArrayGather},
    {"TensorArrayConcatV3", RunConcat},
    {"TensorArraySizeV3", RunLength},
    {"TensorArrayCloseV3", Forward},
    {"StackV2", RunStack},
    {"StackPushV2", RunPush},
    {"StackPopV2", RunPop},
    {"StackCloseV2", Forward},
    {"OptionalFromValue", RunOptional},
    {"OptionalNone", RunOptional},
    {"OptionalHasValue", RunHasValue},
    {"OptionalGetValue", RunGetValue},
};

}  // namespace

std::span<const BuiltinOp> ContainerOps() { return kContainerOps; }

}  // namespace grapnel::host
