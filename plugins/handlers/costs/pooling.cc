// Pooling and its gradients: the outputs of the forward op, times the work for one window.
#include <algorithm>

#include <grapnel/match.hpp>

#include "sizes.h"

namespace grapnel::costs {
namespace {

/// The window is an attribute, or in the V2 ops the last input but one.
Work Pool(CostCall call, double outputs) {
  const Attr attribute = call.attr("ksize");
  std::optional<std::vector<int64_t>> sizes;
  if (attribute) {
    sizes.emplace(attribute.ints().begin(), attribute.ints().end());
  } else if (call.input_count() >= 2) {
    sizes = call.input(call.input_count() - 2).ints();
  }
  const double window = sizes ? Elements(Shape::FromSizes(*sizes)) : 1;
  // The largest of n takes n - 1 comparisons. Their mean takes as many additions and a division.
  const bool compares =
      !match::IsOneOf(call.op(), "AvgPool AvgPool3D AvgPool3DGrad AvgPoolGrad QuantizedAvgPool");
  return Streaming(call, compares ? kPooling : "pooling/average",
                   outputs * (compares ? std::max(window - 1, 1.0) : window),
                   sizes ? 0 : GRAPNEL_COST_INACCURATE);
}

std::optional<Work> ForwardPool(CostCall call) { return Pool(call, OutputElements(call)); }

/// Input 1 is the forward output or its gradient.
std::optional<Work> Gradient(CostCall call) { return Pool(call, InputElements(call, 1)); }

std::optional<Work> GradientWithArgmax(CostCall call) {
  return Streaming(call, kPooling, InputElements(call, 1));
}

constexpr CostRule kPoolingRules[] = {
    {"AvgPool AvgPool3D MaxPool MaxPool3D MaxPoolV2 MaxPoolWithArgmax QuantizedAvgPool "
     "QuantizedMaxPool",
     ForwardPool},
    {"AvgPool3DGrad AvgPoolGrad MaxPool3DGrad MaxPool3DGradGrad MaxPoolGrad MaxPoolGradGrad "
     "MaxPoolGradGradV2 MaxPoolGradV2",
     Gradient},
    {"MaxPoolGradWithArgmax", GradientWithArgmax},
};

}  // namespace

constinit const CostHandler kPoolingCosts = {"pooling_costs", "Pooling and its gradients.",
                                             kPoolingRules};

}  // namespace grapnel::costs
