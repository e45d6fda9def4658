// Proving that the function of a map or a filter is element-wise and cannot fail.
#ifndef GRAPNEL_PLUGINS_DATASETS_ELEMENTWISE_H_
#define GRAPNEL_PLUGINS_DATASETS_ELEMENTWISE_H_

#include <optional>

#include "datasets/stage.h"

namespace grapnel::datasets {

/// What is proved of such a function.
struct Elementwise {
  /// Of the one output of each node. For a `_Retval`, of its input.
  NodeMap<Shape> shapes;
  /// A node whose result may depend on an element's place in its tensor, or none. TensorFlow's
  /// kernels take full SIMD registers one way and the elements left over another.
  Node inexact;
};

/// Nothing if the function holds any other op, or may fail on the arguments that it is given.
std::optional<Elementwise> ProveElementwise(const Callback& callback);

inline bool MayFail(const Callback& callback) { return !ProveElementwise(callback); }

/// Whether a predicate cannot fail and gives a scalar, as a filter needs it to.
bool IsTotalPredicate(const Callback& predicate);

}  // namespace grapnel::datasets

#endif  // GRAPNEL_PLUGINS_DATASETS_ELEMENTWISE_H_
