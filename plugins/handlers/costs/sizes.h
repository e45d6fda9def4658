// Elements and bytes of an op's tensors. They are doubles, so that no product wraps.
#ifndef GRAPNEL_PLUGINS_COSTS_SIZES_H_
#define GRAPNEL_PLUGINS_COSTS_SIZES_H_

#include "absorption.h"

namespace grapnel::costs {

/// What exp, log, tanh and their like count as: about the length of their vectorized polynomials.
inline constexpr int kTranscendentalOperations = 16;

/// An unknown size counts as 1.
inline double Size(Dim dim) { return static_cast<double>(dim.value_or(1)); }
double Elements(const Shape& shape);

/// These give 0 for an input or output that the op lacks.
double InputElements(CostCall call, size_t slot);
double OutputElements(CostCall call, size_t port = 0);
double InputBytes(CostCall call, size_t slot);
double OutputBytes(CostCall call, size_t port = 0);

/// The work of an op that reads every input and writes every output once.
Work Streaming(CostCall call, std::string_view family, double operations, uint32_t flags = 0);

/// No operations and no bytes.
template <uint32_t kFlags>
std::optional<Work> Free(CostCall call) {
  return Work{.family = kFree, .flags = kFlags | AbsorptionOf(call)};
}

/// What the `fused_ops` of a fused kernel add for each element of its output.
double FusedOperations(CostCall call);

}  // namespace grapnel::costs

#endif  // GRAPNEL_PLUGINS_COSTS_SIZES_H_
