// A 3x3 convolution by Winograd's minimal filtering, from Gather and MatMul.
//
// For a tile d of the image and a filter g, the tile of the result is
//
//   A ((G g G') * (B d B')) A'
//
// where * is element-wise. Summed over the channels, that is one matrix product for each place in
// the tile: 36 products for 16 results where the convolution takes 144, or 16 for 4 where it takes
// 36. The matrices interpolate at 0, 1, -1, 2, -2 and infinity.
#include "convolution.h"

namespace grapnel::measured {
namespace {

struct Transforms {
  std::span<const float> image;
  std::span<const double> filter;
  std::span<const float> result;
};

// clang-format off
constexpr float kImage2[] = {1,  0, -1,  0,
                             0,  1,  1,  0,
                             0, -1,  1,  0,
                             0,  1,  0, -1};
constexpr double kFilter2[] = {1,    0,   0,
                               0.5,  0.5, 0.5,
                               0.5, -0.5, 0.5,
                               0,    0,   1};
constexpr float kResult2[] = {1, 1,  1,  0,
                              0, 1, -1, -1};

constexpr float kImage4[] = {4,  0, -5,  0, 1, 0,
                             0, -4, -4,  1, 1, 0,
                             0,  4, -4, -1, 1, 0,
                             0, -2, -1,  2, 1, 0,
                             0,  2, -1, -2, 1, 0,
                             0,  4,  0, -5, 0, 1};
constexpr double kFilter4[] = { 1. / 4,   0,        0,
                               -1. / 6,  -1. / 6,  -1. / 6,
                               -1. / 6,   1. / 6,  -1. / 6,
                                1. / 24,  1. / 12,  1. / 6,
                                1. / 24, -1. / 12,  1. / 6,
                                0,        0,        1};
constexpr float kResult4[] = {1, 1,  1, 1,  1, 0,
                              0, 1, -1, 2, -2, 0,
                              0, 1,  1, 4,  4, 0,
                              0, 1, -1, 8, -8, 1};
// clang-format on

// The matrix that applies `matrix`, which has `columns` of them, along both axes of a flat tile.
template <typename T>
Tensor AlongBothAxes(std::span<const T> matrix, int64_t columns) {
  const int64_t rows = std::ssize(matrix) / columns;
  std::vector<float> product;
  for (int64_t row = 0; row < rows * rows; ++row) {
    for (int64_t column = 0; column < columns * columns; ++column) {
      product.push_back(static_cast<float>(matrix[row / rows * columns + column / columns] *
                                           matrix[row % rows * columns + column % columns]));
    }
  }
  return Tensor::Of<float>({rows * rows, columns * columns}, product);
}

class Tiling {
 public:
  Tiling(const Convolution& convolution, int64_t tile)
      : convolution_(convolution),
        build_(convolution.layer[0]),
        tile_(tile),
        span_(tile + 2),
        counts_{CeilingOf(convolution.after[0], tile), CeilingOf(convolution.after[1], tile)} {}

  int64_t tiles() const { return convolution_.batch * counts_[0] * counts_[1]; }

  // As <place in the tile, tile, channel>.
  Output Cut() const {
    const int64_t height = counts_[0] * tile_ + 2;
    const int64_t width = counts_[1] * tile_ + 2;
    const Output places = Indices(
        {span_ * span_, 1}, [&](int64_t place) { return place / span_ * width + place % span_; });
    const Output corners = Indices({tiles()}, [&](int64_t tile) {
      const int64_t row = tile / counts_[1];
      return (row / counts_[0] * height + row % counts_[0] * tile_) * width +
             tile % counts_[1] * tile_;
    });
    return Pick(convolution_.PaddedTo({height, width}), convolution_.inputs, places, corners);
  }

  // From that order back to an image.
  Output Join(Output results) const {
    const int64_t height = convolution_.after[0];
    const Output rows = Indices({convolution_.batch, height, 1}, [&](int64_t row) {
      const int64_t y = row % height;
      return y % tile_ * tile_ * tiles() + (row / height * counts_[0] + y / tile_) * counts_[1];
    });
    const Output columns = Indices({convolution_.after[1]},
                                   [&](int64_t x) { return x % tile_ * tiles() + x / tile_; });
    return Pick(results, convolution_.outputs, rows, columns);
  }

 private:
  template <typename Index>
  Output Indices(List<int64_t> dims, Index index) const {
    std::vector<int64_t> values(Shape::FromSizes(dims).elements().value());
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = index(i);
    return build_.Const(Tensor::Ints(DType::kInt32, dims, values));
  }

  // The pixels at the sums of two small tables, which are added when the graph is loaded.
  Output Pick(Output pixels, int64_t channels, Output first, Output second) const {
    return build_.Op("GatherV2",
                     {Reshaped(build_, pixels, {-1, channels}), build_.Op("AddV2", {first, second}),
                      build_.Const(Tensor::Scalar<int32_t>(0))});
  }

  const Convolution& convolution_;
  Builder build_;
  int64_t tile_;
  int64_t span_;
  layers::Extent counts_;
};

}  // namespace

Output ByWinograd(const Convolution& convolution, int64_t tile) {
  const Transforms transforms =
      tile == 2 ? Transforms{kImage2, kFilter2, kResult2} : Transforms{kImage4, kFilter4, kResult4};
  const Builder build(convolution.layer[0]);
  const Tiling tiling(convolution, tile);
  const int64_t span = tile + 2;
  const int64_t places = span * span;
  const auto times = [&](Tensor matrix, Output value) {
    const Output rows = Reshaped(build, value, {matrix.dims()[1], -1});
    return build.Op("MatMul", {build.Const(matrix), rows});
  };

  // As ops, so that the file does not grow and the weights may be decoded ones.
  const Output filters =
      Reshaped(build, times(AlongBothAxes(transforms.filter, 3), convolution.weights()),
               {places, convolution.inputs, convolution.outputs});
  // One axis at a time, which is a third of the products.
  const Tensor image_transform = Tensor::Of<float>({span, span}, transforms.image);
  const Output half_done = Reshaped(build, times(image_transform, tiling.Cut()), {span, span, -1});
  const Output tiles =
      Reshaped(build, build.Op("BatchMatMulV2", {build.Const(image_transform), half_done}),
               {places, tiling.tiles(), convolution.inputs});
  const Node products = build.Op("BatchMatMulV2", {tiles, filters});
  const Output results = times(AlongBothAxes(transforms.result, span), products);
  return forms::CopyEpilogue(convolution.layer, tiling.Join(results));
}

}  // namespace grapnel::measured
