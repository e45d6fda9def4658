// The rules of downsample_early. They take float convolutions and poolings in NHWC.
#ifndef GRAPNEL_PLUGINS_DOWNSAMPLE_EARLY_RULES_H_
#define GRAPNEL_PLUGINS_DOWNSAMPLE_EARLY_RULES_H_

#include <grapnel/context.hpp>

#include <grapnel/sdk/window.hpp>

namespace grapnel::downsampling {

inline std::optional<layers::Window> PlainWindowOf(Node node) {
  const auto window = layers::WindowOf(node);
  return window && window->first_axis == 1 && node.output().type() == DType::kFloat ? window
                                                                                    : std::nullopt;
}

// The window of a Conv2D that reads one pixel for each of its own, or none.
inline std::optional<layers::Window> PointwiseWindowOf(Node node) {
  const auto window = node.is("Conv2D") ? PlainWindowOf(node) : std::nullopt;
  return window && window->size == layers::kUnit ? window : std::nullopt;
}

void HoistMaxPools(Graph graph, Context context);
void HoistPools(Graph graph, Context context);
void HoistStrides(Graph graph, Context context);

}  // namespace grapnel::downsampling

#endif  // GRAPNEL_PLUGINS_DOWNSAMPLE_EARLY_RULES_H_
