// Element-wise ops. Those that shape computations use also follow integer values.
#include <algorithm>

#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

using Arithmetic = Dim (*)(Dim, Dim);

bool IsPositive(Dim value) { return value.value_or(0) > 0; }
bool IsNotNegative(Dim value) { return value.is_symbol() || value.value_or(-1) >= 0; }
bool AreKnown(Dim a, Dim b) { return a.known() && b.known(); }

Dim Add(Dim a, Dim b) { return a + b; }
Dim Subtract(Dim a, Dim b) { return a - b; }
Dim Multiply(Dim a, Dim b) { return a * b; }

/// Every kind of division agrees where the quotient is not negative.
Dim Divide(Dim a, Dim b) { return b == 1 || (IsNotNegative(a) && IsPositive(b)) ? a / b : Dim(); }

Dim FloorMod(Dim a, Dim b) {
  if (b == 1) return 0;
  if (!a.known() || !IsPositive(b)) return {};
  const int64_t remainder = a.value() % b.value();
  return remainder < 0 ? remainder + b.value() : remainder;
}

/// 1 or 0 where it can be told.
Dim LessEqual(Dim a, Dim b) {
  if (AreKnown(a, b)) return a.value() <= b.value();
  if (a == b || (a.value_or(1) <= 0 && b.is_symbol())) return 1;
  return a.is_symbol() && b.value_or(0) < 0 ? 0 : Dim();
}
Dim Not(Dim truth) { return Dim(1) - truth; }
Dim GreaterEqual(Dim a, Dim b) { return LessEqual(b, a); }
Dim Greater(Dim a, Dim b) { return Not(LessEqual(a, b)); }
Dim Less(Dim a, Dim b) { return Not(LessEqual(b, a)); }
Dim Equal(Dim a, Dim b) { return LessEqual(a, b) * LessEqual(b, a); }
Dim NotEqual(Dim a, Dim b) { return Not(Equal(a, b)); }
Dim Or(Dim a, Dim b) { return Not(Not(a) * Not(b)); }
Dim Maximum(Dim a, Dim b) { return LessEqual(a, b) == 1 ? b : LessEqual(b, a) == 1 ? a : Dim(); }
Dim Minimum(Dim a, Dim b) { return LessEqual(a, b) == 1 ? a : LessEqual(b, a) == 1 ? b : Dim(); }

/// The elements of `operand` under the shape `result`, unless that takes a real broadcast.
std::optional<std::vector<Dim>> Spread(Facts operand, const Shape& result) {
  const int64_t count = result.elements().value_or(-1);
  if (count < 0 || count > GRAPNEL_MAX_FOLLOWED_VALUES) return std::nullopt;
  auto elements = Elements(operand);
  if (elements && elements->size() == 1) return std::vector(count, elements->front());
  return elements && std::ssize(*elements) == count ? elements : std::nullopt;
}

Shape BroadcastInputs(ShapeCall call, size_t count) {
  Shape result = call.input_shape(0);
  for (size_t slot = 1; slot < count; ++slot) {
    const Shape next = call.input_shape(slot);
    if (CannotBroadcast(result, next)) call.Reject("the shapes do not broadcast");
    result = Broadcast(result, next);
  }
  return result;
}

void Broadcasting(ShapeCall call) { call.SetOutput(0, BroadcastInputs(call, call.input_count())); }
void QuantizedBinary(ShapeCall call) { SetShapes(call, {BroadcastInputs(call, 2), {}, {}}); }

void Compute(ShapeCall call, Arithmetic arithmetic) {
  const Shape result = BroadcastInputs(call, 2);
  if (!call.input(0).values() && !call.input(1).values()) return call.SetOutput(0, result);
  auto left = Spread(call.input(0), result);
  const auto right = Spread(call.input(1), result);
  if (!left || !right) return call.SetOutput(0, result);
  const DType type = call.output_type() == DType::kBool ? DType::kInt32 : call.output_type();
  for (size_t i = 0; i < left->size(); ++i) {
    (*left)[i] = FitToType(arithmetic((*left)[i], (*right)[i]), type);
  }
  call.SetOutput(0, WithValues(result, left));
}

template <Arithmetic kArithmetic>
void Binary(ShapeCall call) {
  Compute(call, kArithmetic);
}

bool SurelyBroadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return false;
  for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    if (a[-back] != b[-back] && a[-back] != 1 && b[-back] != 1) return false;
  }
  return true;
}

/// Without `incompatible_shape_error`, shapes that do not broadcast give a scalar.
template <Arithmetic kArithmetic>
void Equality(ShapeCall call) {
  if (call.attr("incompatible_shape_error").boolean() ||
      SurelyBroadcast(call.input_shape(0), call.input_shape(1))) {
    Compute(call, kArithmetic);
  }
}

Shape CommonShape(ShapeCall call, size_t first_slot) {
  Shape result = Shape::Unknown();
  for (size_t slot = first_slot; slot < call.input_count(); ++slot) {
    const Shape next = call.input_shape(slot);
    if (Differ(result, next)) call.Reject("the shapes differ");
    result = Refine(result, next);
  }
  return result;
}

void AllAlike(ShapeCall call) { call.SetOutput(0, CommonShape(call, 0)); }

Facts Selection(ShapeCall call, const Shape& result) {
  const Dim only_condition = call.input(0).scalar();
  // Select applies a vector of conditions to rows, where SelectV2 applies it to columns.
  if (!only_condition.known() && result.rank() > 1) return result;
  auto conditions = Spread(call.input(0), result);
  const auto if_true = Spread(call.input(1), result);
  const auto if_false = Spread(call.input(2), result);
  if (!conditions || !if_true || !if_false) return result;
  for (size_t i = 0; Dim & value : *conditions) {
    value = value == 1 ? (*if_true)[i] : value == 0 ? (*if_false)[i] : Dim();
    ++i;
  }
  return WithValues(result, conditions);
}

void Select(ShapeCall call) { call.SetOutput(0, Selection(call, CommonShape(call, 1))); }
void SelectV2(ShapeCall call) { call.SetOutput(0, Selection(call, BroadcastInputs(call, 3))); }

void Cast(ShapeCall call) {
  auto values = call.input(0).values();
  if (!values) return Like<0>(call);
  const DType to = call.output_type();
  if (to != DType::kBool && to != DType::kInt32 && to != DType::kInt64) return Like<0>(call);
  const bool narrows = call.input_type(0) == DType::kInt64 && to == DType::kInt32;
  for (Dim& value : *values) {
    if (narrows && value.is_symbol()) value = Dim();
    value = to == DType::kBool ? NotEqual(value, 0) : FitToType(value, to);
  }
  call.SetOutput(0, WithValues(call.input_shape(0), values));
}

void BroadcastArgs(ShapeCall call) {
  const Shape result = Broadcast(ShapeFromSizes(call.input(0)), ShapeFromSizes(call.input(1)));
  call.SetOutput(0, SizesOf(result, call.output_type()));
}

/// The axes over which each operand's gradient is summed: none if the shapes are equal, else every
/// axis on which it has size 1 or which it lacks.
void BroadcastGradientArgs(ShapeCall call) {
  const Shape operands[] = {ShapeFromSizes(call.input(0)), ShapeFromSizes(call.input(1))};
  const bool equal = operands[0] == operands[1];
  if (!equal && !(operands[0].known() && operands[1].known())) return Like<kVector, kVector>(call);
  const int rank = std::max(operands[0].rank(), operands[1].rank());
  for (size_t port = 0; port < 2; ++port) {
    std::vector<Dim> axes;
    for (int axis = 0; axis < rank && !equal; ++axis) {
      if (operands[port][axis - rank].value_or(1) == 1) axes.emplace_back(axis);
    }
    call.SetOutput(port, Facts({std::ssize(axes)}, axes));
  }
}

/// With an `axis`, the range has one entry for each slice.
void Quantize(ShapeCall call) {
  const int64_t axis = call.attr("axis").integer();
  if (axis < -1) return;
  const Shape range = axis == -1 ? Shape{} : Shape{call.input_shape(0)[axis]};
  SetShapes(call, {call.input_shape(0), range, range});
}

constexpr ShapeRule kElementwiseRules[] = {
    {"Abs Acos Acosh Angle Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 "
     "BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Bucketize Ceil "
     "CheckNumerics CheckNumericsV2 ClipByValue ComplexAbs Conj Cos Cosh Dawsn Digamma Elu Erf "
     "Erfc Erfinv Exp Expint Expm1 Floor FresnelCos FresnelSin Imag Inv Invert IsFinite IsInf "
     "IsNan LeakyRelu Lgamma Log Log1p LogicalNot Ndtri Neg OnesLike PopulationCount Real "
     "Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign Spence "
     "Sqrt Square Tan Tanh ZerosLike",
     Like<0>},
    // These kernels check only that both inputs have as many elements.
    {"InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad", Like<0>},
    {"AccumulateNV2 AddN ApproximateEqual Cross EluGrad LeakyReluGrad Relu6Grad ReluGrad SeluGrad "
     "SoftplusGrad SoftsignGrad",
     AllAlike},
    {"Atan2 Betainc BitwiseAnd BitwiseOr BitwiseXor Complex DivNoNan Igamma IgammaGradA Igammac "
     "LeftShift Mod MulNoNan NextAfter Polygamma Pow RandomGammaGrad RealDiv RightShift "
     "SquaredDifference TruncateMod Xdivy Xlog1py Xlogy Zeta",
     Broadcasting},
    {"Add AddV2", Binary<Add>},
    {"Sub", Binary<Subtract>},
    {"Mul LogicalAnd", Binary<Multiply>},
    {"Div FloorDiv TruncateDiv", Binary<Divide>},
    {"FloorMod", Binary<FloorMod>},
    {"Maximum", Binary<Maximum>},
    {"Minimum", Binary<Minimum>},
    {"Less", Binary<Less>},
    {"LessEqual", Binary<LessEqual>},
    {"Greater", Binary<Greater>},
    {"GreaterEqual", Binary<GreaterEqual>},
    {"LogicalOr", Binary<Or>},
    {"Equal", Equality<Equal>},
    {"NotEqual", Equality<NotEqual>},
    {"Select", Select},
    {"SelectV2", SelectV2},
    {"Cast", Cast},
    {"BroadcastArgs", BroadcastArgs},
    {"BroadcastGradientArgs", BroadcastGradientArgs},
    {"Dequantize FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVars "
     "FakeQuantWithMinMaxVarsPerChannel QuantizeAndDequantize QuantizeAndDequantizeV2 "
     "QuantizeAndDequantizeV3 QuantizeAndDequantizeV4",
     Like<0>},
    {"FakeQuantWithMinMaxVarsGradient", Like<1, kScalar, kScalar>},
    {"FakeQuantWithMinMaxVarsPerChannelGradient", Like<1, 2, 2>},
    {"QuantizeDownAndShrinkRange QuantizedBiasAdd QuantizedRelu QuantizedRelu6 QuantizedReluX "
     "Requantize",
     Like<0, kScalar, kScalar>},
    {"RequantizationRange", Like<kScalar, kScalar>},
    {"QuantizeV2", Quantize},
    {"QuantizedAdd QuantizedMul", QuantizedBinary},
};

}  // namespace

constinit const ShapeFunctions kElementwiseShapes = {
    "elementwise_shapes", "Element-wise ops, with broadcasting and integer arithmetic.",
    kElementwiseRules};

}  // namespace grapnel::shapes
