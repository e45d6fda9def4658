// The geometry of two-dimensional convolutions and poolings.
#ifndef GRAPNEL_SDK_WINDOW_HPP_
#define GRAPNEL_SDK_WINDOW_HPP_

#include <array>
#include <optional>
#include "grapnel/graph.hpp"

namespace grapnel::layers {

/// Along the height, then the width.
using Extent = std::array<int64_t, 2>;
inline constexpr Extent kUnit = {1, 1};

struct Window {
  /// The zeros that SAME padding puts before and after `length` elements along one of the two axes.
  std::pair<int64_t, int64_t> SamePadding(size_t axis, int64_t length) const;

  Extent size = kUnit;
  Extent stride = kUnit;
  /// SAME, or else VALID.
  bool is_padded = false;
  /// Where the height lies: 1 for NHWC and 2 for NCHW.
  size_t first_axis = 1;
};

/// For a rewritable Conv2D, DepthwiseConv2dNative or AvgPool without dilation or explicit padding.
std::optional<Window> WindowOf(Node node);

/// The value of `strides` or `ksize` for NHWC.
inline Attr SpatialAttr(Extent extent) { return Attr::Ints({1, extent[0], extent[1], 1}); }

}  // namespace grapnel::layers

#endif  // GRAPNEL_SDK_WINDOW_HPP_
