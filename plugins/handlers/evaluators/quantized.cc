// Dequantize, for codes of 8 and 16 bits with one range. TensorFlow may fuse the product and the
// sum, so its results can differ from these in the last place.
#include <cmath>
#include <limits>

#include "families.h"

namespace grapnel::evaluators {
namespace {

// TensorFlow's numbers for the quantized types.
constexpr DType kQInt8{11};
constexpr DType kQUInt8{12};
constexpr DType kQInt16{15};
constexpr DType kQUInt16{16};

bool IsBound(Tensor tensor) {
  return tensor.type() == DType::kFloat && tensor.rank() == 0 && std::isfinite(tensor.at<float>(0));
}

template <typename Code>
bool Decode(EvalCall call) {
  constexpr auto kLowest = static_cast<float>(std::numeric_limits<Code>::min());
  constexpr auto kHighest = static_cast<float>(std::numeric_limits<Code>::max());
  const float low = call.input(1).at<float>(0);
  const float high = call.input(2).at<float>(0);
  const std::string_view mode = call.attr("mode").string();
  // The value is (code + shift) * step + offset.
  float step = (high - low) / (kHighest - kLowest);
  float shift = 0;
  float offset = 0;
  if (mode == "MIN_COMBINED") {
    shift = -kLowest;
    offset = low;
  } else if (mode == "MIN_FIRST") {
    offset = (low == high ? low : std::round(low / step) * step) - kLowest * step;
  } else if (mode == "SCALED") {
    const float first = kLowest + (call.attr("narrow_range").boolean() ? 1.0F : 0.0F);
    step = kLowest < 0 ? std::max(low / first, high / kHighest) : high / kHighest;
  } else {
    return false;
  }
  // A thread that flushes a denormal step to zero makes NaN of the whole tensor.
  if (!(std::isnormal(step) || (step == 0 && low == high)) || !std::isfinite(offset)) return false;

  const Tensor codes = call.input(0);
  const auto [result, out] = Tensor::Allocate<float>(DType::kFloat, codes.dims(), codes.stored());
  const Values<Code> in = codes.values<Code>();
  for (size_t i = 0; i < out.size(); ++i)
    out[i] = (static_cast<float>(in[i]) + shift) * step + offset;
  return call.SetOutput(0, result);
}

bool Dequantize(EvalCall call) {
  if (call.output_type() != DType::kFloat || call.attr("axis").integer() != -1 ||
      !IsBound(call.input(1)) || !IsBound(call.input(2))) {
    return false;
  }
  const DType type = call.input_type(0);
  if (type == kQUInt8) return Decode<uint8_t>(call);
  if (type == kQInt8) return Decode<int8_t>(call);
  if (type == kQUInt16) return Decode<uint16_t>(call);
  return type == kQInt16 && Decode<int16_t>(call);
}

constexpr EvalRule kQuantizedRules[] = {{"Dequantize", Dequantize}};

}  // namespace

constinit const Evaluators kQuantized = {"evaluate_quantized", "Dequantize.", kQuantizedRules};

}  // namespace grapnel::evaluators
