#include "simd.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <unsupported/Eigen/SpecialFunctions>

namespace grapnel::simd {
namespace {

template <int kOrder>
using Floats = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, kOrder>;

template <typename Body>
void WithMap(Matrix<const float> matrix, int64_t rows, int64_t columns, Body body) {
  using Stride = Eigen::OuterStride<>;
  const Stride stride(matrix.stride);
  if (matrix.is_transposed) {
    body(Eigen::Map<const Floats<Eigen::ColMajor>, 0, Stride>(matrix.data, rows, columns, stride));
  } else {
    body(Eigen::Map<const Floats<Eigen::RowMajor>, 0, Stride>(matrix.data, rows, columns, stride));
  }
}

// Eigen computes the elements past the last whole vector in another way, so all go in whole chunks.
// Its approximations clamp their operands, which may lose a NaN.
template <typename Function>
[[gnu::flatten]] void Apply(int64_t count, const float* x, float* y, Function function) {
  constexpr int64_t kChunk = 32;
  using Chunk = Eigen::Array<float, kChunk, 1>;
  const auto apply = [&](const float* from, float* to) {
    const Chunk operands = Eigen::Map<const Chunk>(from);
    const Chunk results = function(operands);
    for (int64_t i = 0; i < kChunk; ++i) {
      const float operand = operands[i];
      const float result = results[i];
      to[i] = std::isnan(operand) ? operand : result;
    }
  };
  for (; count >= kChunk; count -= kChunk, x += kChunk, y += kChunk) apply(x, y);
  if (count == 0) return;
  Chunk rest = Chunk::Zero();
  std::copy_n(x, count, rest.data());
  apply(rest.data(), rest.data());
  std::copy_n(rest.data(), count, y);
}

}  // namespace

void AddProduct(ProductSize size, Matrix<const float> a, Matrix<const float> b, Matrix<float> sum) {
  Eigen::Map<Floats<Eigen::RowMajor>, 0, Eigen::OuterStride<>> out(
      sum.data, size.rows, size.columns, Eigen::OuterStride<>(sum.stride));
  WithMap(a, size.rows, size.depth, [&](const auto& left) {
    WithMap(b, size.depth, size.columns, [&](const auto& right) { out.noalias() += left * right; });
  });
}

void AddProducts(int64_t count, const float* __restrict a, const float* __restrict b,
                 float* __restrict sum) {
  for (int64_t i = 0; i < count; ++i) sum[i] += a[i] * b[i];
}

void Erf(int64_t count, const float* x, float* y) {
  Apply(count, x, y, [](const auto& chunk) { return chunk.erf(); });
}
void Exp(int64_t count, const float* x, float* y) {
  Apply(count, x, y, [](const auto& chunk) { return chunk.exp(); });
}
// Eigen's own is accurate only in absolute terms.
void Sigmoid(int64_t count, const float* x, float* y) {
  Apply(count, x, y, [](const auto& chunk) { return (1 + (-chunk).exp()).inverse(); });
}
void Tanh(int64_t count, const float* x, float* y) {
  Apply(count, x, y, [](const auto& chunk) { return chunk.tanh(); });
}

}  // namespace grapnel::simd
