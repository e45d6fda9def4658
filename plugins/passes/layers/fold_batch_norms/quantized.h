// Layers whose weights lie behind a Dequantize. Their scale stays a Mul, on the weights: the file
// keeps its size, and TensorFlow computes the product once, when it loads the graph.
#ifndef GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_QUANTIZED_H_
#define GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_QUANTIZED_H_

#include <grapnel/sdk/layers.hpp>

namespace grapnel::batch_norms {

// Their `weights` are the codes, which have the right shape, until `DecodeWeights` has run.
std::vector<layers::Linear> FindQuantizedLinears(Graph graph);
bool DecodeWeights(layers::Linear& linear);

// The weights of such a layer, times `scale` for each channel. None if they would not be finite.
Output ScaleDecodedWeights(const layers::Linear& linear, List<double> scale);

}  // namespace grapnel::batch_norms

#endif  // GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_QUANTIZED_H_
