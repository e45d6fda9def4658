// Coding and resampling images, and Fourier transforms.
#include <algorithm>
#include <cmath>

#include "sizes.h"

namespace grapnel::costs {
namespace {

/// `kOperations` interpolate one element of the output.
template <int kOperations>
std::optional<Work> Resample(CostCall call) {
  return Streaming(call, "scalar_code/resampling", kOperations * OutputElements(call));
}

/// Entropy decoding, an inverse transform and a change of colours, for each value of the image.
/// Nothing tells its size before the run, so that is mostly a guess.
std::optional<Work> DecodePicture(CostCall call) {
  return Streaming(call, kScalarCode, 40 * OutputElements(call));
}

std::optional<Work> EncodePicture(CostCall call) {
  return Streaming(call, kScalarCode, 40 * InputElements(call, 0));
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
    {"DecodeAndCropJpeg DecodeBmp DecodeGif DecodeImage DecodeJpeg DecodePng", DecodePicture},
    {"EncodeJpeg EncodeJpegVariableQuality EncodePng", EncodePicture},
    {"FFT IFFT IRFFT RFFT", Fourier<1>},
    {"FFT2D IFFT2D IRFFT2D RFFT2D", Fourier<2>},
    {"FFT3D IFFT3D IRFFT3D RFFT3D", Fourier<3>},
};

}  // namespace

constinit const CostHandler kMediaCosts = {
    "media_costs", "Coding and resampling images, and Fourier transforms.", kMediaRules};

}  // namespace grapnel::costs
