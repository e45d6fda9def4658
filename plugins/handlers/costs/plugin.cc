#include "grapnel/plugin.hpp"

#include "families.h"

using namespace grapnel::costs;

// TensorFlow defines these two only in its builds for GPUs.
constexpr grapnel::OpSignature kCopyToHost = {
    "_CopyFromGpuToHost(input: T) -> (output: T) {T: type}"};
constexpr grapnel::OpSignature kCopyFromHost = {
    "_CopyFromHostToGpu(input: T) -> (output: T) {T: type}"};

GRAPNEL_PLUGIN("cost_handlers", "1.0", kContainerCosts, kControlFlowCosts, kConvolutionCosts,
               kDecodingCosts, kElementwiseCosts, kFeatureCosts, kFreeCosts, kGatherCosts,
               kMatMulCosts, kMediaCosts, kMovementCosts, kNormalizationCosts, kPoolingCosts,
               kReductionCosts, kTransferCosts, kTransferShapes, kCopyToHost, kCopyFromHost)
