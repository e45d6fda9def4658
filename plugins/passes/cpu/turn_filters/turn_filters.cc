// Lays a long filter along the width of an image that is one pixel wide.
//
//   Conv2D(x<N,H,1,C>, w<K,1,C,D>)   ->  Conv2D(Pad(x) as <N,1,H+K-1,C>, w as <1,K,C,D>) {VALID}
//
// That is how a convolution over a waveform is often written. TensorFlow's kernels copy a patch one
// row at a time, so a column costs them a step for each tap, and a row one step for all. They also
// test each tap against the border unless there is none. No element moves, and each result is the
// same sum.
//
// Explicit zeros are multiplied, where a kernel may skip its own. So the padding stays with the
// convolution unless the weights are finite.
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/choice.hpp>
#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include <grapnel/sdk/window.hpp>

namespace grapnel::turning {
namespace {

// A shorter filter gains too little to be sure of with oneDNN.
constexpr int64_t kLongFilter = 16;
constexpr int64_t kShortestFilter = 3;

// Moves the axis of size 1 at `from` to `to`.
Output MoveUnitAxis(const Builder& build, Output value, int64_t from, int32_t to) {
  const Node squeezed = build.Op("Squeeze", {value}, {{"squeeze_dims", Attr::Ints({from})}});
  return build.Op("ExpandDims", {squeezed, build.Const(Tensor::Scalar(to))});
}

bool Turn(const std::vector<Node>& layer, const layers::Window& window, Context context) {
  const Node convolution = layer[0];
  const Builder build(convolution);
  Output image = convolution.input(0);
  // Without a stride, SAME pads every length alike.
  const int64_t length = image.shape()[1].value_or(window.stride[0] == 1 ? 1 : 0);
  const bool pads_ahead =
      window.is_padded && length > 0 && layers::IsFinite(convolution.input(1).constant());
  if (pads_ahead) {
    const auto [before, after] = window.SamePadding(0, length);
    const Tensor amounts = Tensor::Ints(DType::kInt32, {4, 2}, {0, 0, before, after, 0, 0, 0, 0});
    image = build.Op("Pad", {image, build.Const(amounts)});
  }
  const Node turned = build.Copy(
      convolution,
      {MoveUnitAxis(build, image, 2, 1), MoveUnitAxis(build, convolution.input(1), 1, 0)},
      {{"strides", layers::SpatialAttr({1, window.stride[0]})},
       {"padding", Attr::String(window.is_padded && !pads_ahead ? "SAME" : "VALID")}});
  const Output result = forms::CopyEpilogue(layer, turned);
  return forms::Replace(layer.back(), MoveUnitAxis(Builder(layer.back()), result, 1, 2), context);
}

struct TurnFilters {
  static constexpr auto kName = "turn_filters";
  static constexpr auto kSummary = "Lays long filters along the width of images one pixel wide.";

  void Run(Graph graph, Context context) const {
    for (const Node convolution : graph.NodesWithOp("Conv2D")) {
      const auto window = layers::WindowOf(convolution);
      if (!window || window->size[0] < kShortestFilter || window->size[1] != 1) continue;
      if (window->first_axis != 1 || convolution.input(0).shape()[2] != 1) continue;
      if (convolution.is_compiled() || forms::MustKeepBits(convolution, context)) continue;
      const std::vector<Node> layer = forms::WithEpilogue(convolution);
      const forms::Needs needs =
          window->size[0] >= kLongFilter ? forms::Needs::kNothing : forms::Needs::kMeasurement;
      const auto turn = [&] { return Turn(layer, *window, context); };
      if (!forms::Choose(layer, {{"turned", needs, turn}}).empty()) context.Count("filters turned");
    }
  }
};

}  // namespace
}  // namespace grapnel::turning

GRAPNEL_PLUGIN("turn_filters", "1.0", grapnel::turning::TurnFilters)
