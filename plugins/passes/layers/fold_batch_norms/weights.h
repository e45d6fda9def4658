// The arithmetic on constants. Each function gives none rather than a number that is not finite.
#ifndef GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_WEIGHTS_H_
#define GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_WEIGHTS_H_

#include <grapnel/sdk/layers.hpp>

namespace grapnel::batch_norms {

bool AreFinite(List<double> numbers);

// The first `count` elements of a floating-point tensor. The last repeats.
std::optional<std::vector<double>> ReadNumbers(Tensor tensor, int64_t count);

Tensor MakeVector(DType type, List<double> numbers);

// The weights, with those of each channel multiplied by its `scale`. None too if a scale would
// underflow, a huge weight be rounded, or a channel of halves come near either end of their range.
Tensor ScaleWeights(const layers::Linear& linear, List<double> scale);

}  // namespace grapnel::batch_norms

#endif  // GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_WEIGHTS_H_
