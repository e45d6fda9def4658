// Moving elements of any type by their indices.
#ifndef GRAPNEL_PLUGINS_KERNELS_REARRANGING_H_
#define GRAPNEL_PLUGINS_KERNELS_REARRANGING_H_

#include "array.h"

namespace grapnel::kernels {

/// A tensor of shape `dims`, made of one run of elements for each pick. `x` is cut into runs of
/// that length, and a pick is the number of one. A negative pick gives the scalar `fill`, or else
/// zeros.
Tensor Take(Tensor x, List<int64_t> picks, List<int64_t> dims, Tensor fill = {});

/// `x` with the runs at `places` replaced by those of `updates` in turn.
Tensor Put(Tensor x, List<int64_t> places, Tensor updates);

/// As Bitcast does.
Tensor Reinterpreted(Tensor x, DType type);

/// As MirrorPad does.
Tensor Mirrored(Tensor x, Tensor paddings, std::string_view mode);

}  // namespace grapnel::kernels

#endif  // GRAPNEL_PLUGINS_KERNELS_REARRANGING_H_
