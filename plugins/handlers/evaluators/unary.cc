// Element-wise ops of one operand, and Cast.
//
// Transcendental functions are computed in double and rounded. TensorFlow approximates them, in
// ways that vary with the instruction set, so its results differ from these in the last places.
#include <cmath>

#include "elementwise.h"
#include "families.h"

namespace grapnel::evaluators {
namespace {

template <TypeSet kTypes, typename... Functions>
bool Unary(EvalCall call, Functions... functions) {
  return call.SetOutput(0, MapUnary<kTypes>(call.input(0), functions...));
}

template <double kFunction(double)>
bool Real(EvalCall call) {
  return Unary<kFloats>(call, []<typename T>(T x) { return static_cast<T>(kFunction(x)); });
}

template <bool kTest(double)>
bool Classify(EvalCall call) {
  const auto kernel = KernelFor<kFloats, 1>(call.input_type(0), [](auto x) { return kTest(x); });
  return call.SetOutput(0, Map(kernel, DType::kBool, call.input(0)));
}

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
bool IsNan(double x) { return std::isnan(x); }
bool IsInf(double x) { return std::isinf(x); }
bool IsFinite(double x) { return std::isfinite(x); }

constexpr auto kNegate = []<typename T>(T x) { return std::integral<T> ? kMinus(T{0}, x) : -x; };

bool Neg(EvalCall call) { return Unary<kFloats | kSigned>(call, kNegate); }
bool Abs(EvalCall call) {
  return Unary<kFloats | kSigned>(call, [](auto x) { return std::signbit(x) ? kNegate(x) : x; });
}
bool Sign(EvalCall call) {
  return Unary<kFloats | kSigned>(
      call, []<typename T>(T x) { return x > 0   ? T{1}
                                         : x < 0 ? T{-1}
                                                 : x; },
      [](auto x, IntegerRange) { return x != 0 || !std::signbit(x); });
}
bool Square(EvalCall call) {
  return Unary<kNumbers>(call, [](auto x) { return kTimes(x, x); });
}
bool Sqrt(EvalCall call) {
  return Unary<kFloats>(call, [](auto x) { return std::sqrt(x); });
}
bool Rsqrt(EvalCall call) {
  return Unary<kFloats>(call, [](auto x) { return 1 / std::sqrt(x); });
}
bool Reciprocal(EvalCall call) {
  return Unary<kFloats>(call, [](auto x) { return 1 / x; });
}
bool RoundToEven(EvalCall call) {
  return Unary<kFullFloats>(call, [](auto x) { return std::nearbyint(x); });
}

// What becomes of NaN and -0 depends on whether oneDNN is in use.
constexpr auto kIsOrdered = [](auto x, IntegerRange) {
  return !std::isnan(x) && (x != 0 || !std::signbit(x));
};
bool Relu(EvalCall call) {
  return Unary<kNumbers>(
      call, []<typename T>(T x) { return x > 0 ? x : T{0}; }, kIsOrdered);
}
bool Relu6(EvalCall call) {
  return Unary<kNumbers>(
      call, []<typename T>(T x) { return x > 6   ? T{6}
                                         : x > 0 ? x
                                                 : T{0}; }, kIsOrdered);
}

bool Invert(EvalCall call) {
  return Unary<kIntegers>(call, [](auto x) { return ~x; });
}
bool LogicalNot(EvalCall call) {
  return Unary<kBools>(call, [](auto x) { return x == 0; });
}

// C++ leaves open what a float becomes in an integer type that cannot hold it.
template <typename To>
constexpr auto kFits = []<typename From>(From x, IntegerRange range) {
  if (std::integral<From> || std::floating_point<To>) return true;
  const double whole = std::trunc(static_cast<double>(x));
  const int value_bits = range.lowest < 0 ? range.bits - 1 : range.bits;
  return whole >= static_cast<double>(range.lowest) && whole < std::ldexp(1.0, value_bits);
};

Kernel* CastKernel(DType from, DType to) {
  constexpr TypeSet kTypes = kNumbers | kBools;
  if (to == DType::kBool) return KernelFor<kTypes, 1>(from, [](auto x) { return x != 0; });
  return WithWideType<kNumbers, Kernel*>(to, [from]<typename To>(To) {
    return KernelFor<kTypes, 1>(
        from, [](auto x) { return static_cast<To>(x); }, kFits<To>);
  });
}

bool Cast(EvalCall call) {
  const Tensor x = call.input(0);
  const DType to = call.output_type();
  if (x.type() == to) return call.SetOutput(0, x);
  if (call.attr("Truncate").boolean()) return false;
  return call.SetOutput(0, Map(CastKernel(x.type(), to), to, x));
}

constexpr EvalRule kUnaryRules[] = {
    {"Abs", Abs},
    {"Acos", Real<std::acos>},
    {"Asin", Real<std::asin>},
    {"Atan", Real<std::atan>},
    {"Cast", Cast},
    {"Ceil", Real<std::ceil>},
    {"Cos", Real<std::cos>},
    {"Erf", Real<std::erf>},
    {"Exp", Real<std::exp>},
    {"Expm1", Real<std::expm1>},
    {"Floor", Real<std::floor>},
    {"Inv Reciprocal", Reciprocal},
    {"Invert", Invert},
    {"IsFinite", Classify<IsFinite>},
    {"IsInf", Classify<IsInf>},
    {"IsNan", Classify<IsNan>},
    {"Log", Real<std::log>},
    {"Log1p", Real<std::log1p>},
    {"LogicalNot", LogicalNot},
    {"Neg", Neg},
    {"Relu", Relu},
    {"Relu6", Relu6},
    {"Rint Round", RoundToEven},
    {"Rsqrt", Rsqrt},
    {"Sigmoid", Real<Sigmoid>},
    {"Sign", Sign},
    {"Sin", Real<std::sin>},
    {"Sqrt", Sqrt},
    {"Square", Square},
    {"Tan", Real<std::tan>},
    {"Tanh", Real<std::tanh>},
};

}  // namespace

constinit const Evaluators kUnary = {"evaluate_unary", "Element-wise ops of one operand, and Cast.",
                                     kUnaryRules};

}  // namespace grapnel::evaluators
