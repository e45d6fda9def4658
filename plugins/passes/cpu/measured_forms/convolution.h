// A convolution whose sizes are all known, and the other forms that it can take.
#ifndef GRAPNEL_PLUGINS_MEASURED_FORMS_CONVOLUTION_H_
#define GRAPNEL_PLUGINS_MEASURED_FORMS_CONVOLUTION_H_

#include <grapnel/sdk/choice.hpp>
#include <grapnel/sdk/window.hpp>

namespace grapnel::measured {

// A Conv2D of floats in one group, with channels last and weights that are fixed at load.
struct Convolution {
  static std::optional<Convolution> Of(Node node);

  Output image() const { return layer[0].input(0); }
  Output weights() const { return layer[0].input(1); }
  Output bias() const {
    return layer.size() > 1 && layer[1].is("BiasAdd") ? layer[1].input(1) : Output();
  }
  // The image with the zeros of its padding before it, and as many after it as give these sizes.
  Output PaddedTo(layers::Extent sizes) const;

  // With its bias and its activation.
  std::vector<Node> layer;
  layers::Window window;
  int64_t batch = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
  // Of the image, of the result, and of the zeros before the image.
  layers::Extent before = {};
  layers::Extent after = {};
  layers::Extent margin = {};
};

inline int64_t CeilingOf(int64_t dividend, int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

inline Output Reshaped(const Builder& build, Output value, List<int64_t> sizes) {
  return build.Op("Reshape", {value, build.Ints(sizes)});
}

// Each gives the value of the whole layer.

// `phases` neighbouring pixels of the result as the channels of one.
Output ByPhases(const Convolution& convolution, int64_t phases);
// For a 3x3 filter without a stride, in tiles of 2x2 or 4x4 results.
Output ByWinograd(const Convolution& convolution, int64_t tile);

}  // namespace grapnel::measured

#endif  // GRAPNEL_PLUGINS_MEASURED_FORMS_CONVOLUTION_H_
