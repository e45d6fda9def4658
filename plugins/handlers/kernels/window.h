// The geometry of convolutions and pools, in two or three dimensions, with channels last.
//
// A pixel is all the channels at one place of an image, and pixels are numbered through the batch.
// A tap is one place in the window.
#ifndef GRAPNEL_PLUGINS_KERNELS_WINDOW_H_
#define GRAPNEL_PLUGINS_KERNELS_WINDOW_H_

#include <array>

#include "array.h"

namespace grapnel::kernels {

/// The op's `data_format`, for tensors of one rank.
class Layout {
 public:
  Layout(EvalCall call, int rank);

  int rank() const { return static_cast<int>(order_.size()); }
  /// With channels last. A list has one entry for each axis.
  Tensor Read(Tensor x) const;
  Dims Read(std::span<const int64_t> list) const;
  /// The entries of a list for the axes of the image. Those for the others must be 1.
  Dims Spatial(std::span<const int64_t> list) const;
  /// From channels last.
  Tensor Write(Tensor y) const;

 private:
  Dims order_;
};

/// What stands for a pixel where a tap meets none.
inline constexpr int64_t kOutside = -1;

class Window {
 public:
  /// `input` has channels last, and the other lists are spatial. The padding comes from `call`.
  Window(EvalCall call, const Layout& layout, const Dims& input, const Dims& sizes,
         const Dims& strides, const Dims& dilations);

  /// The window of the gradient, whose result is the input of this one.
  Window Reversed() const;

  int64_t taps() const { return taps_; }
  /// Of the result.
  int64_t pixels() const { return Count(result_); }
  Dims Result(int64_t channels) const { return Joined(result_, {channels}); }
  /// Whether each pixel of the result reads just the pixel at its own place.
  bool is_pointwise() const;
  /// Writes the pixel that each tap reads for one pixel of the result.
  void Sources(int64_t pixel, int64_t* sources) const;

 private:
  struct Extent {
    int64_t input = 1;
    int64_t output = 1;
    int64_t size = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t before = 0;
  };

  int64_t Source(const Extent& extent, int64_t place, int64_t tap) const;

  std::array<Extent, 3> extents_;
  // Both without the channels.
  Dims input_;
  Dims result_;
  int64_t taps_;
  bool is_reversed_ = false;
};

}  // namespace grapnel::kernels

#endif  // GRAPNEL_PLUGINS_KERNELS_WINDOW_H_
