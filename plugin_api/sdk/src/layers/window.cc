#include "grapnel/sdk/window.hpp"

#include <algorithm>

#include "grapnel/sdk/layers.hpp"

namespace grapnel::layers {
namespace {

// Far beyond any real window, and small enough for products of two not to overflow.
constexpr int64_t kMaxExtent = 1 << 20;

bool IsSane(int64_t extent) { return extent >= 1 && extent <= kMaxExtent; }

std::optional<Extent> ReadExtent(Attr attr, size_t first_axis) {
  const auto all = attr.ints();
  if (all.size() != 4 || !std::ranges::all_of(all, IsSane)) return std::nullopt;
  if (all[0] != 1 || all[first_axis == 1 ? 3 : 1] != 1) return std::nullopt;
  return Extent{all[first_axis], all[first_axis + 1]};
}

std::optional<Extent> FilterSize(Node convolution, size_t first_axis) {
  const Shape filter = convolution.input(1).shape();
  const Extent size = {filter[0].value_or(0), filter[1].value_or(0)};
  const bool is_plain = filter.rank() == 4 && std::ranges::all_of(size, IsSane) &&
                        ReadExtent(convolution.attr("dilations"), first_axis) == kUnit;
  return is_plain ? std::optional(size) : std::nullopt;
}

}  // namespace

std::pair<int64_t, int64_t> Window::SamePadding(size_t axis, int64_t length) const {
  const int64_t last_stride = (length - 1) % stride[axis] + 1;
  const int64_t total = std::max<int64_t>(size[axis] - last_stride, 0);
  return {total / 2, total - total / 2};
}

std::optional<Window> WindowOf(Node node) {
  if (!node.is("Conv2D", "DepthwiseConv2dNative", "AvgPool") || !node.is_rewritable())
    return std::nullopt;
  const std::string_view format = node.attr("data_format").string();
  const std::string_view padding = node.attr("padding").string();
  if ((format != "NHWC" && format != "NCHW") || (padding != "SAME" && padding != "VALID"))
    return std::nullopt;
  const size_t first_axis = format.find('H');
  const auto size = node.is("AvgPool") ? ReadExtent(node.attr("ksize"), first_axis)
                                       : FilterSize(node, first_axis);
  const auto stride = ReadExtent(node.attr("strides"), first_axis);
  if (!size || !stride) return std::nullopt;
  return Window{*size, *stride, padding == "SAME", first_axis};
}

}  // namespace grapnel::layers
