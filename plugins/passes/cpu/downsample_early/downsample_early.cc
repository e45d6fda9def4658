// Makes an image smaller before the convolutions that work on it, rather than after them.
//
//   Conv2D(Relu(Conv2D(x, v)), w) {1x1, stride 2}   ->  Conv2D(Relu(Conv2D(x, v) {stride 2}), w)
//   AvgPool(Conv2D(x, w) {1x1}) {stride 2}          ->  Conv2D(AvgPool(x) {stride 2}, w)
//
// strides.cc, pools.cc and rectifiers.cc say why each is valid and when it declines.
#include <grapnel/plugin.hpp>

#include "rules.h"

namespace grapnel::downsampling {
namespace {

struct DownsampleEarly {
  static constexpr auto kName = "downsample_early";
  static constexpr auto kSummary = "Moves strides and average pooling ahead of convolutions.";
  static constexpr GivesUp kGivesUp = {GRAPNEL_GIVES_UP_BITS,
                                       "the order of an average and the convolution after it"};

  void Run(Graph graph, Context context) const {
    HoistMaxPools(graph, context);
    HoistPools(graph, context);
    HoistStrides(graph, context);
  }
};

}  // namespace
}  // namespace grapnel::downsampling

GRAPNEL_PLUGIN("downsample_early", "1.0", grapnel::downsampling::DownsampleEarly)
