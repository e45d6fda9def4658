// Adds unused channels to weights whose rows lie a large power of two apart.
//
//   Relu(BiasAdd(MatMul(x, w<256,1024>), b))
//       ->  Slice(Relu(BiasAdd(MatMul(x, [w 0]<256,1040>), [b 0])), size = [-1, 1024])
//
// TensorFlow's own kernels repack the weights on every run, walking down their columns. When a row
// is a multiple of 2 KiB, every step of that walk lands in the same few cache sets, and the
// repacking can take as long as the product. One more cache line to a row spreads them over all
// sets.
//
// The channels that are left are the same sums as before. A layer stays if its weights are shared
// or have few rows, or if its result is so large that the slice would cost what was saved. A
// measurement overrules that last guess, either way.
#include <algorithm>
#include <grapnel/plugin.hpp>

#include <grapnel/sdk/choice.hpp>
#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>

namespace grapnel::staggering {
namespace {

constexpr int64_t kConflictingChannels = 2048 / sizeof(float);
constexpr int64_t kCacheLineChannels = 64 / sizeof(float);
// Fewer rows of weights fit in the cache whatever their addresses.
constexpr int64_t kMinDepth = 256;

bool HasConflicts(const layers::Linear& linear) {
  const Node node = linear.node;
  if (linear.axis != -1 || linear.weights_slot != 1 || linear.run != 1) return false;
  if (linear.weights.type() != DType::kFloat || linear.channels % kConflictingChannels != 0)
    return false;
  if (linear.weights.elements() / linear.channels < kMinDepth) return false;
  if (!node.input(1).sole_reader() || linear.weights.stored() != linear.weights.elements())
    return false;
  // In groups, the count of channels says which input each one reads.
  if (node.is("Conv2D")) return node.input(0).shape()[-1] == linear.weights.dims()[2];
  return node.is("MatMul", "BatchMatMulV2") && linear.weights.rank() == 2;
}

bool Pays(const layers::Linear& linear) {
  Shape positions = linear.node.output().shape();
  if (positions.rank() < 2) return false;
  positions.dims().pop_back();
  // An open batch counts as one. A single row is multiplied without repacking.
  if (!positions[0].known()) positions.dims()[0] = 1;
  const int64_t rows = positions.elements().value_or(0);
  return rows > 1 && rows <= linear.weights.elements() / linear.channels;
}

// `tensor` with a cache line of zeros after each row.
Tensor Widen(Tensor tensor) {
  const Tensor full = tensor.Expanded();
  if (!full) return {};
  std::vector<int64_t> dims(full.dims().begin(), full.dims().end());
  const size_t row_bytes = dims.back() * sizeof(float);
  dims.back() += kCacheLineChannels;
  const NewTensor<char> wide = Tensor::Allocate<char>(DType::kFloat, dims);
  if (!wide.tensor) return {};
  char* out = wide.values.data();
  for (std::string_view rest = full.stored_bytes(); !rest.empty(); rest.remove_prefix(row_bytes)) {
    out = std::fill_n(std::copy_n(rest.data(), row_bytes, out), kCacheLineChannels * sizeof(float),
                      0);
  }
  return wide.tensor;
}

bool Stagger(const layers::Layer& layer, Context context) {
  if (forms::MustKeepBits(layer.end(), context)) return false;
  const Tensor weights = Widen(layer.linear.weights);
  const Tensor bias = layer.bias ? Widen(layer.bias) : Tensor();
  if (!weights || (layer.bias && !bias)) return false;
  const Builder build(layer.end());
  const std::vector<int64_t> begin(layer.linear.node.output().facts().rank(), 0);
  std::vector<int64_t> size(begin.size(), -1);
  size.back() = layer.linear.channels;
  const Node slice =
      build.Op("Slice", {layer.Rebuild(weights, bias), build.Ints(begin), build.Ints(size)});
  return forms::Replace(layer.end(), slice, context);
}

struct StaggerWeights {
  static constexpr auto kName = "stagger_weights";
  static constexpr auto kSummary =
      "Pads weights whose rows would collide in the processor's cache.";

  void Run(Graph graph, Context context) const {
    for (const layers::Linear& linear : layers::FindLinears(graph)) {
      if (!HasConflicts(linear)) continue;
      const forms::Alternative staggered = {
          "staggered", Pays(linear) ? forms::Needs::kNothing : forms::Needs::kMeasurement,
          [&] { return Stagger(layers::Layer(linear), context); }};
      if (!forms::Choose(forms::WithEpilogue(linear.node), {staggered}).empty())
        context.Count("weights padded");
    }
  }
};

}  // namespace
}  // namespace grapnel::staggering

GRAPNEL_PLUGIN("stagger_weights", "1.0", grapnel::staggering::StaggerWeights)
