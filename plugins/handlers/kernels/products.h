// Matrix products, for the kernels that are made of them.
#ifndef GRAPNEL_PLUGINS_KERNELS_PRODUCTS_H_
#define GRAPNEL_PLUGINS_KERNELS_PRODUCTS_H_

#include "array.h"
#include "simd/simd.h"

namespace grapnel::kernels {

using simd::AddProduct;
using simd::AddProducts;
using simd::Matrix;
using simd::ProductSize;

/// As `simd` does for float, for the types that models seldom multiply.
template <typename T>
void AddProduct(ProductSize size, Matrix<const T> a, Matrix<const T> b, Matrix<T> sum) {
  const int64_t step = b.is_transposed ? b.stride : 1;
  for (int64_t row = 0; row < size.rows; ++row) {
    T* __restrict sums = sum.at(row, 0);
    for (int64_t k = 0; k < size.depth; ++k) {
      const T factor = *a.at(row, k);
      const T* __restrict terms = b.at(k, 0);
      for (int64_t i = 0; i < size.columns; ++i) {
        sums[i] = kPlus(sums[i], kTimes(factor, terms[i * step]));
      }
    }
  }
}
template <typename T>
void AddProducts(int64_t count, const T* a, const T* b, T* sum) {
  for (int64_t i = 0; i < count; ++i) sum[i] = kPlus(sum[i], kTimes(a[i], b[i]));
}

/// A block of the result of one product among several.
struct Tile {
  int64_t product;
  int64_t row;
  int64_t column;
  ProductSize size;
};
/// Calls `body` on all cores, unless a size is 0. The tiles do not depend on how many cores there
/// are, and so neither does the order of any sum.
void ForEachTile(int64_t products, ProductSize size, const std::function<void(const Tile&)>& body);

/// The products of the last two axes, broadcast over the others and computed in `type`.
Tensor Multiply(Tensor a, bool transposes_a, Tensor b, bool transposes_b, DType type);

}  // namespace grapnel::kernels

#endif  // GRAPNEL_PLUGINS_KERNELS_PRODUCTS_H_
