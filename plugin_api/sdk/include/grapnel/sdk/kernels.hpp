// What TensorFlow's CPU kernels do that no signature says: how they round, and how far they
// broadcast. An op that is not known here gets the answer under which a pass does least.
#ifndef GRAPNEL_SDK_KERNELS_HPP_
#define GRAPNEL_SDK_KERNELS_HPP_

#include "grapnel/node.hpp"

namespace grapnel::kernels {

/// The most axes over which two operands of different shapes are sure to broadcast.
inline constexpr int kMaxBroadcastRank = 5;

/// Whether each element that `node` gives is one that it was given, or depends on shapes alone.
bool OnlyCopies(Node node);

/// Whether the results of `node` have one right value to the bit, whichever code computes them.
/// Not so for sums of floats, whose order is open, or for functions that a kernel approximates: it
/// takes full SIMD registers one way and the elements left over another.
bool IsExact(Node node);

}  // namespace grapnel::kernels

#endif  // GRAPNEL_SDK_KERNELS_HPP_
