// A batch norm after an activation goes into the next layers (forward.cc). Failing that, a positive
// scale goes back through a rectifier, and what is left waits until a pool has thinned the image.
//
//   Relu(BiasAdd(Conv2D(x, w), c)) * s + b   ->  BiasAdd(Relu(BiasAdd(Conv2D(x, w * s), c * s)), b)
//   MaxPool(x * s + b)                       ->  MaxPool(x) * s + b
#include <algorithm>

#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include "forward.h"
#include "weights.h"

namespace grapnel::batch_norms {
namespace {

constexpr int64_t kMaxActivationChannels = 1 << 16;

bool IsIncreasing(const Affine& affine) { return std::ranges::min(affine.scale) > 0; }

bool FoldBackward(const Sequel& sequel, Context context) {
  const Node rectifier = sequel.source;
  const Affine& affine = sequel.affine;
  if (!rectifier.is("Relu", "LeakyRelu") || !affine.Scales() || !IsIncreasing(affine)) return false;
  const Node before = rectifier.input(0).node();
  const auto linear = layers::AsLinear(before.is("BiasAdd") ? before.input(0).node() : before);
  if (!linear || linear->axis != -1 || linear->channels != std::ssize(affine.scale)) return false;
  const layers::Layer layer(*linear);
  if (layer.activation != rectifier || !linear->node.input(linear->weights_slot).sole_reader() ||
      linear->weights.stored() != linear->weights.elements()) {
    return false;
  }
  const DType type = linear->weights.type();
  Tensor bias;
  if (layer.bias) {
    auto numbers = ReadNumbers(layer.bias, linear->channels);
    if (!numbers) return false;
    double offset = 0;
    for (size_t i = 0; i < numbers->size(); ++i)
      offset = std::max(offset, std::abs((*numbers)[i] *= affine.scale[i]));
    bias = MakeVector(type, *numbers);
    if (!bias || layers::IsLargeOffset(*linear, offset, affine.scale)) return false;
  }
  const Tensor weights = ScaleWeights(*linear, affine.scale);
  const Tensor shift = MakeVector(type, affine.shift);
  if (!weights || !shift) return false;
  Output value = layer.Rebuild(weights, bias);
  if (affine.Shifts())
    value = layers::AddBias(Builder(sequel.end()), value, shift, linear->rank, -1);
  return forms::Replace(sequel.end(), value, context);
}

bool MovePastPool(const Sequel& sequel, Context context) {
  // A sequel passes one pool at most, so a run of pools takes linear time.
  if (sequel.source.is("MaxPool")) return false;
  const Node pool = layers::OnlyReader(sequel.end());
  if (!pool.is("MaxPool") || pool.attr("data_format").string() != "NHWC" ||
      pool.attr("padding").string() == "EXPLICIT" || !IsIncreasing(sequel.affine)) {
    return false;
  }
  const auto window = pool.attr("ksize").ints();
  if (window.size() != 4 || window[3] != 1) return false;
  Output value = layers::CopyWithInput(pool, 0, sequel.source);
  for (Node before = sequel.source; const Node step : sequel.steps) {
    value = layers::CopyWithInput(step, step.input(0).node() == before ? 0 : 1, value);
    before = step;
  }
  return forms::Replace(pool, value, context);
}

// Returns the counter of the rule that applied, or null.
const char* FoldAfter(Node source, Context context) {
  const Shape shape = source.output().shape();
  const DType type = source.output().type();
  const int64_t count = shape[-1].value_or(0);
  if (shape.rank() < 2 || count <= 0 || count > kMaxActivationChannels ||
      (type != DType::kFloat && type != DType::kDouble)) {
    return nullptr;
  }
  const Sequel sequel(source, {shape.rank(), {count}, -1});
  if (sequel.steps.empty() || forms::MustKeepBits(sequel.end(), context)) return nullptr;
  if (sequel.HasLargeOffset()) {
    context.Remark(sequel.end(), "it may cancel a large offset, and a fold would lose digits");
    return nullptr;
  }
  if (FoldForward(sequel, context)) return "folded into the next layer";
  if (FoldBackward(sequel, context)) return "folded through a rectifier";
  return MovePastPool(sequel, context) ? "moved past a pool" : nullptr;
}

}  // namespace

void FoldAfterActivations(Graph graph, Context context) {
  // Each rule takes a scale out of the graph, or moves a sequel further along it.
  for (bool changed = true; changed;) {
    changed = false;
    for (const Node source :
         graph.NodesWithOp("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Tanh", "MaxPool")) {
      const char* counter = MayHaveSequel(source) ? FoldAfter(source, context) : nullptr;
      if (counter != nullptr) context.Count(counter);
      changed |= counter != nullptr;
    }
  }
}

}  // namespace grapnel::batch_norms
