// The layers of neural networks that slide no window.
#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

int BiasAxis(ShapeCall call) { return call.attr("data_format").string() == "NCHW" ? 1 : -1; }

void BiasAdd(ShapeCall call) {
  const Shape value = call.input_shape(0);
  const int axis = BiasAxis(call);
  if (Differ(value[axis], call.input_shape(1)[0])) call.Reject("the bias has another length");
  call.SetOutput(0, WithSize(value, axis, Refine(value[axis], call.input_shape(1)[0])));
}

void BiasAddGrad(ShapeCall call) { SetShapes(call, {{call.input_shape(0)[BiasAxis(call)]}}); }

/// The size of the reserve space depends on the kernel.
void FusedBatchNorm(ShapeCall call) {
  const Shape channels = WithRank(call.input_shape(1), 1);
  SetShapes(call, {call.input_shape(0), channels, channels});
}

void FusedBatchNormGrad(ShapeCall call) {
  const Shape channels = WithRank(call.input_shape(2), 1);
  SetShapes(call, {Refine(call.input_shape(1), call.input_shape(0)), channels, channels});
}

void CrossEntropy(ShapeCall call) {
  const Shape scores = WithRank(Broadcast(call.input_shape(0), call.input_shape(1)), 2);
  SetShapes(call, {{scores[0]}, scores});
}

void SparseCrossEntropy(ShapeCall call) {
  const Shape scores = call.input_shape(0);
  const Dim batch = Refine(scores[0], call.input_shape(1)[0]);
  SetShapes(call, {{batch}, {batch, scores[1]}});
}

void SetAllOutputs(ShapeCall call, const Shape& shape) {
  SetShapes(call, std::vector(call.output_count(), shape));
}

void Cell(ShapeCall call) { SetAllOutputs(call, {call.input_shape(0)[0], call.input_shape(1)[1]}); }

void BlockLstm(ShapeCall call) {
  const Shape sequence = call.input_shape(1);
  SetAllOutputs(call, {sequence[0], sequence[1], call.input_shape(2)[1]});
}

void CudnnRnn(ShapeCall call) {
  const Shape sequence = call.input_shape(0);
  const Shape state = WithRank(call.input_shape(1), 3);
  const int directions = call.attr("direction").string() == "bidirectional" ? 2 : 1;
  SetShapes(call, {{sequence[0], sequence[1], state[2] * directions}, state});
}

constexpr ShapeRule kNetworkRules[] = {
    {"BiasAdd BiasAddV1", BiasAdd},
    {"BiasAddGrad", BiasAddGrad},
    {"BatchNormWithGlobalNormalization LRN LRNGrad LogSoftmax Softmax", Like<0>},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx", FusedBatchNorm},
    {"FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", FusedBatchNormGrad},
    {"SoftmaxCrossEntropyWithLogits", CrossEntropy},
    {"SparseSoftmaxCrossEntropyWithLogits", SparseCrossEntropy},
    {"GRUBlockCell LSTMBlockCell", Cell},
    {"BlockLSTM BlockLSTMV2", BlockLstm},
    {"CudnnRNN CudnnRNNV2", CudnnRnn},
    {"CudnnRNNBackprop CudnnRNNBackpropV2", Like<0, 1, 2, 3>},
};

}  // namespace

constinit const ShapeFunctions kNetworkShapes = {
    "network_shapes", "Biases, normalization, losses and recurrent cells.", kNetworkRules};

}  // namespace grapnel::shapes
