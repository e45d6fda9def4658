// Fourier transforms and audio features.
#include <bit>

#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

/// The last `kRank` axes get the transform's lengths. A spectrum holds half of the very last.
template <int kRank, bool kToSpectrum>
void RealTransform(ShapeCall call) {
  Shape lengths = WithRank(ShapeFromSizes(call.input(1)), kRank);
  Dim& last = lengths.dims().back();
  if (kToSpectrum && last != 0) last = last / 2 + 1;
  call.SetOutput(0, Concatenate({Before(call.input_shape(0), -kRank), lengths}));
}

void DecodeWav(ShapeCall call) {
  const auto desired = [&](std::string_view name) {
    const int64_t count = call.attr(name).integer();
    return count > 0 ? count : Dim();
  };
  SetShapes(call, {{desired("desired_samples"), desired("desired_channels")}, {}});
}

void AudioSpectrogram(ShapeCall call) {
  const Shape audio = call.input_shape(0);
  const int64_t window = call.attr("window_size").integer();
  if (window < 2 || window > INT32_MAX) return;
  const Dim spare = audio[0] - window;
  const Dim frames = spare.value_or(0) < 0 ? 0 : spare / call.attr("stride").integer() + 1;
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(window)));
  SetShapes(call, {{audio[1], frames, length / 2 + 1}});
}

void Mfcc(ShapeCall call) {
  const Shape frames = call.input_shape(0);
  SetShapes(call, {{frames[0], frames[1], call.attr("dct_coefficient_count").integer()}});
}

constexpr ShapeRule kSignalRules[] = {
    {"FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", Like<0>},
    {"RFFT", RealTransform<1, true>},
    {"RFFT2D", RealTransform<2, true>},
    {"RFFT3D", RealTransform<3, true>},
    {"IRFFT", RealTransform<1, false>},
    {"IRFFT2D", RealTransform<2, false>},
    {"IRFFT3D", RealTransform<3, false>},
    {"DecodeWav", DecodeWav},
    {"EncodeWav", Like<kScalar>},
    {"AudioSpectrogram", AudioSpectrogram},
    {"Mfcc", Mfcc},
};

}  // namespace

constinit const ShapeFunctions kSignalShapes = {
    "signal_shapes", "Fourier transforms and audio features.", kSignalRules};

}  // namespace grapnel::shapes
