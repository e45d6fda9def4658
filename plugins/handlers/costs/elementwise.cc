// Element-wise ops and their gradients: a fixed number of operations for each element of the
// result. Their kernels write over an input that nothing else holds.
#include "sizes.h"

namespace grapnel::costs {
namespace {

/// Whether an operand is repeated along some axes. A scalar is not: it has a kernel of its own.
bool Broadcasts(CostCall call) {
  const double outputs = OutputElements(call);
  for (size_t slot = 0; slot < call.input_count(); ++slot) {
    const double inputs = InputElements(call, slot);
    if (inputs > 1 && inputs < outputs) return true;
  }
  return false;
}

template <int kOperations>
std::optional<Work> Arithmetic(CostCall call) {
  const std::string_view family = !Broadcasts(call)                   ? kElementwise
                                  : call.op() == "BiasAdd"            ? "broadcast/bias"
                                  : Size(call.output_shape()[-1]) < 8 ? "broadcast/short_rows"
                                                                      : kBroadcast;
  return Streaming(call, family, kOperations * OutputElements(call), GRAPNEL_COST_IN_PLACE);
}

/// `kCalls` is how many evaluations of exp the function is worth.
template <int kCalls>
std::optional<Work> Transcendental(CostCall call) {
  return Streaming(call, "transcendental/elementwise",
                   kCalls * kTranscendentalOperations * OutputElements(call),
                   GRAPNEL_COST_IN_PLACE);
}

std::optional<Work> AddN(CostCall call) {
  if (call.input_count() <= 1) return Free<GRAPNEL_COST_VIEW>(call);
  const auto additions = static_cast<double>(call.input_count() - 1);
  return Streaming(call, kElementwise, additions * OutputElements(call), GRAPNEL_COST_IN_PLACE);
}

std::optional<Work> Cast(CostCall call) {
  if (call.input_type(0) == call.output_type()) return Free<GRAPNEL_COST_VIEW>(call);
  return Streaming(call, kElementwise, OutputElements(call));
}

std::optional<Work> CheckNumerics(CostCall call) {
  return Work{.family = kReduction,
              .operations = InputElements(call, 0),
              .bytes_read = InputBytes(call, 0),
              .flags = GRAPNEL_COST_VIEW};
}

/// A counter-based generator and a transform to the distribution, as long as one polynomial.
std::optional<Work> Random(CostCall call) {
  return Streaming(call, kScalarCode, kTranscendentalOperations * OutputElements(call));
}

constexpr CostRule kElementwiseRules[] = {
    {"Abs Add AddV2 BiasAdd BiasAddV1 BitwiseAnd BitwiseOr BitwiseXor Ceil Complex Conj Div Equal "
     "Floor Greater GreaterEqual Imag Inv Invert IsFinite IsInf IsNan LeftShift Less LessEqual "
     "LogicalAnd LogicalNot LogicalOr Maximum Minimum Mul Neg NotEqual PopulationCount "
     "QuantizedAdd QuantizedBiasAdd QuantizedMul QuantizedRelu Real RealDiv Reciprocal Relu "
     "ReluGrad RightShift Rint Round Select SelectV2 Sqrt Square Sub TruncateDiv",
     Arithmetic<1>},
    {"ClipByValue Dequantize DivNoNan FloorDiv LeakyRelu LeakyReluGrad MulNoNan QuantizedRelu6 "
     "Relu6 Relu6Grad Rsqrt SqrtGrad SquaredDifference Xdivy",
     Arithmetic<2>},
    {"ApproximateEqual Cross EluGrad FloorMod InvGrad Mod ReciprocalGrad SeluGrad SigmoidGrad Sign "
     "Softsign TanhGrad TruncateMod",
     Arithmetic<3>},
    {"ComplexAbs FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVarsGradient "
     "FakeQuantWithMinMaxVarsPerChannelGradient QuantizeDownAndShrinkRange QuantizeV2 Requantize "
     "RsqrtGrad SoftsignGrad",
     Arithmetic<4>},
    {"FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel "
     "QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 "
     "QuantizeAndDequantizeV4",
     Arithmetic<6>},
    {"Acos Angle Asin Atan Atan2 Cos Elu Erf Erfc Exp Expm1 Log Log1p Selu Sigmoid Sin "
     "SoftplusGrad Tan Tanh Xlog1py Xlogy",
     Transcendental<1>},
    {"Acosh Asinh Atanh Cosh Pow Sinh Softplus", Transcendental<2>},
    {"BesselI0 BesselI0e BesselI1 BesselI1e Digamma Erfinv Lgamma Ndtri", Transcendental<4>},
    {"AccumulateNV2 AddN", AddN},
    {"Cast", Cast},
    {"CheckNumerics CheckNumericsV2", CheckNumerics},
    {"RandomStandardNormal RandomUniform RandomUniformInt StatelessRandomNormal "
     "StatelessRandomNormalV2 StatelessRandomUniform StatelessRandomUniformInt "
     "StatelessRandomUniformIntV2 StatelessRandomUniformV2 StatelessTruncatedNormal "
     "StatelessTruncatedNormalV2 TruncatedNormal",
     Random},
};

}  // namespace

constinit const CostHandler kElementwiseCosts = {
    "elementwise_costs", "Element-wise ops, with or without broadcasting, and their gradients.",
    kElementwiseRules};

}  // namespace grapnel::costs
