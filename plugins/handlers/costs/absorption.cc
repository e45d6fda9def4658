#include "absorption.h"

#include <grapnel/sdk/choice.hpp>

#include "sizes.h"

namespace grapnel::costs {
namespace {

Node SoleSource(Node node) {
  const Output input = node.input(0);
  // Only a first output is fused, and to find the reader of each of many would take their square.
  const bool is_sole = input.port() == 0 && input.sole_reader();
  return is_sole && input.type() == DType::kFloat ? input.node() : Node();
}

bool IsFusedShift(Node node) {
  if (node.is("BiasAdd")) return SoleSource(node).is("Conv2D", "MatMul");
  return node.is("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3") &&
         !node.attr("is_training").boolean() && SoleSource(node).is("Conv2D");
}

bool IsFusedActivation(Node node) {
  if (!node.is("Elu", "LeakyRelu", "Relu", "Relu6", "Sigmoid", "Tanh")) return false;
  const Node shift = SoleSource(node);
  return IsFusedShift(shift) && (!node.is("Sigmoid", "Tanh") || SoleSource(shift).is("MatMul"));
}

}  // namespace

uint32_t AbsorptionOf(CostCall call) {
  const Node node = call.node();
  const bool is_absorbed = node.is("Identity", "NoOp", "StopGradient") || IsFusedShift(node) ||
                           IsFusedActivation(node) || node.is("Const") ||
                           (call.output_count() > 0 && forms::IsComputedFromConstants(node) &&
                            OutputBytes(call) < forms::kMostFoldedBytes);
  return is_absorbed ? GRAPNEL_COST_ABSORBED : 0;
}

}  // namespace grapnel::costs
