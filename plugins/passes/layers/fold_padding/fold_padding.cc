// Lets a convolution add its own zeros, in place of a padded copy of its input.
//
//   Conv2D(Pad(x, [0 0, 0 1, 0 1, 0 0]), w) {VALID}   ->  Conv2D(x, w) {SAME}
//
// Valid where SAME puts as many zeros before each axis and gives as many outputs. Some kernels skip
// their own zeros rather than multiply them, so the weights must be constant and finite.
//
// Any other padding stays. EXPLICIT would take it, but is no faster for Conv2D, and a depthwise
// convolution that has it cannot take a bias.
#include <algorithm>
#include <grapnel/plugin.hpp>

#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include <grapnel/sdk/window.hpp>

namespace grapnel::padding {
namespace {

bool PadsWithZeros(Node pad) {
  if (!pad.is_rewritable()) return false;
  if (pad.is("Pad")) return true;
  const Tensor filler = pad.input(2).constant();
  return filler && filler.rank() == 0 &&
         filler.stored_bytes().find_first_not_of('\0') == std::string_view::npos;
}

bool EqualsSamePadding(Node pad, const layers::Window& window) {
  const auto amounts = pad.input(1).facts().ints();
  const Shape shape = pad.input(0).shape();
  if (!amounts || amounts->size() != 8) return false;
  for (size_t axis = 0; axis < 4; ++axis) {
    const int64_t before = (*amounts)[2 * axis];
    const int64_t after = (*amounts)[2 * axis + 1];
    const size_t spatial = axis - window.first_axis;
    if (spatial >= 2) {
      if (before != 0 || after != 0) return false;
      continue;
    }
    // Without a stride, SAME pads every length alike.
    const int64_t stride = window.stride[spatial];
    const int64_t length = shape[axis].value_or(stride == 1 ? 1 : 0);
    if (length <= 0) return false;
    const auto [same_before, same_after] = window.SamePadding(spatial, length);
    // Zeros past the last window are never read.
    const int64_t unread = std::max<int64_t>((length - 1) % stride + 1 - window.size[spatial], 0);
    if (before != same_before || after < same_after || after - same_after >= stride - unread)
      return false;
  }
  return true;
}

struct FoldPadding {
  static constexpr auto kName = "fold_padding";
  static constexpr auto kSummary = "Turns a Pad before a convolution into its SAME padding.";

  void Run(Graph graph, Context context) const {
    for (const Node convolution : graph.NodesWithOp("Conv2D", "DepthwiseConv2dNative")) {
      const Node pad = convolution.input(0).node();
      if (!pad.is("Pad", "PadV2") || !PadsWithZeros(pad)) continue;
      const auto window = layers::WindowOf(convolution);
      if (!window || window->is_padded || !EqualsSamePadding(pad, *window)) continue;
      if (!layers::IsFinite(convolution.input(1).constant())) {
        context.Decline(convolution, "its weights are not known to be finite");
        continue;
      }
      if (forms::MustKeepBits(convolution, context)) continue;
      const Node padded = Builder(convolution)
                              .Copy(convolution, {pad.input(0), convolution.input(1)},
                                    {{"padding", Attr::String("SAME")}});
      if (forms::Replace(convolution, padded, context)) context.Count("pads folded");
    }
  }
};

}  // namespace
}  // namespace grapnel::padding

GRAPNEL_PLUGIN("fold_padding", "1.0", grapnel::padding::FoldPadding)
