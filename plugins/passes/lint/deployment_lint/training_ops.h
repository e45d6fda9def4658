// The ops that only training runs.
#ifndef GRAPNEL_PLUGINS_PASSES_LINT_DEPLOYMENT_LINT_TRAINING_OPS_H_
#define GRAPNEL_PLUGINS_PASSES_LINT_DEPLOYMENT_LINT_TRAINING_OPS_H_

#include <string_view>

namespace grapnel::lint {

bool IsOptimizerUpdate(std::string_view op);
// Not the gradients of convolutions by their inputs, which are also transposed convolutions.
bool IsGradient(std::string_view op);

}  // namespace grapnel::lint

#endif  // GRAPNEL_PLUGINS_PASSES_LINT_DEPLOYMENT_LINT_TRAINING_OPS_H_
