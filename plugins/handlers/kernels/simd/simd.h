// The loops whose speed depends on the width of the processor's vectors. They are a library of
// their own, which is built for each instruction set, and the system's loader picks the copy.
#ifndef GRAPNEL_PLUGINS_KERNELS_SIMD_SIMD_H_
#define GRAPNEL_PLUGINS_KERNELS_SIMD_SIMD_H_

#include <cstdint>

#pragma GCC visibility push(default)
namespace grapnel::simd {

/// Rows that lie `stride` apart, or columns if it is transposed.
template <typename T>
struct Matrix {
  T* at(int64_t row, int64_t column) const {
    return data + (is_transposed ? column * stride + row : row * stride + column);
  }
  /// The part that begins at this element.
  Matrix From(int64_t row, int64_t column) const {
    return {at(row, column), stride, is_transposed};
  }

  T* data;
  int64_t stride;
  bool is_transposed = false;
};

struct ProductSize {
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

/// Adds `a` times `b` to `sum`, which is not transposed.
void AddProduct(ProductSize size, Matrix<const float> a, Matrix<const float> b, Matrix<float> sum);
/// Adds `a[i] * b[i]` to `sum[i]`.
void AddProducts(int64_t count, const float* a, const float* b, float* sum);

/// Each result depends on its operand alone, and not on its place. `x` may be `y`.
void Erf(int64_t count, const float* x, float* y);
void Exp(int64_t count, const float* x, float* y);
void Sigmoid(int64_t count, const float* x, float* y);
void Tanh(int64_t count, const float* x, float* y);

}  // namespace grapnel::simd
#pragma GCC visibility pop

#endif  // GRAPNEL_PLUGINS_KERNELS_SIMD_SIMD_H_
