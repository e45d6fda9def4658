// Convolutions and matrix products with constant weights, seen as one kind of thing: each channel
// of the output is a weighted sum, with weights of its own.
#ifndef GRAPNEL_SDK_LAYERS_HPP_
#define GRAPNEL_SDK_LAYERS_HPP_

#include <optional>
#include "grapnel/graph.hpp"

namespace grapnel::layers {

struct Linear {
  Node node;
  size_t weights_slot = 1;
  Tensor weights;
  /// Weight `i`, in row-major order, belongs to channel `i / run % channels`.
  int64_t channels = 0;
  int64_t run = 1;
  /// The output's rank, or the least that it can be, and its channel axis counted from the end.
  int rank = 0;
  int axis = -1;
};

/// None unless `node` is such an op on floating-point numbers, and may be rewritten.
std::optional<Linear> AsLinear(Node node);
std::vector<Linear> FindLinears(Graph graph);

/// The one node, pure and rewritable, that needs `node`, for its output 0; else none.
Node OnlyReader(Node node);

inline bool IsChannelsFirst(Node node) {
  return node.attr("data_format").string().starts_with("NC");
}

/// Adds the vector `bias` along `axis`, counted from the end, of a tensor of at least `rank`.
Output AddBias(Builder build, Output value, Tensor bias, int rank, int axis);

/// Whether `offset` is so far beyond what the weights, each channel's times its `scale`, give for
/// ordinary inputs that it must be there to cancel large ones. A rewrite that rounds before the
/// offset is added, where the original did not, would then lose most digits of the result.
bool IsLargeOffset(const Linear& linear, double offset, List<double> scale = {});

/// Whether it is a floating-point tensor without a NaN or an infinity. Takes none too.
bool IsFinite(Tensor tensor);

/// A copy of `node` with one input changed.
Output CopyWithInput(Node node, size_t slot, Output source);

/// An element-wise op of one operand that runtimes fuse with the bias before it.
inline bool IsActivation(Node node) {
  return node.is("Relu", "Relu6", "Elu", "Selu", "LeakyRelu", "Tanh", "Sigmoid");
}

/// A linear op whose channels come last, with the constant bias and the activation that alone read
/// it. Either may be none.
struct Layer {
  explicit Layer(const Linear& linear);

  Node end() const { return activation ? activation : bias_add ? bias_add : linear.node; }
  /// The same ops on other constants.
  Output Rebuild(Tensor weights, Tensor new_bias) const;

  Linear linear;
  Node bias_add;
  Tensor bias;
  Node activation;
};

}  // namespace grapnel::layers

#endif  // GRAPNEL_SDK_LAYERS_HPP_
