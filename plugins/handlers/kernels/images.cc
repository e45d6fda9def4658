// Resizing, cropping and non-maximum suppression. Places are computed in float, as TensorFlow does,
// since their rounding picks pixels.
#include <limits>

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

// Along the height, then the width.
std::array<Samples, 2> ResizeSamples(EvalCall call, List<int64_t> image, List<int64_t> sides) {
  const bool aligns = call.attr("align_corners").boolean();
  const bool centers = call.attr("half_pixel_centers").boolean();
  const bool is_nearest = call.op().starts_with("ResizeNearestNeighbor");
  Expect(image.size() == 4 && sides.size() == 2 && !(aligns && centers) && Count(image) >= 0);
  std::array<Samples, 2> samples;
  for (const size_t axis : {0, 1}) {
    const int64_t from = image[axis + 1];
    const int64_t to = sides[axis];
    Expect(std::min(from, to) > 0 && std::max(from, to) < kLongestSide);
    const int64_t corner = aligns && to > 1 ? 1 : 0;
    const float scale = static_cast<float>(from - corner) / static_cast<float>(to - corner);
    for (int64_t i = 0; i < to; ++i) {
      const float scaled = (static_cast<float>(i) + (centers ? 0.5F : 0)) * scale;
      const float nearest = aligns ? std::round(scaled) : std::floor(scaled);
      samples[axis].push_back(SampleAt(is_nearest ? nearest : scaled - (centers ? 0.5F : 0), from));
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

// Intersection over union. A box is any two opposite corners.
float Overlap(const float* a, const float* b) {
  float areas[] = {1, 1};
  float shared = 1;
  for (const int axis : {0, 1}) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    areas[0] *= a_high - a_low;
    areas[1] *= b_high - b_low;
    shared *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
  }
  return areas[0] <= 0 || areas[1] <= 0 ? 0 : shared / (areas[0] + areas[1] - shared);
}

// Takes the best box, drops or weakens those that overlap it, and so on.
void NonMaxSuppression(EvalCall call) {
  const Array<const float> scores = Load<float>(call.input(1), 1);
  const Array<const float> boxes = LoadShaped<float>(call.input(0), {scores.size, 4});
  const int64_t most = Count({LoadScalar<int64_t>(call.input(2))});
  const auto given = [&](size_t slot, float otherwise) {
    return slot < call.input_count() ? LoadScalar<float>(call.input(slot)) : otherwise;
  };
  const float most_overlap = given(3, call.attr("iou_threshold").real());
  const float least_score = given(4, std::numeric_limits<float>::lowest());
  const float sigma = given(5, 0);
  Expect(most_overlap >= 0 && most_overlap <= 1 && sigma >= 0);
  Work({scores.size, std::min(most, scores.size), kElementSteps * 4});

  struct Candidate {
    int64_t index;
    float score;
  };
  std::vector<Candidate> left;
  for (int64_t i = 0; i < scores.size; ++i) left.push_back({i, scores[i]});
  const Array<int64_t> indices = Cleared<int64_t>({most});
  const Array<float> kept_scores = Cleared<float>({most});
  int64_t count = 0;
  for (; count < most; ++count) {
    std::erase_if(left, [&](Candidate each) { return !(each.score > least_score); });
    if (left.empty()) break;
    const Candidate best = *std::ranges::max_element(left, {}, &Candidate::score);
    indices[count] = best.index;
    kept_scores[count] = best.score;
    for (Candidate& each : left) {
      const float overlap = Overlap(&boxes[each.index * 4], &boxes[best.index * 4]);
      if (sigma > 0) each.score *= std::exp(-0.5F / sigma * overlap * overlap);
      if (each.index == best.index || (sigma == 0 && overlap > most_overlap)) each.score = NAN;
    }
  }
  const int64_t length = call.attr("pad_to_max_output_size").boolean() ? most : count;
  GiveVector(call, 0, std::span(indices).first(length));
  if (call.output_count() > 2) {
    Give(call, 1, Tensor::Of<float>({length}, std::span(kept_scores).first(length)));
  }
  if (call.output_count() > 1) Give(call, call.output_count() - 1, Tensor::Scalar(count));
}

constexpr EvalRule kImagesRules[] = {
    {"CropAndResize", Checked<CropAndResize>},
    {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
     "NonMaxSuppressionV5",
     Checked<NonMaxSuppression>},
    {"ResizeBilinear", Checked<ResizeBilinear>},
    {"ResizeBilinearGrad ResizeNearestNeighborGrad", Checked<ResizeGrad>},
    {"ResizeNearestNeighbor", Checked<ResizeNearestNeighbor>},
};

}  // namespace

constinit const Evaluators kImages = {
    "run_images", "Resizing, cropping and non-maximum suppression.", kImagesRules};

}  // namespace grapnel::kernels
