// Image resampling and Fourier transforms.
#include <algorithm>
#include <cmath>

#include "sizes.h"

namespace grapnel::costs {
namespace {

/// `kOperations` interpolate one element of the output.
template <int kOperations>
std::optional<Work> Resample(CostCall call) {
  return Streaming(call, kScalarCode, kOperations * OutputElements(call));
}

/// The customary 5 n log2 n of a radix-2 transform over the last `kAxes` axes, or half for real
/// data.
template <int kAxes>
std::optional<Work> Fourier(CostCall call) {
  const bool takes_reals = !IsComplex(call.input_type(0));
  const Shape signal = takes_reals ? call.input_shape(0) : call.output_shape();
  double length = 1;
  for (int axis = 1; axis <= kAxes; ++axis) length *= Size(signal[-axis]);
  const double each = takes_reals || !IsComplex(call.output_type()) ? 2.5 : 5;
  return Streaming(call, kScalarCode, each * Elements(signal) * std::log2(std::max(length, 1.0)));
}

constexpr CostRule kMediaRules[] = {
    {"ResizeNearestNeighbor", Resample<0>},
    // Three interpolations between two values.
    {"CropAndResize ResizeBilinear", Resample<9>},
    // Five weighted sums of four values.
    {"ResizeBicubic", Resample<35>},
    {"FFT IFFT IRFFT RFFT", Fourier<1>},
    {"FFT2D IFFT2D IRFFT2D RFFT2D", Fourier<2>},
    {"FFT3D IFFT3D IRFFT3D RFFT3D", Fourier<3>},
};

}  // namespace

constinit const CostHandler kMediaCosts = {"media_costs",
                                           "Image resampling and Fourier transforms.", kMediaRules};

}  // namespace grapnel::costs
