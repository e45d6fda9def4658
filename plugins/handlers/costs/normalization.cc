// Batch norm, softmax and their relatives: a few passes over one tensor. What they compute once for
// each channel or row is left out.
#include <algorithm>

#include "sizes.h"

namespace grapnel::costs {
namespace {

/// The kernels work with channels last, on copies of these many tensors if those are not.
double TransposedCopies(CostCall call, int tensors) {
  return call.attr("data_format").string().starts_with("NC") ? tensors * InputBytes(call, 0) : 0;
}

/// A scale and a shift. Training first finds the mean (one addition) and the variance (three).
/// The kernel holds on to its input, so the result is always a buffer of its own.
std::optional<Work> BatchNorm(CostCall call) {
  const double statistics = call.attr("is_training").boolean() ? 4 : 0;
  const double activation = call.attr("activation_mode").string() == "Relu" ? 1 : 0;
  const double side_input = call.attr("num_side_inputs").integer() > 0 ? 1 : 0;
  Work work = Streaming(call, kNormalization,
                        (2 + statistics + activation + side_input) * InputElements(call, 0));
  work.scratch_bytes = TransposedCopies(call, 2);
  return work;
}

/// The sums of dy and of dy (x - mean) take four operations, and scaling dy takes one. In training
/// the statistics depend on x too, which takes four more.
std::optional<Work> BatchNormGradient(CostCall call) {
  const double each = call.attr("is_training").boolean() ? 9 : 5;
  Work work = Streaming(call, kNormalization, each * InputElements(call, 0));
  // Floats are summed in the result's own buffer, and narrower types in one of floats.
  const bool is_narrow = SizeOf(call.input_type(0)) < sizeof(float);
  work.scratch_bytes = TransposedCopies(call, 3) + (is_narrow ? 2 * InputBytes(call, 0) : 0);
  return work;
}

/// The row's maximum, a subtraction, exp, the row's sum and a scaling; then `kMore`.
template <int kMore>
std::optional<Work> Softmax(CostCall call) {
  const bool has_short_rows = Size(call.input_shape(0)[-1]) < 8;
  return Streaming(call, has_short_rows ? "transcendental/short_rows" : "transcendental/softmax",
                   (kTranscendentalOperations + 4 + kMore) * InputElements(call, 0),
                   GRAPNEL_COST_IN_PLACE);
}

/// A sum of squares over the window, a power and a division.
std::optional<Work> LocalResponse(CostCall call) {
  const auto radius =
      static_cast<double>(std::max<int64_t>(call.attr("depth_radius").integer(), 0));
  const double window = std::min(2 * radius + 1, Size(call.input_shape(0)[-1]));
  return Streaming(call, kNormalization,
                   (2 * window + 2 * kTranscendentalOperations + 1) * InputElements(call, 0));
}

constexpr CostRule kNormalizationRules[] = {
    {"BatchNormWithGlobalNormalization FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 "
     "_FusedBatchNormEx",
     BatchNorm},
    {"FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", BatchNormGradient},
    {"LogSoftmax Softmax", Softmax<0>},
    {"SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits", Softmax<4>},
    {"LRN LRNGrad", LocalResponse},
};

}  // namespace

constinit const CostHandler kNormalizationCosts = {
    "normalization_costs", "Batch norm, softmax, cross entropy and local response normalization.",
    kNormalizationRules};

}  // namespace grapnel::costs
