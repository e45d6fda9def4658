#include "upsampling.h"

#include <algorithm>
#include <grapnel/match.hpp>
#include <grapnel/sdk/layers.hpp>
#include <grapnel/sdk/window.hpp>

namespace grapnel::upsampling {
namespace {

using namespace match;
using Ints = std::vector<int64_t>;

// The ops that a walk back from an image may cross.
constexpr int kMaxSteps = 8;

// For each axis that `tile` doubles, the length of the runs of elements that it repeats.
bool AppendRuns(Node tile, Ints& runs) {
  Ints multiples;
  const Shape before = tile.input(0).shape();
  const Shape after = tile.output().shape();
  if (!Match(tile.input(1), &multiples) || std::ssize(multiples) != before.rank()) return false;
  for (int axis = 0; axis < before.rank(); ++axis) {
    if (multiples[axis] == 1) continue;
    Dim run = 1;
    for (int inner = axis + 1; inner < after.rank(); ++inner) run = run * after[inner];
    if (multiples[axis] != 2 || before[axis] != 1 || !run.known()) return false;
    runs.push_back(run.value());
  }
  return true;
}

bool IsHalfOf(const Shape& small, const Shape& large) {
  return small.rank() == 4 && small[1].known() && small[2].known() && small[3].known() &&
         small[1] * 2 == large[1] && small[2] * 2 == large[2] && small[3] == large[3];
}

// The first tensor before `image` that ops which keep the height and the width do not make.
Output SameSizeOrigin(Output image) {
  for (int step = 0; step < kMaxSteps; ++step) {
    const Node node = image.node();
    const auto window = node.is("Conv2D") ? layers::WindowOf(node) : std::nullopt;
    const bool keeps_size = window && window->first_axis == 1 && window->stride == layers::kUnit &&
                            (window->is_padded || window->size == layers::kUnit);
    if (!keeps_size && !node.is("BiasAdd") && !layers::IsActivation(node)) break;
    image = node.input(0);
  }
  return image;
}

// A model for any size of image may pool over the one size that it really runs on. Only a peer
// that has the size of the pool's input shows that.
bool IsPooledWhole(Output pixel, const Shape& size, List<Output> peers) {
  const Node pool = SameSizeOrigin(pixel).node();
  const auto window = pool.is("AvgPool") ? layers::WindowOf(pool) : std::nullopt;
  if (!window || window->is_padded || window->first_axis != 1 || size[1] != window->size[0] ||
      size[2] != window->size[1]) {
    return false;
  }
  const Output origin = SameSizeOrigin(pool.input(0));
  return std::ranges::any_of(peers, [&](Output peer) { return SameSizeOrigin(peer) == origin; });
}

}  // namespace

Output DoubledFrom(Output image) {
  Output source = image;
  if (Match(image, Op("ResizeNearestNeighbor", &source))) {
    const bool doubles =
        !image.node().attr("align_corners").boolean() && IsHalfOf(source.shape(), image.shape());
    return doubles ? source : Output();
  }
  // Keras and tf.repeat double the rows and the columns with Tile, between reshapes.
  Ints runs;
  for (int step = 0; step < kMaxSteps; ++step) {
    const Output at = source;
    if (!Match(at, Op("ExpandDims Reshape Tile", &source))) break;
    if (at.node().is("Tile") && !AppendRuns(at.node(), runs)) break;
    if (runs.size() != 2 || !IsHalfOf(source.shape(), image.shape())) continue;
    const int64_t pixel = source.shape()[3].value();
    const Dim row = source.shape()[2] * pixel;
    const bool doubles =
        (runs[0] == pixel && row == runs[1]) || (row * 2 == runs[0] && runs[1] == pixel);
    return doubles ? source : Output();
  }
  return {};
}

Output BroadcastFrom(Output image, List<Output> peers) {
  Output pixel;
  if (!Match(image, Op("BroadcastTo ResizeBilinear ResizeNearestNeighbor Tile", &pixel))) return {};
  const Shape small = pixel.shape();
  const Shape large = image.shape();
  const bool keeps_batch =
      image.node().is("ResizeBilinear", "ResizeNearestNeighbor") || small[0] == large[0];
  if (pixel.type() != image.type() || small.rank() != 4 || small[3] != large[3] || !keeps_batch)
    return {};
  const bool is_one = (small[1] == 1 && small[2] == 1) ||
                      (image.node().is("ResizeBilinear", "ResizeNearestNeighbor") &&
                       IsPooledWhole(pixel, large, peers));
  return is_one ? pixel : Output();
}

}  // namespace grapnel::upsampling
