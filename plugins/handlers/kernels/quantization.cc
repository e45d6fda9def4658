// Quantizers, and arithmetic on quantized tensors. A last bit can be a whole step here, so each
// formula rounds where TensorFlow's does.
#include <limits>

#include "families.h"
#include "products.h"

namespace grapnel::kernels {
namespace {

// A range is held for each, even if the tensor is empty.
constexpr int64_t kMostChannels = 1 << 24;

struct Interval {
  float min;
  float max;
};

// The least and greatest code of a quantized type.
struct Codes {
  explicit Codes(DType type) {
    Expect(StorageOf(type) != type);
    lowest = static_cast<double>(Lowest(StorageOf(type)));
    steps = std::ldexp(1.0, BitsOf(type)) - 1;
    highest = lowest + steps;
  }
  int64_t Clamp(double code) const {
    Expect(!std::isnan(code));
    return static_cast<int64_t>(std::clamp(code, lowest, highest));
  }

  double lowest;
  double highest;
  double steps;
};

Interval IntervalAt(EvalCall call, size_t slot) {
  const Interval range = {LoadScalar<float>(call.input(slot)),
                          LoadScalar<float>(call.input(slot + 1))};
  Expect(std::isfinite(range.min) && std::isfinite(range.max) && range.min <= range.max);
  return range;
}

void GiveInterval(EvalCall call, size_t port, Interval range) {
  Give(call, port, Tensor::Scalar(range.min));
  Give(call, port + 1, Tensor::Scalar(range.max));
}

// The elements of input 0, by their channel along `axis`. If that is -1, all are of one channel.
struct ChannelRuns {
  ChannelRuns(Tensor x, int64_t axis) : elements(Count(x.dims())), run(elements) {
    Expect(axis >= -1 && axis < x.rank());
    if (axis < 0) return;
    channels = x.dims()[axis];
    run = Count(x.dims().subspan(axis + 1));
    Expect(channels <= kMostChannels);
  }
  template <typename Body>
  void ForEach(int64_t channel, Body body) const {
    for (int64_t first = channel * run; first < elements; first += channels * run) {
      for (int64_t i = first; i < first + run; ++i) body(i);
    }
  }
  // Inputs 1 and 2, which hold a number for each channel.
  std::vector<Interval> Ranges(EvalCall call) const {
    const Array<const float> lows = Load<float>(call.input(1));
    const Array<const float> highs = Load<float>(call.input(2));
    Expect(lows.size == channels && highs.size == channels);
    std::vector<Interval> ranges(channels);
    for (int64_t i = 0; i < channels; ++i) ranges[i] = {lows[i], highs[i]};
    return ranges;
  }

  int64_t elements;
  int64_t run;
  int64_t channels = 1;
};

// The range of a FakeQuant, moved so that zero is one of its steps.
struct Nudged {
  Nudged(EvalCall call, Interval range) {
    const int64_t bits = call.attr("num_bits").integer();
    Expect(bits >= 2 && bits <= 16 && range.min < range.max);
    const float lowest = call.attr("narrow_range").boolean() ? 1 : 0;
    const auto highest = static_cast<float>((1 << bits) - 1);
    scale = (range.max - range.min) / (highest - lowest);
    inverse = (highest - lowest) / (range.max - range.min);
    const float zero = std::round(std::clamp(lowest - range.min / scale, lowest, highest));
    min = (lowest - zero) * scale;
    max = (highest - zero) * scale;
  }

  float min;
  float max;
  float scale;
  float inverse;
};

void FakeQuant(EvalCall call) {
  const Array<const float> x = Load<float>(call.input(0));
  const bool is_per_channel = call.op() == "FakeQuantWithMinMaxVarsPerChannel";
  Expect(!is_per_channel || x.rank() > 0);
  const ChannelRuns runs(x.tensor, is_per_channel ? x.rank() - 1 : -1);
  const auto ranges = call.input_count() > 1
                          ? runs.Ranges(call)
                          : std::vector{Interval{call.attr("min").real(), call.attr("max").real()}};
  const Array<float> y = Cleared<float>(x.dims());
  for (int64_t channel = 0; channel < runs.channels; ++channel) {
    if (call.input_count() > 1 && ranges[channel].min == 0 && ranges[channel].max == 0) continue;
    const Nudged range(call, ranges[channel]);
    const float zero = std::floor(-range.min * range.inverse + 0.5F);
    runs.ForEach(channel, [&](int64_t i) {
      const float shifted = std::clamp(x[i], range.min, range.max) - range.min;
      y[i] = std::floor(shifted * range.inverse - zero + 0.5F) * range.scale;
    });
  }
  Give(call, 0, y);
}

// The factor that maps `range` into [lowest, highest] and keeps zero.
float SymmetricScale(float code, float bound) {
  return code * bound > 0 ? code / bound : std::numeric_limits<float>::max();
}

void QuantizeAndDequantize(EvalCall call) {
  Expect(call.input_type(0) == DType::kFloat);
  const Array<const float> x = Load<float>(call.input(0));
  const ChannelRuns runs(x.tensor, call.attr("axis").integer());
  const int64_t bits =
      call.input_count() > 3 ? LoadScalar<int64_t>(call.input(3)) : call.attr("num_bits").integer();
  Expect(bits > 0 && bits < 62);
  const bool is_signed = call.attr("signed_input").boolean();
  const bool is_given = call.attr("range_given").boolean();
  const bool rounds_up = call.attr("round_mode").string() == "HALF_UP";
  const int64_t codes = int64_t{1} << (bits - is_signed);
  const auto lowest =
      static_cast<float>(is_signed ? call.attr("narrow_range").boolean() - codes : 0);
  const auto highest = static_cast<float>(codes - 1);
  auto ranges =
      is_given ? runs.Ranges(call) : std::vector(runs.channels, Interval{INFINITY, -INFINITY});
  const Array<float> y = New<float>(x.dims());
  for (int64_t channel = 0; Interval & range : ranges) {
    if (!is_given) {
      runs.ForEach(channel, [&](int64_t i) {
        range = {kSmaller(x[i], range.min), kLarger(x[i], range.max)};
      });
    }
    Expect(range.min <= range.max || x.size == 0);
    const bool min_decides = SymmetricScale(lowest, range.min) < SymmetricScale(highest, range.max);
    const float code = min_decides ? lowest : highest;
    const float bound = min_decides ? range.min : range.max;
    const float scale = SymmetricScale(code, bound);
    const float inverse = bound / code;
    (min_decides ? range.max : range.min) = (min_decides ? highest : lowest) * inverse;
    runs.ForEach(channel++, [&](int64_t i) {
      const float scaled =
          (is_given ? std::max(std::min(x[i], range.max), range.min) : x[i]) * scale;
      y[i] = (rounds_up ? std::floor(scaled + 0.5F) : std::nearbyint(scaled)) * inverse;
    });
  }
  Give(call, 0, y);
}

void Quantize(EvalCall call) {
  const Array<const float> x = Load<float>(call.input(0));
  const int64_t axis = call.attr("axis").integer();
  const ChannelRuns runs(x.tensor, axis);
  const Codes codes(call.output_type());
  const std::string_view mode = call.attr("mode").string();
  const bool rounds_to_even = call.attr("round_mode").string() == "HALF_TO_EVEN";
  Expect(mode == "SCALED" || (!rounds_to_even && (axis < 0 || mode != "MIN_FIRST")));
  const auto lowest = static_cast<float>(codes.lowest);
  const auto highest = static_cast<float>(codes.highest);
  const Array<int64_t> y = New<int64_t>(x.dims());
  const Array<float> lows = New<float>(axis < 0 ? Dims() : Dims{runs.channels});
  const Array<float> highs = New<float>(lows.dims());
  for (int64_t channel = 0; const Interval given : runs.Ranges(call)) {
    Expect(given.min <= given.max);
    const float least_width = std::max({1.0F, std::abs(given.min), std::abs(given.max)}) *
                              call.attr("ensure_minimum_range").real();
    float min = std::min(0.0F, given.min);
    float max = std::max({0.0F, given.max, min + least_width});
    auto scale = static_cast<float>(codes.steps / (max - min));
    if (mode == "SCALED") {
      const float first = lowest + static_cast<float>(call.attr("narrow_range").boolean());
      scale = std::min(SymmetricScale(first, min), SymmetricScale(highest, max));
      min = first / scale;
      max = highest / scale;
    }
    const auto code = [&, is_scaled = mode == "SCALED",
                       is_first = mode == "MIN_FIRST"](float value) {
      if (is_first) return std::round(value * scale) - (std::round(min * scale) - lowest);
      value = std::max(std::min(value, max), min);
      if (is_scaled)
        return rounds_to_even ? std::nearbyint(value * scale) : std::round(value * scale);
      return lowest < 0 ? std::round((value - min) * scale + lowest) : (value - min) * scale + 0.5F;
    };
    runs.ForEach(channel, [&](int64_t i) { y[i] = codes.Clamp(code(x[i])); });
    lows[channel] = min;
    highs[channel++] = max;
  }
  Give(call, 0, y);
  Give(call, 1, lows);
  Give(call, 2, highs);
}

void Dequantize(EvalCall call) {
  const Array<const float> x = Load<float>(call.input(0));
  const ChannelRuns runs(x.tensor, call.attr("axis").integer());
  const Codes codes(call.input_type(0));
  const auto lowest = static_cast<float>(codes.lowest);
  const std::string_view mode = call.attr("mode").string();
  const Array<float> y = New<float>(x.dims());
  for (int64_t channel = 0; const Interval range : runs.Ranges(call)) {
    // The value is (code + shift) * scale + offset.
    auto scale = static_cast<float>((range.max - range.min) / codes.steps);
    float shift = 0;
    float offset = 0;
    if (mode == "SCALED") {
      scale = range.max / static_cast<float>(codes.highest);
      const float first = lowest + static_cast<float>(call.attr("narrow_range").boolean());
      if (lowest < 0) scale = std::max(range.min / first, scale);
    } else if (mode == "MIN_FIRST") {
      offset = range.min == range.max ? range.min : std::round(range.min / scale) * scale;
      offset -= lowest * scale;
    } else {
      shift = -lowest;
      offset = range.min;
    }
    runs.ForEach(channel++, [&](int64_t i) { y[i] = (x[i] + shift) * scale + offset; });
  }
  Give(call, 0, y);
}

// The code of zero, which may lie outside the type.
double ZeroCode(const Codes& codes, Interval range) {
  if (range.min == range.max) return codes.lowest;
  return codes.lowest - std::round(range.min * (codes.steps / (range.max - range.min)));
}

void QuantizedRelu(EvalCall call) {
  const Interval range = IntervalAt(call, 1);
  const Codes codes(call.input_type(0));
  const int64_t zero = codes.Clamp(ZeroCode(codes, range));
  const Indices x = Load<int64_t>(call.input(0));
  const Array<int64_t> y = New<int64_t>(x.dims());
  for (int64_t i = 0; i < x.size; ++i) y[i] = std::max(x[i], zero);
  Give(call, 0, y);
  GiveInterval(call, 1, range);
}

void QuantizedMatMul(EvalCall call) {
  float step = 1;
  Tensor operands[2];
  for (const size_t side : {0, 1}) {
    const Interval range = IntervalAt(call, 2 + 2 * side);
    const Codes codes(call.input_type(side));
    const double zero = ZeroCode(codes, range);
    Expect(range.min < range.max && std::abs(zero) < INT32_MAX);
    step *= (range.max - range.min) / static_cast<float>(codes.steps);
    operands[side] = Need(MapBinary<kIndices>(Load<int64_t>(call.input(side), 2).tensor,
                                              Tensor::Scalar(static_cast<int64_t>(zero)), kMinus));
  }
  Give(call, 0,
       Multiply(operands[0], call.attr("transpose_a").boolean(), operands[1],
                call.attr("transpose_b").boolean(), DType::kInt64));
  const Codes codes(call.output_type());
  GiveInterval(call, 1,
               {step * static_cast<float>(codes.lowest), step * static_cast<float>(codes.highest)});
}

void RequantizationRange(EvalCall call) {
  const Indices x = Load<int64_t>(call.input(0));
  const Interval range = IntervalAt(call, 1);
  const Codes codes(call.input_type(0));
  Expect(x.size > 0 && range.min < range.max);
  const double step = (range.max - range.min) / codes.steps;
  const float first = std::round(range.min / static_cast<float>(step)) * static_cast<float>(step);
  const auto value = [&](int64_t code) {
    return static_cast<float>(first + (static_cast<double>(code) - codes.lowest) * step);
  };
  GiveInterval(call, 0, {std::min(0.0F, value(std::ranges::min(x))), value(std::ranges::max(x))});
}

// From 32 bits to 8, in fixed point with 16 bits of fraction.
void Requantize(EvalCall call) {
  constexpr float kOne = 1 << 16;
  Expect(StorageOf(call.input_type(0)) == DType::kInt32);
  Expect(StorageOf(call.output_type()) == DType::kUInt8);
  const Indices x = Load<int64_t>(call.input(0));
  const Interval from = IntervalAt(call, 1);
  const Interval to = IntervalAt(call, 3);
  Expect(to.min <= 0 && to.min < to.max);
  const float width = to.max - to.min;
  const auto fixed = [](double value) {
    Expect(std::abs(value) < 0x1p60);
    return static_cast<int64_t>(value);
  };
  const int64_t scale = fixed(255.0 * kOne * (from.max - from.min) / width);
  const int64_t offset =
      fixed((from.min + from.max) / 2 * static_cast<float>(255.0 / width) * kOne) -
      fixed(kOne * (to.min * 255.0) / width) + (1 << 15);
  const Array<int64_t> y = New<int64_t>(x.dims());
  for (int64_t i = 0; i < x.size; ++i) {
    y[i] = std::clamp<int64_t>(((kTimes(x[i], scale) >> 32) + offset) >> 16, 0, 255);
  }
  Give(call, 0, y);
  GiveInterval(call, 1, to);
}

constexpr EvalRule kQuantizationRules[] = {
    {"Dequantize", Checked<Dequantize>},
    {"FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
     Checked<FakeQuant>},
    {"QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4",
     Checked<QuantizeAndDequantize>},
    {"QuantizeV2", Checked<Quantize>},
    {"QuantizedMatMul", Checked<QuantizedMatMul>},
    {"QuantizedRelu", Checked<QuantizedRelu>},
    {"RequantizationRange", Checked<RequantizationRange>},
    {"Requantize", Checked<Requantize>},
};

}  // namespace

constinit const Evaluators kQuantization = {
    "run_quantization", "Quantizers, and arithmetic on quantized tensors.", kQuantizationRules};

}  // namespace grapnel::kernels
