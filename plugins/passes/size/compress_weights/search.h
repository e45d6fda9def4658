// Choosing a form for each weight.
#ifndef GRAPNEL_PLUGINS_COMPRESS_WEIGHTS_SEARCH_H_
#define GRAPNEL_PLUGINS_COMPRESS_WEIGHTS_SEARCH_H_

#include "weights.h"

namespace grapnel::compression {

// For each weight: 0 if it stays, else one more than the index of its form.
using Plan = std::vector<size_t>;

// A small plan for which the model was run and its results were within `max_error`. Nothing if
// the model cannot be run.
std::optional<Plan> PlanByResults(const std::vector<Weight>& weights, double max_error);

// The smallest form of each weight that changes the weight itself by no more than `max_error`.
Plan PlanByWeights(const std::vector<Weight>& weights, double max_error);

}  // namespace grapnel::compression

#endif  // GRAPNEL_PLUGINS_COMPRESS_WEIGHTS_SEARCH_H_
