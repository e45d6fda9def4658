// The tables of cost handlers, one for each file of this folder.
//
// All of them count alike.
// - A multiply-add is two operations. Moving an element is none.
// - An op reads each input and writes each output once, unless it touches only a part.
// - An unknown size counts as 1, and the host marks the estimate.
// - The memory flags say what TensorFlow's CPU kernel does with its buffers.
#ifndef GRAPNEL_PLUGINS_COSTS_FAMILIES_H_
#define GRAPNEL_PLUGINS_COSTS_FAMILIES_H_

#include "grapnel/handler.hpp"

namespace grapnel::costs {

extern const CostHandler kContainerCosts;
extern const CostHandler kControlFlowCosts;
extern const CostHandler kConvolutionCosts;
extern const CostHandler kDecodingCosts;
extern const CostHandler kElementwiseCosts;
extern const CostHandler kFeatureCosts;
extern const CostHandler kFreeCosts;
extern const CostHandler kGatherCosts;
extern const CostHandler kMatMulCosts;
extern const CostHandler kMediaCosts;
extern const CostHandler kMovementCosts;
extern const CostHandler kNormalizationCosts;
extern const CostHandler kPoolingCosts;
extern const CostHandler kReductionCosts;
extern const CostHandler kTransferCosts;
extern const ShapeFunctions kTransferShapes;

// A device file has rates for each of these, so the ops of one must run at like rates. Where
// a shape decides the rate, a handler adds a kind after a slash, which a file may tell apart.
inline constexpr std::string_view kBroadcast = "broadcast";
inline constexpr std::string_view kConvolution = "convolution";
inline constexpr std::string_view kCopy = "copy";
inline constexpr std::string_view kDepthwise = "depthwise";
inline constexpr std::string_view kElementwise = "elementwise";
inline constexpr std::string_view kFree = "free";
inline constexpr std::string_view kGather = "gather";
inline constexpr std::string_view kMatMul = "matmul";
inline constexpr std::string_view kNormalization = "normalization";
inline constexpr std::string_view kPad = "pad";
inline constexpr std::string_view kPooling = "pooling";
inline constexpr std::string_view kReduction = "reduction";
inline constexpr std::string_view kScalarCode = "scalar_code";
inline constexpr std::string_view kTranscendental = "transcendental";
inline constexpr std::string_view kTransfer = "transfer";
inline constexpr std::string_view kTranspose = "transpose";

}  // namespace grapnel::costs

#endif  // GRAPNEL_PLUGINS_COSTS_FAMILIES_H_
