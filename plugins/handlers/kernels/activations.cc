// Element-wise ops: activations, their gradients and special functions. Some have an exact
// evaluator too, which is slower or declines at a NaN or a -0. Here a NaN comes through, and either
// zero may.
#include <numbers>

#include "families.h"
#include "fusion.h"
#include "simd/simd.h"

namespace grapnel::kernels {
namespace {

constexpr double kSeluScale = 1.0507009873554804934;
constexpr double kSeluAlpha = 1.7580993408473768599;

// For functions that are rare or slow anyway: one loop in double serves them all.
Tensor MapReal(Tensor operand, double (*function)(double)) {
  Expect(IsFloat(operand.type()));
  const Array<const double> x = Load<double>(operand);
  const Array<double> y = New<double>(x.dims());
  InParallel(x.size, x.size * kElementSteps * 16, [&](int64_t begin, int64_t end) {
    std::transform(x.data + begin, x.data + end, y.data + begin, function);
  });
  return Converted(y.tensor, operand.type());
}

template <void kVectorized(int64_t, const float*, float*)>
Tensor MapVectorized(Tensor x, double (*function)(double)) {
  if (!IsFloat(x.type()) || x.type() == DType::kDouble) return MapReal(x, function);
  const auto kernel = [](const void* in, const void*, void* out, size_t count, IntegerRange) {
    kVectorized(count, static_cast<const float*>(in), static_cast<float*>(out));
    return true;
  };
  return Need(Map(kernel, x.type(), x));
}

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }
double Elu(double x) { return x < 0 ? std::expm1(x) : x; }
double Selu(double x) { return x < 0 ? kSeluAlpha * std::expm1(x) : kSeluScale * x; }
double Softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double Softsign(double x) { return x / (1 + std::abs(x)); }
double GeluExact(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }
double GeluApproximate(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}
double SignOf(double x) { return x > 0 ? 1 : x < 0 ? -1 : x; }
// std::lgamma writes a global.
double LogGamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

Tensor ScalarLike(Tensor x, float value) { return Converted(Tensor::Scalar(value), x.type()); }

void Activation(EvalCall call) {
  Give(call, 0, Activate(call.op(), call.input(0), call.attr("alpha").real()));
}

template <double kFunction(double)>
void Real(EvalCall call) {
  Give(call, 0, MapReal(call.input(0), kFunction));
}

template <auto kFunction>
bool Binary(EvalCall call) {
  return call.SetOutput(0, MapBinary<kFloats>(call.input(0), call.input(1), kFunction));
}

// For gradients, whose operands have one shape.
template <auto kFunction>
bool Paired(EvalCall call) {
  return DimsOf(call.input(0)) == DimsOf(call.input(1)) && Binary<kFunction>(call);
}

// The same in double, as `MapReal` is.
void GiveRealPairs(EvalCall call, const std::function<double(double, double)>& function) {
  Expect(IsFloat(call.input_type(0)));
  const Dims dims = Need(BroadcastDims(call.input(0).dims(), call.input(1).dims()));
  const auto x = Load<double>(Broadcast(call.input(0), dims));
  const auto y = Load<double>(Broadcast(call.input(1), dims));
  const Array<double> out = New<double>(dims);
  for (int64_t i = 0; i < out.size; ++i) out[i] = function(x[i], y[i]);
  Give(call, 0, out);
}

template <double kFunction(double, double)>
void RealPairs(EvalCall call) {
  GiveRealPairs(call, kFunction);
}

template <double kFunction(double, double)>
void RealGradient(EvalCall call) {
  Expect(DimsOf(call.input(0)) == DimsOf(call.input(1)));
  GiveRealPairs(call, kFunction);
}

constexpr auto kReluGrad = []<typename T>(T dy, T x) { return x > 0 ? dy : T{0}; };
constexpr auto kRelu6Grad = []<typename T>(T dy, T x) { return x > 0 && x < 6 ? dy : T{0}; };
constexpr auto kSigmoidGrad = [](auto y, auto dy) { return dy * y * (1 - y); };
constexpr auto kTanhGrad = [](auto y, auto dy) { return dy * (1 - y * y); };
double EluGrad(double dy, double y) { return y < 0 ? dy * (y + 1) : dy; }
double SeluGrad(double dy, double y) { return dy * (y < 0 ? y + kSeluAlpha : kSeluScale); }
double SoftplusGrad(double dy, double x) { return dy * Logistic(x); }
double SoftsignGrad(double dy, double x) { return dy / std::pow(1 + std::abs(x), 2); }
double ReciprocalGrad(double y, double dy) { return -dy * y * y; }
double RsqrtGrad(double y, double dy) { return -0.5 * dy * y * y * y; }
double SqrtGrad(double y, double dy) { return 0.5 * dy / y; }
double Xdivy(double x, double y) { return x == 0 ? 0 : x / y; }
double Xlogy(double x, double y) { return x == 0 ? 0 : x * std::log(y); }
double Xlog1py(double x, double y) { return x == 0 ? 0 : x * std::log1p(y); }

void LeakyReluGrad(EvalCall call) {
  Expect(DimsOf(call.input(0)) == DimsOf(call.input(1)));
  const double alpha = call.attr("alpha").real();
  GiveRealPairs(call, [alpha](double dy, double x) { return x > 0 ? dy : dy * alpha; });
}

void ClipByValue(EvalCall call) {
  const Tensor x = call.input(0);
  for (const size_t slot : {1, 2}) {
    Expect(call.input(slot).rank() == 0 || DimsOf(call.input(slot)) == DimsOf(x));
  }
  WithNumber(x.type(), [&]<typename T>(T) {
    const auto values = Load<T>(x);
    const auto low = Load<T>(call.input(1));
    const auto high = Load<T>(call.input(2));
    const Array<T> out = New<T>(values.dims());
    for (int64_t i = 0; i < out.size; ++i) {
      out[i] = kLarger(kSmaller(values[i], high[high.rank() ? i : 0]), low[low.rank() ? i : 0]);
    }
    Give(call, 0, out);
  });
}

void BiasAddV1(EvalCall call) {
  Give(call, 0, Evaluate("BiasAdd", {call.input(0), call.input(1)}));
}

void CheckNumerics(EvalCall call) {
  for (const double x : Load<double>(call.input(0))) Expect(std::isfinite(x));
  Give(call, 0, call.input(0));
}

void Round(EvalCall call) {
  const Tensor x = call.input(0);
  Give(call, 0, IsInteger(x.type()) ? x : MapReal(x, std::nearbyint));
}

constexpr EvalRule kActivationsRules[] = {
    {"Acosh", Checked<Real<std::acosh>>},
    {"Asinh", Checked<Real<std::asinh>>},
    {"Atanh", Checked<Real<std::atanh>>},
    {"BiasAddV1", Checked<BiasAddV1>},
    {"CheckNumerics CheckNumericsV2", Checked<CheckNumerics>},
    {"ClipByValue", Checked<ClipByValue>},
    {"Cosh", Checked<Real<std::cosh>>},
    {"Elu Erf Exp LeakyRelu Relu Relu6 Sigmoid Tanh", Checked<Activation>},
    {"EluGrad", Checked<RealGradient<EluGrad>>},
    {"Erfc", Checked<Real<std::erfc>>},
    {"InvGrad ReciprocalGrad", Checked<RealGradient<ReciprocalGrad>>},
    {"LeakyReluGrad", Checked<LeakyReluGrad>},
    {"Lgamma", Checked<Real<LogGamma>>},
    {"Maximum", Binary<kLarger>},
    {"Minimum", Binary<kSmaller>},
    {"Relu6Grad", Paired<kRelu6Grad>},
    {"ReluGrad", Paired<kReluGrad>},
    {"Rint Round", Checked<Round>},
    {"RsqrtGrad", Checked<RealGradient<RsqrtGrad>>},
    {"Selu", Checked<Real<Selu>>},
    {"SeluGrad", Checked<RealGradient<SeluGrad>>},
    {"SigmoidGrad", Paired<kSigmoidGrad>},
    {"Sign", Checked<Real<SignOf>>},
    {"Sinh", Checked<Real<std::sinh>>},
    {"Softplus", Checked<Real<Softplus>>},
    {"SoftplusGrad", Checked<RealGradient<SoftplusGrad>>},
    {"Softsign", Checked<Real<Softsign>>},
    {"SoftsignGrad", Checked<RealGradient<SoftsignGrad>>},
    {"SqrtGrad", Checked<RealGradient<SqrtGrad>>},
    {"TanhGrad", Paired<kTanhGrad>},
    {"Xdivy", Checked<RealPairs<Xdivy>>},
    {"Xlog1py", Checked<RealPairs<Xlog1py>>},
    {"Xlogy", Checked<RealPairs<Xlogy>>},
};

}  // namespace

Tensor Activate(std::string_view name, Tensor x, float alpha) {
  if (name == "Relu") {
    return Need(MapUnary<kFloats>(x, []<typename T>(T value) { return value < 0 ? T{0} : value; }));
  }
  if (name == "Relu6") {
    return Need(MapUnary<kFloats>(
        x, []<typename T>(T value) { return std::min(std::max(value, T{0}), T{6}); }));
  }
  if (name == "LeakyRelu") {
    return Need(MapBinary<kFloats>(x, ScalarLike(x, alpha), []<typename T>(T value, T slope) {
      return value * (value > 0 ? T{1} : slope);
    }));
  }
  if (name == "Erf") return MapVectorized<simd::Erf>(x, std::erf);
  if (name == "Exp") return MapVectorized<simd::Exp>(x, std::exp);
  if (name == "Sigmoid") return MapVectorized<simd::Sigmoid>(x, Logistic);
  if (name == "Tanh") return MapVectorized<simd::Tanh>(x, std::tanh);
  if (name == "Elu") return MapReal(x, Elu);
  if (name == "GeluExact") return MapReal(x, GeluExact);
  Expect(name == "GeluApproximate");
  return MapReal(x, GeluApproximate);
}

constinit const Evaluators kActivations = {
    "run_activations", "Activations, their gradients and special functions.", kActivationsRules};

}  // namespace grapnel::kernels
