// Ops that read a tensor's shape, or leave its elements as they are under another shape.
#include <algorithm>

#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

void Forward(ShapeCall call) { call.SetOutput(0, call.input(0)); }

void IdentityN(ShapeCall call) {
  for (size_t port = 0; port < call.output_count(); ++port) call.SetOutput(port, call.input(port));
}

/// Gives output 0 the values of input 0.
void SetReshaped(ShapeCall call, const Shape& shape) {
  call.SetOutput(0, WithValues(shape, call.input(0).values()));
}

void EnsureShape(ShapeCall call) {
  if (Differ(call.attr("shape").shape(), call.input_shape(0)))
    call.Reject("it wants another shape");
  SetReshaped(call, Refine(call.attr("shape").shape(), call.input_shape(0)));
}

void ShapeOf(ShapeCall call) {
  for (size_t port = 0; port < call.output_count(); ++port) {
    call.SetOutput(port, SizesOf(call.input_shape(port), call.output_type(port)));
  }
}

void Size(ShapeCall call) {
  const Dim count = FitToType(call.input_shape(0).elements(), call.output_type());
  call.SetOutput(0, WithValues({}, std::vector{count}));
}

void Rank(ShapeCall call) {
  call.SetOutput(0, WithValues({}, std::vector{AsSize(call.input(0).rank())}));
}

/// A product of sizes.
struct Factors {
  explicit Factors(const Shape& shape) {
    for (const Dim size : shape.dims()) {
      if (size.known()) {
        number = number * size;
      } else {
        open.push_back(size);
      }
    }
  }

  Dim number = 1;
  std::vector<Dim> open;
};

/// The size that Reshape puts in the place of -1, beside the sizes `others`.
///
/// If one of those is 0, the kernel leaves every 0 out of both products. A symbol that cancels is
/// left out of both, so a number that remains is still right. A symbol that remains is not: it may
/// be 0 too, and then counts as 1.
Dim MissingSize(const Shape& input, const Shape& others) {
  Factors total(input);
  const Factors given(others);
  if (!input.has_rank() || given.number.value_or(0) == 0) return {};
  if (total.number == 0) return given.open.empty() ? 0 : Dim();
  if (!total.number.known() || total.number.value() % given.number.value() != 0) return {};

  for (const Dim symbol : given.open) {
    const auto match = std::find(total.open.begin(), total.open.end(), symbol);
    if (match == total.open.end()) return {};
    total.open.erase(match);
  }
  if (!given.open.empty() && !total.open.empty()) return {};
  return total.number / given.number * Shape(total.open).elements();
}

Shape ReshapedShape(const Shape& input, Facts sizes) {
  const auto requested = Elements(sizes);
  if (!requested) return Shape::Unknown();
  Shape result = ShapeFromSizes(sizes);
  const auto gap = std::ranges::find_if(result.dims(), IsUnknown);
  if (gap == result.dims().end()) return result;

  const int64_t axis = gap - result.dims().begin();
  const Shape others = WithoutAxis(result, axis);
  // An entry that is not followed is -1 or the very size that -1 would give, unless another is 0.
  if ((*requested)[axis] == -1 || others.known()) *gap = MissingSize(input, others);
  return result;
}

bool CannotReshape(Dim elements, Facts sizes) {
  const auto requested = elements.value_or(0) > 0 ? sizes.ints() : std::nullopt;
  if (!requested) return false;
  Dim given = 1;
  for (const int64_t size : *requested) given = size == -1 ? given : given * size;
  if (std::ranges::count(*requested, -1) == 0) return Differ(given, elements);
  return given.value_or(0) > 0 && elements.value() % given.value() != 0;
}

void Reshape(ShapeCall call) {
  if (CannotReshape(call.input_shape(0).elements(), call.input(1)))
    call.Reject("the new shape holds another number of elements");
  SetReshaped(call, ReshapedShape(call.input_shape(0), call.input(1)));
}

void QuantizedReshape(ShapeCall call) {
  SetShapes(call, {ReshapedShape(call.input_shape(0), call.input(1)), {}, {}});
}

void ExpandDims(ShapeCall call) {
  SetReshaped(call, WithAxis(call.input_shape(0), call.input(1).scalar(), 1));
}

void Squeeze(ShapeCall call) {
  const Shape input = call.input_shape(0);
  const auto listed = call.attr("squeeze_dims").ints();
  if (!input.has_rank() || (listed.empty() && !input.known())) return;
  Shape result;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const auto names_axis = [&](int64_t name) {
      return name == axis || name == axis - input.rank();
    };
    const bool goes = listed.empty() ? input[axis] == 1 : std::ranges::any_of(listed, names_axis);
    if (goes && Differ(input[axis], 1)) call.Reject("it squeezes an axis whose size is not 1");
    if (!goes) result.dims().push_back(input[axis]);
  }
  SetReshaped(call, result);
}

void Bitcast(ShapeCall call) {
  const auto from = static_cast<int64_t>(SizeOf(call.input_type(0)));
  const auto to = static_cast<int64_t>(SizeOf(call.output_type()));
  if (from == 0 || to == 0) return;
  const Shape input = call.input_shape(0);
  if (from == to) return call.SetOutput(0, input);
  call.SetOutput(0, from > to ? WithAxis(input, -1, from / to) : Before(input, -1));
}

constexpr ShapeRule kReshapeRules[] = {
    {"DebugGradientIdentity DeepCopy GuaranteeConst Identity PreventGradient Print RefIdentity "
     "Snapshot StopGradient",
     Forward},
    {"IdentityN", IdentityN},
    {"EnsureShape", EnsureShape},
    {"Shape ShapeN", ShapeOf},
    {"Size", Size},
    {"Rank", Rank},
    {"Reshape", Reshape},
    {"QuantizedReshape", QuantizedReshape},
    {"ExpandDims", ExpandDims},
    {"Squeeze", Squeeze},
    {"Bitcast", Bitcast},
};

}  // namespace

constinit const ShapeFunctions kReshapeShapes = {
    "reshape_shapes", "Ops that read a shape, or give the same elements another.", kReshapeRules};

}  // namespace grapnel::shapes
