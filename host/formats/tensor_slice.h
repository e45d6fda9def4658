// A box within a tensor, as a partitioned variable is of the whole.
#ifndef GRAPNEL_HOST_FORMATS_TENSOR_SLICE_H_
#define GRAPNEL_HOST_FORMATS_TENSOR_SLICE_H_

#include "host/values/tensor.h"

namespace grapnel::host {

struct TensorSlice {
  static TensorSlice Whole(std::span<const int64_t> shape);
  // From a TensorSliceProto. Nothing unless it lies within `shape`, here and below.
  static std::optional<TensorSlice> Decode(std::string_view proto, const Dims& shape);
  // From a saver's "10 2 4,3:-": the shape, then a start and a length or "-" for each axis. The
  // empty text is the whole.
  static std::optional<TensorSlice> Parse(std::string_view text, const Dims& shape);

  int64_t elements() const { return *ElementCount(sizes); }
  // Nothing if they have no element in common.
  std::optional<TensorSlice> Overlap(const TensorSlice& other) const;

  friend bool operator==(const TensorSlice&, const TensorSlice&) = default;

  Dims starts;
  Dims sizes;
};

// The key under which both formats of checkpoint file one slice, given as a TensorSliceProto.
std::string SliceKey(std::string_view name, std::string_view proto);

struct TensorPiece {
  TensorSlice slice;
  // With every element held.
  TensorPtr value;
};

// `wanted`, from pieces that cover it. Where they overlap the later holds. Null past 2 GiB.
TensorPtr Assemble(DType type, const TensorSlice& wanted, std::span<const TensorPiece> pieces);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_TENSOR_SLICE_H_
