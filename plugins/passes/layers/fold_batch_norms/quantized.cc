#include "quantized.h"

#include "weights.h"

namespace grapnel::batch_norms {
namespace {

// TensorFlow computes a larger constant anew in every run.
constexpr int64_t kMaxFloatsFoldedAtLoad = (10 << 20) / sizeof(float);

}  // namespace

std::vector<layers::Linear> FindQuantizedLinears(Graph graph) {
  std::vector<layers::Linear> all;
  for (const Node decoder : graph.NodesWithOp("Dequantize")) {
    const Tensor codes = decoder.input(0).constant();
    const Node node = layers::OnlyReader(decoder);
    const int rank = node.is("MatMul") ? 2 : 4;
    if (!codes || !node.is("Conv2D", "DepthwiseConv2dNative", "MatMul") ||
        node.input(1).node() != decoder || codes.rank() != rank || codes.elements() == 0 ||
        codes.elements() >= kMaxFloatsFoldedAtLoad || node.attr("transpose_b").boolean()) {
      continue;
    }
    const int64_t groups = node.is("DepthwiseConv2dNative") ? codes.dims()[2] : 1;
    all.push_back({.node = node,
                   .weights = codes,
                   .channels = groups * codes.dims().back(),
                   .rank = rank,
                   .axis = layers::IsChannelsFirst(node) ? -3 : -1});
  }
  return all;
}

bool DecodeWeights(layers::Linear& linear) {
  const Node decoder = linear.node.input(1).node();
  const Tensor low = decoder.input(1).constant();
  const Tensor high = decoder.input(2).constant();
  if (!low || !high) return false;
  const std::vector<Tensor> values = Evaluate(decoder, {linear.weights, low, high});
  if (!values.empty()) linear.weights = values[0];
  return !values.empty();
}

Output ScaleDecodedWeights(const layers::Linear& linear, List<double> scale) {
  if (!ScaleWeights(linear, scale)) return {};
  Tensor factors = MakeVector(linear.weights.type(), scale);
  if (linear.node.is("DepthwiseConv2dNative"))
    factors = factors.Reshaped(linear.weights.dims().subspan(2));
  const Builder build(linear.node);
  return build.Op("Mul", {linear.node.input(1), build.Const(factors)});
}

}  // namespace grapnel::batch_norms
