// Element-wise ops of several operands: arithmetic, comparisons, logic and selection.
#include <algorithm>
#include <cmath>
#include <functional>

#include "elementwise.h"
#include "families.h"
#include "view.h"

namespace grapnel::evaluators {
namespace {

template <TypeSet kTypes, typename... Functions>
Tensor Combine(EvalCall call, Functions... functions) {
  return MapBinary<kTypes>(call.input(0), call.input(1), functions...);
}

template <TypeSet kTypes, typename... Functions>
bool Binary(EvalCall call, Functions... functions) {
  return call.SetOutput(0, Combine<kTypes>(call, functions...));
}

bool Add(EvalCall call) {
  constexpr TypeSet kOldTypes = kFloats | kSigned | SetOf(DType::kUInt8);
  if (call.op() == "Add" && !Contains(kOldTypes, call.input_type(0))) return false;
  return Binary<kNumbers>(call, kPlus);
}
bool Sub(EvalCall call) { return Binary<kNumbers>(call, kMinus); }
bool Mul(EvalCall call) { return Binary<kNumbers>(call, kTimes); }
bool MulNoNan(EvalCall call) {
  return Binary<kFloats>(call, []<typename T>(T x, T y) { return y == 0 ? T{0} : x * y; });
}
// In two steps, since a half is rounded after each.
bool SquaredDifference(EvalCall call) {
  if (!Contains(kFloats | kIndices, call.input_type(0))) return false;
  const Tensor difference = Combine<kNumbers>(call, kMinus);
  return call.SetOutput(0, MapBinary<kNumbers>(difference, difference, kTimes));
}

bool BiasAdd(EvalCall call) {
  const Tensor x = call.input(0);
  const Tensor bias = call.input(1);
  const bool channels_first = call.attr("data_format").string() == "NCHW";
  if (x.rank() < (channels_first ? 3 : 2) || bias.rank() != 1) return false;
  Dims dims(channels_first ? x.rank() - 1 : 1, 1);
  dims[0] = bias.elements();
  if (x.dims()[x.rank() - dims.size()] != dims[0] || dims.size() > 4) return false;
  return call.SetOutput(0, MapBinary<kNumbers>(x, bias.Reshaped(dims), kPlus));
}

// An integer division fails on zero, and traps if its result overflows.
constexpr auto kDivisible = []<typename T>(T x, T y, IntegerRange range) {
  if constexpr (std::signed_integral<T>) {
    if (y == -1 && x == range.lowest) return false;
  }
  return std::floating_point<T> || y != 0;
};
constexpr auto kRemainder = []<typename T>(T x, T y) {
  if constexpr (std::integral<T>) {
    return x % y;
  } else {
    return std::fmod(x, y);
  }
};
// Whether rounding the quotient toward zero rounded it up.
template <typename T>
bool RoundedUp(T remainder, T divisor) {
  return remainder != 0 && std::signbit(remainder) != std::signbit(divisor);
}

bool Div(EvalCall call) { return Binary<kNumbers>(call, std::divides<>(), kDivisible); }
bool RealDiv(EvalCall call) { return IsFloat(call.input_type(0)) && Div(call); }
bool DivNoNan(EvalCall call) {
  return Binary<kFloats>(call, []<typename T>(T x, T y) { return y == 0 ? T{0} : x / y; });
}
bool TruncateDiv(EvalCall call) {
  if (!IsFloat(call.input_type(0))) return Div(call);
  const Tensor quotient = Combine<kNumbers>(call, std::divides<>(), kDivisible);
  return call.SetOutput(0, MapUnary<kFloats>(quotient, [](auto x) { return std::trunc(x); }));
}
bool FloorDiv(EvalCall call) {
  if (!IsFloat(call.input_type(0))) {
    return Binary<kIntegers>(
        call, [](auto x, auto y) { return x / y - RoundedUp(x % y, y); }, kDivisible);
  }
  // A negative denormal quotient becomes -1, or -0 if it was flushed.
  const auto is_normal = [](auto x, IntegerRange) { return std::fpclassify(x) != FP_SUBNORMAL; };
  const auto floor = [](auto x) { return std::floor(x); };
  const Tensor quotient = Combine<kNumbers>(call, std::divides<>(), kDivisible);
  return call.SetOutput(0, MapUnary<kFloats>(quotient, floor, is_normal));
}
bool TruncateMod(EvalCall call) {
  return Binary<kFullFloats | kIndices>(call, kRemainder, kDivisible);
}
bool FloorMod(EvalCall call) {
  const auto modulo = [](auto x, auto y) {
    const auto remainder = kRemainder(x, y);
    return RoundedUp(remainder, y) ? remainder + y : remainder;
  };
  return Binary<kNumbers>(call, modulo, kDivisible);
}

bool Pow(EvalCall call) {
  const auto power = []<typename T>(T base, T exponent) {
    if constexpr (std::floating_point<T>) {
      return static_cast<T>(std::pow(double{base}, double{exponent}));
    } else {
      T result = 1;
      for (; exponent != 0; exponent >>= 1, base = kTimes(base, base)) {
        if (exponent & 1) result = kTimes(result, base);
      }
      return result;
    }
  };
  return Binary<kFloats | kSigned>(call, power, []<typename T>(T, T exponent, IntegerRange) {
    return std::floating_point<T> || exponent >= 0;
  });
}
bool Atan2(EvalCall call) {
  return Binary<kFloats>(
      call, []<typename T>(T y, T x) { return static_cast<T>(std::atan2(double{y}, double{x})); });
}

// Which of 0 and -0 wins differs between the vector and the scalar part of the kernel.
template <typename Beats>
bool Extremum(EvalCall call) {
  return Binary<kNumbers>(
      call, [](auto x, auto y) { return Beats()(x, y) || std::isnan(x) ? x : y; },
      [](auto x, auto y, IntegerRange) { return x != y || std::signbit(x) == std::signbit(y); });
}

template <TypeSet kTypes, typename Function>
bool Plain(EvalCall call) {
  return Binary<kTypes>(call, Function());
}

// TensorFlow documents other distances as implementation-defined.
constexpr auto kShiftable = [](auto, auto distance, IntegerRange range) {
  return static_cast<uint64_t>(distance) < static_cast<uint64_t>(range.bits);
};
bool LeftShift(EvalCall call) {
  return Binary<kIntegers>(
      call, [](auto x, auto y) { return x << y; }, kShiftable);
}
bool RightShift(EvalCall call) {
  return Binary<kIntegers>(
      call, [](auto x, auto y) { return x >> y; }, kShiftable);
}

template <TypeSet kTypes, typename Relation>
bool Compare(EvalCall call) {
  Kernel* const kernel = KernelFor<kTypes, 2>(call.input_type(0), Relation());
  return call.SetOutput(0, Map(kernel, DType::kBool, call.input(0), call.input(1)));
}

Tensor Choose(Tensor condition, Tensor then, Tensor otherwise, std::span<const int64_t> dims) {
  const std::optional<View> flags = View::Of(condition, dims);
  const std::optional<View> if_true = View::Of(then, dims);
  const std::optional<View> if_false = View::Of(otherwise, dims);
  if (!flags || !if_true || !if_false) return {};
  if (condition.stored() == 1) return Materialize(condition.at<bool>(0) ? *if_true : *if_false);
  const Destination out(then.type(), dims);
  if (!out) return {};
  std::vector<char> taken(out.stored());
  Reader(*flags).ReadAll(taken.data());
  Reader(*if_false).ReadAll(out.at(0));
  const Reader reader(*if_true);
  for (int64_t i = 0; i < out.stored(); ++i) {
    if (taken[i] != 0) reader.Read(i, 1, out.at(i));
  }
  return out.Finish();
}

// The condition is a scalar, has the shape of the others, or picks whole rows.
bool Select(EvalCall call) {
  Tensor condition = call.input(0);
  const Dims dims = DimsOf(call.input(1));
  if (dims != DimsOf(call.input(2))) return false;
  if (condition.rank() == 1 && !dims.empty() && condition.elements() == dims[0]) {
    Dims column(dims.size(), 1);
    column[0] = dims[0];
    condition = condition.Reshaped(column);
  } else if (condition.rank() != 0 && DimsOf(condition) != dims) {
    return false;
  }
  return call.SetOutput(0, Choose(condition, call.input(1), call.input(2), dims));
}

bool SelectV2(EvalCall call) {
  const Tensor condition = call.input(0);
  const Tensor then = call.input(1);
  const Tensor otherwise = call.input(2);
  std::optional<Dims> dims = BroadcastDims(then.dims(), otherwise.dims());
  if (dims) dims = BroadcastDims(condition.dims(), *dims);
  return dims && KernelCanBroadcast({condition, then, otherwise}, *dims) &&
         call.SetOutput(0, Choose(condition, then, otherwise, *dims));
}

constexpr EvalRule kBinaryRules[] = {
    {"Add AddV2", Add},
    {"Atan2", Atan2},
    {"BiasAdd", BiasAdd},
    {"BitwiseAnd", Plain<kIntegers, std::bit_and<>>},
    {"BitwiseOr", Plain<kIntegers, std::bit_or<>>},
    {"BitwiseXor", Plain<kIntegers, std::bit_xor<>>},
    {"Div", Div},
    {"DivNoNan", DivNoNan},
    {"Equal", Compare<kNumbers | kBools, std::equal_to<>>},
    {"FloorDiv", FloorDiv},
    {"FloorMod", FloorMod},
    {"Greater", Compare<kNumbers, std::greater<>>},
    {"GreaterEqual", Compare<kNumbers, std::greater_equal<>>},
    {"LeftShift", LeftShift},
    {"Less", Compare<kNumbers, std::less<>>},
    {"LessEqual", Compare<kNumbers, std::less_equal<>>},
    {"LogicalAnd", Plain<kBools, std::bit_and<>>},
    {"LogicalOr", Plain<kBools, std::bit_or<>>},
    {"Maximum", Extremum<std::greater<>>},
    {"Minimum", Extremum<std::less<>>},
    {"Mod TruncateMod", TruncateMod},
    {"Mul", Mul},
    {"MulNoNan", MulNoNan},
    {"NotEqual", Compare<kNumbers | kBools, std::not_equal_to<>>},
    {"Pow", Pow},
    {"RealDiv", RealDiv},
    {"RightShift", RightShift},
    {"Select", Select},
    {"SelectV2", SelectV2},
    {"SquaredDifference", SquaredDifference},
    {"Sub", Sub},
    {"TruncateDiv", TruncateDiv},
};

}  // namespace

constinit const Evaluators kBinary = {
    "evaluate_binary", "Element-wise arithmetic, comparisons, logic and selection.", kBinaryRules};

}  // namespace grapnel::evaluators
