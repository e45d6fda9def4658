// The ops that TensorFlow's fused kernels apply to a product or a convolution.
#ifndef GRAPNEL_PLUGINS_KERNELS_FUSION_H_
#define GRAPNEL_PLUGINS_KERNELS_FUSION_H_

#include "array.h"

namespace grapnel::kernels {

/// `x`, which has channels last, after the call's `fused_ops`. Their operands begin at input 2.
Tensor ApplyFusedOps(EvalCall call, Tensor x);

/// The activation of this name, as `fused_ops` spell it. `alpha` is the slope of LeakyRelu.
Tensor Activate(std::string_view name, Tensor x, float alpha = 0);

/// Batch normalization with given statistics. `x` has channels last.
Tensor Normalize(Tensor x, Tensor scale, Tensor offset, Tensor mean, Tensor variance,
                 float epsilon);

}  // namespace grapnel::kernels

#endif  // GRAPNEL_PLUGINS_KERNELS_FUSION_H_
