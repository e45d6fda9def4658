#include "training_ops.h"

#include <set>

namespace grapnel::lint {
namespace {

// A space follows each name.
constexpr std::string_view kUpdates =
    "AccumulatorApplyGradient ApplyAdaMax ApplyAdadelta ApplyAdagrad ApplyAdagradDA "
    "ApplyAdagradV2 ApplyAdam ApplyAddSign ApplyCenteredRMSProp ApplyFtrl ApplyFtrlV2 "
    "ApplyGradientDescent ApplyMomentum ApplyPowerSign ApplyProximalAdagrad "
    "ApplyProximalGradientDescent ApplyRMSProp ResourceAccumulatorApplyGradient "
    "ResourceApplyAdaMax ResourceApplyAdadelta ResourceApplyAdagrad ResourceApplyAdagradDA "
    "ResourceApplyAdagradV2 ResourceApplyAdam ResourceApplyAdamWithAmsgrad ResourceApplyAddSign "
    "ResourceApplyCenteredRMSProp ResourceApplyFtrl ResourceApplyFtrlV2 "
    "ResourceApplyGradientDescent ResourceApplyKerasMomentum ResourceApplyMomentum "
    "ResourceApplyPowerSign ResourceApplyProximalAdagrad ResourceApplyProximalGradientDescent "
    "ResourceApplyRMSProp ResourceSparseApplyAdadelta ResourceSparseApplyAdagrad "
    "ResourceSparseApplyAdagradDA ResourceSparseApplyAdagradV2 ResourceSparseApplyCenteredRMSProp "
    "ResourceSparseApplyFtrl ResourceSparseApplyFtrlV2 ResourceSparseApplyKerasMomentum "
    "ResourceSparseApplyMomentum ResourceSparseApplyProximalAdagrad "
    "ResourceSparseApplyProximalGradientDescent ResourceSparseApplyRMSProp "
    "SparseAccumulatorApplyGradient SparseApplyAdadelta SparseApplyAdagrad SparseApplyAdagradDA "
    "SparseApplyAdagradV2 SparseApplyCenteredRMSProp SparseApplyFtrl SparseApplyFtrlV2 "
    "SparseApplyMomentum SparseApplyProximalAdagrad SparseApplyProximalGradientDescent "
    "SparseApplyRMSProp ";

constexpr std::string_view kGradients =
    "AvgPool3DGrad AvgPoolGrad BatchCholeskyGrad BatchNormWithGlobalNormalizationGrad BiasAddGrad "
    "BlockLSTMGrad BlockLSTMGradV2 BroadcastGradientArgs CholeskyGrad Conv2DBackpropFilter "
    "Conv2DBackpropFilterV2 Conv3DBackpropFilter Conv3DBackpropFilterV2 CropAndResizeGradBoxes "
    "CropAndResizeGradImage CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3 "
    "DepthwiseConv2dNativeBackpropFilter Dilation2DBackpropFilter Dilation2DBackpropInput EluGrad "
    "FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVarsGradient "
    "FakeQuantWithMinMaxVarsPerChannelGradient FractionalAvgPoolGrad FractionalMaxPoolGrad "
    "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 GRUBlockCellGrad IgammaGradA "
    "InvGrad LRNGrad LSTMBlockCellGrad LeakyReluGrad MaxPool3DGrad MaxPool3DGradGrad MaxPoolGrad "
    "MaxPoolGradGrad MaxPoolGradGradV2 MaxPoolGradGradWithArgmax MaxPoolGradV2 "
    "MaxPoolGradWithArgmax MirrorPadGrad QuantizeAndDequantizeV4Grad RaggedFillEmptyRowsGrad "
    "RaggedTensorToVariantGradient RandomGammaGrad ReciprocalGrad Relu6Grad ReluGrad "
    "ResizeBicubicGrad ResizeBilinearGrad ResizeNearestNeighborGrad RsqrtGrad "
    "ScaleAndTranslateGrad SeluGrad SigmoidGrad SoftplusGrad SoftsignGrad SparseAddGrad "
    "SparseFillEmptyRowsGrad SparseMatrixSoftmaxGrad SparseSegmentMeanGrad "
    "SparseSegmentMeanGradV2 SparseSegmentSqrtNGrad SparseSegmentSqrtNGradV2 SparseSegmentSumGrad "
    "SparseSegmentSumGradV2 SparseSliceGrad SqrtGrad StridedSliceGrad SymbolicGradient TanhGrad "
    "TensorArrayGrad TensorArrayGradV2 TensorArrayGradV3 TensorArrayGradWithShape TileGrad "
    "UnbatchGrad ";

std::set<std::string_view> NamesIn(std::string_view table) {
  std::set<std::string_view> names;
  for (; !table.empty(); table.remove_prefix(table.find(' ') + 1))
    names.insert(table.substr(0, table.find(' ')));
  return names;
}

}  // namespace

bool IsOptimizerUpdate(std::string_view op) {
  static const std::set<std::string_view> kNames = NamesIn(kUpdates);
  return kNames.contains(op);
}

bool IsGradient(std::string_view op) {
  static const std::set<std::string_view> kNames = NamesIn(kGradients);
  return kNames.contains(op);
}

}  // namespace grapnel::lint
