// Average pooling and a 1x1 convolution trade places, so that each works on less.
//
//   AvgPool(BiasAdd(Conv2D(x, w), b)) {stride 2}   ->  BiasAdd(Conv2D(AvgPool(x) {stride 2}, w), b)
//   Conv2D(AvgPool(x) {1x1, stride 2}, w)          ->  Conv2D(x, w) {stride 2}
//
// Together they are one convolution, whose sum over pixels and channels has no set order. A mean
// leaves padding out, so the bias passes through it. The weights must be constant and finite, and
// the bias must not be there to cancel a large offset, which the mean would now round.
#include <cmath>

#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include "rules.h"

namespace grapnel::downsampling {
namespace {

using layers::CopyWithInput;
using layers::kUnit;

// With fewer, the convolution costs less than pooling its input would.
constexpr int64_t kMinChannels = 16;
// A pooling below a longer run of layers stays, or each of many would pass all that are above it.
constexpr size_t kMaxRun = 8;

bool IsUnstridedPointwise(Node node) {
  const auto window = PointwiseWindowOf(node);
  return window && window->stride == kUnit;
}

// Gives the pool's stride to each convolution that reads it.
void AbsorbSubsampling(Node pool, layers::Extent stride, Context context) {
  for (const Use& use : pool.uses()) {
    const Node reader = use.reader;
    if (use.slot != 0 || !reader.alive() || !IsUnstridedPointwise(reader)) continue;
    if (forms::MustKeepBits(reader, context)) continue;
    const Node strided = Builder(reader).Copy(reader, {pool.input(0), reader.input(1)},
                                              {{"strides", layers::SpatialAttr(stride)}});
    if (forms::Replace(reader, strided, context)) context.Count("poolings turned into strides");
  }
}

bool HasLargeBias(const layers::Layer& layer) {
  if (!layer.bias) return false;
  const Values<float> bias = layer.bias.values<float>();
  float largest = 0;
  for (size_t i = 0; i < bias.size(); ++i) largest = std::max(largest, std::abs(bias[i]));
  return layers::IsLargeOffset(layer.linear, largest);
}

// The 1x1 convolution and bias that `reader` alone reads, if a pooling may pass them.
std::optional<layers::Layer> LayerAbove(Node reader) {
  const Node source = reader.input(0).node();
  const Node convolution = source.is("BiasAdd") ? source.input(0).node() : source;
  if (!IsUnstridedPointwise(convolution)) return std::nullopt;
  const auto linear = layers::AsLinear(convolution);
  if (!linear || linear->channels < kMinChannels) return std::nullopt;
  const layers::Layer layer(*linear);
  const bool may_pass = layer.end() == source && layers::OnlyReader(source) == reader &&
                        layers::IsFinite(linear->weights) && !HasLargeBias(layer);
  return may_pass ? std::optional(layer) : std::nullopt;
}

// Returns the new pool, if there is one.
Node HoistAboveConvolutions(Node pool, Context context) {
  std::vector<layers::Layer> run;
  while (const auto layer = LayerAbove(run.empty() ? pool : run.back().linear.node)) {
    if (run.size() == kMaxRun) return {};
    run.push_back(*layer);
  }
  if (run.empty() || forms::MustKeepBits(pool, context)) return {};
  const Output pooled = CopyWithInput(pool, 0, run.back().linear.node.input(0));
  Output value = pooled;
  for (auto layer = run.rbegin(); layer != run.rend(); ++layer) {
    value = CopyWithInput(layer->linear.node, 0, value);
    if (layer->bias_add) value = CopyWithInput(layer->bias_add, 0, value);
  }
  return forms::Replace(pool, value, context) ? pooled.node() : Node();
}

}  // namespace

void HoistPools(Graph graph, Context context) {
  for (Node pool : graph.Nodes()) {
    const auto window = pool.is("AvgPool") ? PlainWindowOf(pool) : std::nullopt;
    if (!window || window->stride == kUnit) continue;
    if (const Node hoisted = HoistAboveConvolutions(pool, context)) {
      context.Count("poolings hoisted");
      pool = hoisted;
    }
    if (window->size == kUnit) AbsorbSubsampling(pool, window->stride, context);
  }
}

}  // namespace grapnel::downsampling
