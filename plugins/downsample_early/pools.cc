// Average pooling and a 1x1 convolution trade places, so that each works on less.
//
//   AvgPool(BiasAdd(Conv2D(x, w), b)) {stride 2}   ->  BiasAdd(Conv2D(AvgPool(x) {stride 2}, w), b)
//   Conv2D(AvgPool(x) {1x1, stride 2}, w)          ->  Conv2D(x, w) {stride 2}
//
// Together they are one convolution, whose sum over pixels and channels has no set order. A mean
// leaves padding out, so the bias passes through it. The weights must be constant and finite.
#include "downsample_early/rules.h"
#include "layers/linear.h"

namespace grapnel::downsampling {
namespace {

using layers::CopyWithInput;
using layers::kUnit;

// With fewer, the convolution costs less than pooling its input would.
constexpr int64_t kMinChannels = 16;

bool IsUnstridedPointwise(Node node) {
  const auto window = PointwiseWindowOf(node);
  return window && window->stride == kUnit;
}

// Gives the pool's stride to each convolution that reads it.
void AbsorbSubsampling(Node pool, layers::Extent stride, Context context) {
  for (const Use& use : pool.uses()) {
    const Node reader = use.reader;
    if (use.slot != 0 || !reader.alive() || !IsUnstridedPointwise(reader)) continue;
    const Node strided = Builder(reader).Copy(reader, {pool.input(0), reader.input(1)},
                                              {{"strides", layers::SpatialAttr(stride)}});
    if (pool.graph().Replace(reader, strided)) context.Count("poolings turned into strides");
  }
}

// Returns the new pool, if there is one.
Node HoistAboveConvolution(Node pool) {
  const Node source = pool.input(0).node();
  const Node convolution = source.is("BiasAdd") ? source.input(0).node() : source;
  if (!IsUnstridedPointwise(convolution)) return {};
  const auto linear = layers::AsLinear(convolution);
  if (!linear || linear->channels < kMinChannels || !layers::IsFinite(linear->weights)) return {};
  const layers::Layer layer(*linear);
  if (layer.end() != source || layers::OnlyReader(source) != pool) return {};
  const Output pooled = CopyWithInput(pool, 0, convolution.input(0));
  Output value = CopyWithInput(convolution, 0, pooled);
  if (layer.bias_add) value = CopyWithInput(layer.bias_add, 0, value);
  return pool.graph().Replace(pool, value) ? pooled.node() : Node();
}

}  // namespace

void HoistPools(Graph graph, Context context) {
  for (Node pool : graph.NodesWithOp("AvgPool")) {
    const auto window = PlainWindowOf(pool);
    if (!window || window->stride == kUnit) continue;
    while (const Node hoisted = HoistAboveConvolution(pool)) {
      context.Count("poolings hoisted");
      pool = hoisted;
    }
    if (window->size == kUnit) AbsorbSubsampling(pool, window->stride, context);
  }
}

}  // namespace grapnel::downsampling
