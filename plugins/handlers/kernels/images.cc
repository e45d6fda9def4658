// Resizing and cropping. Places are computed in float, as TensorFlow does,
// since their rounding picks pixels.
#include <array>
#include <limits>
#include <numbers>

#include "families.h"
#include "rearranging.h"

namespace grapnel::kernels {
namespace {

// Past this, a float does not hold every place.
constexpr int64_t kLongestSide = 1 << 24;

// Where one row or column of the result lies between two of the image.
struct Sample {
  int64_t low;
  int64_t high;
  float weight;
};
using Samples = std::vector<Sample>;

Sample SampleAt(float place, int64_t size) {
  const auto within = [&](float at) { return std::clamp<int64_t>(std::llround(at), 0, size - 1); };
  return {within(std::floor(place)), within(std::ceil(place)), place - std::floor(place)};
}

// The pixels of the image for each of the result, along the height (1) or the width (2).
float ResizeScale(EvalCall call, List<int64_t> image, List<int64_t> sides, size_t axis) {
  const bool aligns = call.attr("align_corners").boolean();
  Expect(image.size() == 4 && sides.size() == 2 && Count(image) >= 0);
  Expect(!aligns || !call.attr("half_pixel_centers").boolean());
  const int64_t from = image[axis];
  const int64_t to = sides[axis - 1];
  Expect(std::min(from, to) > 0 && std::max(from, to) < kLongestSide);
  const int64_t corner = aligns && to > 1 ? 1 : 0;
  return static_cast<float>(from - corner) / static_cast<float>(to - corner);
}

// Along the height, then the width.
std::array<Samples, 2> ResizeSamples(EvalCall call, List<int64_t> image, List<int64_t> sides) {
  const bool aligns = call.attr("align_corners").boolean();
  const float center = call.attr("half_pixel_centers").boolean() ? 0.5F : 0;
  const bool is_nearest =
      match::IsOneOf(call.op(), "ResizeNearestNeighbor ResizeNearestNeighborGrad");
  std::array<Samples, 2> samples;
  for (const size_t axis : {1, 2}) {
    const float scale = ResizeScale(call, image, sides, axis);
    for (int64_t i = 0; i < sides[axis - 1]; ++i) {
      const float scaled = (static_cast<float>(i) + center) * scale;
      const float nearest = aligns ? std::round(scaled) : std::floor(scaled);
      samples[axis - 1].push_back(SampleAt(is_nearest ? nearest : scaled - center, image[axis]));
    }
  }
  return samples;
}

void Interpolate(const Array<const float>& images, int64_t image, Sample y, Sample x,
                 float* __restrict out) {
  const int64_t channels = images.dim(3);
  const auto pixel = [&](int64_t row, int64_t column) {
    return images.data + ((image * images.dim(1) + row) * images.dim(2) + column) * channels;
  };
  const float* const corners[] = {pixel(y.low, x.low), pixel(y.low, x.high), pixel(y.high, x.low),
                                  pixel(y.high, x.high)};
  for (int64_t i = 0; i < channels; ++i) {
    const float top = corners[0][i] + (corners[1][i] - corners[0][i]) * x.weight;
    const float bottom = corners[2][i] + (corners[3][i] - corners[2][i]) * x.weight;
    out[i] = top + (bottom - top) * y.weight;
  }
}

void ResizeBilinear(EvalCall call) {
  const Array<const float> x = Load<float>(call.input(0), 4);
  const Dims sides = LoadSizes(call.input(1));
  const auto samples = ResizeSamples(call, x.dims(), sides);
  if (sides[0] == x.dim(1) && sides[1] == x.dim(2)) return Give(call, 0, x);
  const Array<float> out = New<float>({x.dim(0), sides[0], sides[1], x.dim(3)});
  InParallel(x.dim(0) * sides[0], out.size * kElementSteps, [&](int64_t row, int64_t end) {
    for (float* next = out.data + row * sides[1] * x.dim(3); row < end; ++row) {
      for (const Sample column : samples[1]) {
        Interpolate(x, row / sides[0], samples[0][row % sides[0]], column, next);
        next += x.dim(3);
      }
    }
  });
  Give(call, 0, out);
}

void ResizeNearestNeighbor(EvalCall call) {
  const Dims dims = DimsOf(call.input(0));
  const Dims sides = LoadSizes(call.input(1));
  const auto [rows, columns] = ResizeSamples(call, dims, sides);
  const Array<int64_t> picks = New<int64_t>({dims[0], sides[0], sides[1]});
  for (int64_t image = 0, i = 0; image < dims[0]; ++image) {
    for (const Sample y : rows) {
      for (const Sample x : columns) picks[i++] = (image * dims[1] + y.low) * dims[2] + x.low;
    }
  }
  Give(call, 0, Take(call.input(0), picks, Joined(picks.dims(), {dims[3]})));
}

// The weights of neighbouring pixels, from the one at `first` on. They may reach past the image.
struct Stencil {
  int64_t first;
  std::vector<float> weights;
};

Stencil AreaStencil(int64_t place, float scale) {
  const float begin = static_cast<float>(place) * scale;
  const float end = static_cast<float>(place + 1) * scale;
  Stencil stencil = {static_cast<int64_t>(begin), {}};
  for (int64_t i = stencil.first; static_cast<float>(i) < end; ++i) {
    const auto edge = static_cast<float>(i);
    stencil.weights.push_back((std::min(edge + 1, end) - std::max(edge, begin)) / scale);
  }
  return stencil;
}

// Keys' kernel, at a place that is rounded to 1/1024. With `centers`, pixels outside have no
// weight.
Stencil CubicStencil(int64_t place, float scale, int64_t size, bool centers) {
  const float center = centers ? 0.5F : 0;
  const float at = (static_cast<float>(place) + center) * scale - center;
  const float fraction = std::nearbyint((at - std::floor(at)) * 1024) / 1024;
  const float a = centers ? -0.5F : -0.75F;
  Stencil stencil = {static_cast<int64_t>(std::floor(at)) - 1, {}};
  float total = 0;
  for (int64_t i = stencil.first;
       const float x : {1 + fraction, fraction, 1 - fraction, 2 - fraction}) {
    const float weight =
        x <= 1 ? ((a + 2) * x - a - 3) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * a;
    total += stencil.weights.emplace_back(centers && (i < 0 || i >= size) ? 0 : weight);
    ++i;
  }
  for (float& weight : stencil.weights) weight /= total;
  return stencil;
}

// `x` with `to` pixels along `axis`, each made by the stencil for its place.
Array<const float> Resample(const Array<const float>& x, int axis, int64_t to,
                            const std::function<Stencil(int64_t)>& stencil_at) {
  Dims dims = x.dims();
  const int64_t from = std::exchange(dims[axis], to);
  const Array<float> y = Cleared<float>(dims);
  const int64_t run = Count(std::span(dims).subspan(axis + 1));
  for (int64_t place = 0; place < to; ++place) {
    auto [source, weights] = stencil_at(place);
    Expect(!weights.empty());
    for (const float weight : weights) {
      const int64_t within = std::clamp<int64_t>(source++, 0, from - 1);
      for (int64_t line = 0; line * to * run < y.size; ++line) {
        for (int64_t i = 0; i < run; ++i) {
          y[(line * to + place) * run + i] += weight * x[(line * from + within) * run + i];
        }
      }
    }
  }
  return Load<float>(y.tensor);
}

void ResizeByWeights(EvalCall call) {
  Array<const float> x = Load<float>(call.input(0), 4);
  const Dims sides = LoadSizes(call.input(1));
  const bool centers = call.attr("half_pixel_centers").boolean();
  const bool is_area = call.op() == "ResizeArea";
  for (const int axis : {1, 2}) {
    const float scale = ResizeScale(call, x.dims(), sides, axis);
    x = Resample(x, axis, sides[axis - 1], [&](int64_t place) {
      return is_area ? AreaStencil(place, scale) : CubicStencil(place, scale, x.dim(axis), centers);
    });
  }
  Give(call, 0, x);
}

// A pixel's weight by its distance, which is at most the radius.
struct SamplingFilter {
  std::string_view name;
  float radius;
  float (*weight)(float distance);
};

float Sinc(float angle) { return angle == 0 ? 1 : std::sin(angle) / angle; }

template <int kLobes>
float Lanczos(float x) {
  const float angle = std::numbers::pi_v<float> * x;
  return Sinc(angle) * Sinc(angle / kLobes);
}

// The family of Mitchell and Netravali, with its parameters B and C in sixths.
template <int kB, int kC>
float Cubic(float x) {
  constexpr float b = kB / 6.0F;
  constexpr float c = kC / 6.0F;
  const float rest = 2 - x;
  return x < 1 ? ((2 - 1.5F * b - c) * x + 2 * b + c - 3) * x * x + 1 - b / 3
               : ((b / 6 + c) * rest - c) * rest * rest;
}

constexpr SamplingFilter kSamplingFilters[] = {
    {"box", 1, [](float x) { return x == 0.5F ? 0.5F : static_cast<float>(x < 0.5F); }},
    {"gaussian", 1.5F, [](float x) { return x < 1.5F ? std::exp(-2 * x * x) : 0; }},
    {"keyscubic", 2, Cubic<0, 3>},
    {"lanczos1", 1, Lanczos<1>},
    {"lanczos3", 3, Lanczos<3>},
    {"lanczos5", 5, Lanczos<5>},
    {"mitchellcubic", 2, Cubic<2, 2>},
    {"triangle", 1, [](float x) { return 1 - x; }},
};

// The filter, made `stretch` times as wide, around `center`. As in TensorFlow there are `taps`
// weights unless the image ends first, so that a NaN spreads as far. Outside the image all are 0.
Stencil FilterStencil(const SamplingFilter& filter, float stretch, float center, int64_t taps,
                      int64_t size) {
  if (center < 0 || center > static_cast<float>(size)) return {0, std::vector<float>(taps)};
  const auto within = [&](float at) { return std::clamp<int64_t>(std::llround(at), 0, size - 1); };
  const int64_t first = within(std::ceil(center - filter.radius * stretch - 0.5F));
  const int64_t last = within(std::floor(center + filter.radius * stretch - 0.5F));
  Expect(last - first < taps);
  Stencil stencil = {first, std::vector<float>(std::min(taps, size - first))};
  float total = 0;
  for (int64_t i = first; i <= last; ++i) {
    const float distance = std::abs(static_cast<float>(i) + 0.5F - center) * (1 / stretch);
    if (distance <= filter.radius) total += stencil.weights[i - first] = filter.weight(distance);
  }
  const bool vanishes = std::abs(total) < 1000 * std::numeric_limits<float>::min();
  for (float& weight : stencil.weights) weight = vanishes ? 0 : weight / total;
  return stencil;
}

void ScaleAndTranslate(EvalCall call) {
  // What it takes to compute one weight.
  constexpr int64_t kWeightSteps = 32 * kElementSteps;
  Array<const float> x = Load<float>(call.input(0), 4);
  const Indices sides = LoadShaped<int64_t>(call.input(1), {2});
  const Array<const float> scales = LoadShaped<float>(call.input(2), {2});
  const Array<const float> shifts = LoadShaped<float>(call.input(3), {2});
  const SamplingFilter* const filter =
      std::ranges::find(kSamplingFilters, call.attr("kernel_type").string(), &SamplingFilter::name);
  Expect(filter != std::end(kSamplingFilters) && x.dim(3) > 0);
  for (const int axis : {1, 2}) {
    const int64_t from = x.dim(axis);
    const int64_t to = sides[axis - 1];
    Expect(std::min(from, to) > 0 && std::max(from, to) < kLongestSide && scales[axis - 1] > 0);
    const float step = 1 / scales[axis - 1];
    const float origin = -step * shifts[axis - 1];
    Expect(step < static_cast<float>(kLongestSide) && std::isfinite(origin));
    const float stretch = call.attr("antialias").boolean() ? std::max(step, 1.0F) : 1;
    const int64_t taps =
        std::min(2 * static_cast<int64_t>(std::ceil(filter->radius * stretch)) + 1, from);
    Work({to, taps, kWeightSteps + x.size / from * kElementSteps});
    x = Resample(x, axis, to, [&](int64_t place) {
      const float center = (static_cast<float>(place) + 0.5F) * step + origin;
      return FilterStencil(*filter, stretch, center, taps, from);
    });
  }
  Give(call, 0, x);
}

void ResizeGrad(EvalCall call) {
  const Array<const float> dy = Load<float>(call.input(0), 4);
  const int64_t channels = dy.dim(3);
  const Dims dims = call.op() == "ResizeBilinearGrad"
                        ? DimsOf(call.input(1))
                        : Joined(Joined({dy.dim(0)}, LoadSizes(call.input(1))), {channels});
  const auto [rows, columns] = ResizeSamples(call, dims, {dy.dim(1), dy.dim(2)});
  Expect(dims[0] == dy.dim(0) && dims[3] == channels);
  const Array<float> dx = Cleared<float>(dims);
  for (int64_t pixel = 0; pixel * channels < dy.size; ++pixel) {
    const Sample x = columns[pixel % dy.dim(2)];
    const Sample y = rows[pixel / dy.dim(2) % dy.dim(1)];
    const int64_t image = pixel / dy.dim(2) / dy.dim(1);
    const auto spread = [&](int64_t row, int64_t column, float weight) {
      float* const target = &dx[((image * dims[1] + row) * dims[2] + column) * channels];
      for (int64_t i = 0; weight != 0 && i < channels; ++i) {
        target[i] += dy[pixel * channels + i] * weight;
      }
    };
    spread(y.low, x.low, (1 - y.weight) * (1 - x.weight));
    spread(y.low, x.high, (1 - y.weight) * x.weight);
    spread(y.high, x.low, y.weight * (1 - x.weight));
    spread(y.high, x.high, y.weight * x.weight);
  }
  Give(call, 0, dx);
}

// None if the place lies outside the image.
std::optional<Sample> CropSample(float begin, float end, int64_t size, int64_t i, int64_t count,
                                 bool is_nearest) {
  const auto last = static_cast<float>(size - 1);
  const float step = count > 1 ? (end - begin) * last / static_cast<float>(count - 1) : 0;
  const float place =
      count > 1 ? begin * last + static_cast<float>(i) * step : 0.5F * (begin + end) * last;
  Expect(std::isfinite(place));
  if (place < 0 || place > last) return std::nullopt;
  return SampleAt(is_nearest ? std::round(place) : place, size);
}

void CropAndResize(EvalCall call) {
  const Array<const float> images = Load<float>(call.input(0), 4);
  const Indices owners = LoadIndices(call.input(2), images.dim(0), 1);
  const Array<const float> boxes = LoadShaped<float>(call.input(1), {owners.size, 4});
  const Dims sides = LoadSizes(call.input(3));
  Expect(sides.size() == 2 && Count(sides) > 0 && images.dim(1) > 0 && images.dim(2) > 0);
  const bool is_nearest = call.attr("method").string() == "nearest";
  const float outside = call.attr("extrapolation_value").real();
  const int64_t channels = images.dim(3);
  const Array<float> out = New<float>({owners.size, sides[0], sides[1], channels});
  float* next = out.data;
  for (int64_t row = 0; next < out.end(); ++row) {
    const float* const box = &boxes[row / sides[0] * 4];
    const auto y = CropSample(box[0], box[2], images.dim(1), row % sides[0], sides[0], is_nearest);
    for (int64_t column = 0; column < sides[1]; ++column, next += channels) {
      const auto x = CropSample(box[1], box[3], images.dim(2), column, sides[1], is_nearest);
      if (x && y) {
        Interpolate(images, owners[row / sides[0]], *y, *x, next);
      } else {
        std::fill_n(next, channels, outside);
      }
    }
  }
  Give(call, 0, out);
}

constexpr EvalRule kImagesRules[] = {
    {"CropAndResize", Checked<CropAndResize>},
    {"ResizeArea ResizeBicubic", Checked<ResizeByWeights>},
    {"ResizeBilinear", Checked<ResizeBilinear>},
    {"ResizeBilinearGrad ResizeNearestNeighborGrad", Checked<ResizeGrad>},
    {"ResizeNearestNeighbor", Checked<ResizeNearestNeighbor>},
    {"ScaleAndTranslate", Checked<ScaleAndTranslate>},
};

}  // namespace

constinit const Evaluators kImages = {"run_images", "Resizing and cropping.", kImagesRules};

}  // namespace grapnel::kernels
