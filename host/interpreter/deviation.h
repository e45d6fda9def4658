// How far a tensor lies from the one that was expected.
#ifndef GRAPNEL_HOST_INTERPRETER_DEVIATION_H_
#define GRAPNEL_HOST_INTERPRETER_DEVIATION_H_

#include "host/values/tensor.h"

namespace grapnel::host {

enum class NonFinite {
  // NaN, infinity and minus infinity are each equal only to themselves.
  kMustMatch,
  // Which of them a sum gives depends on its order, so they count as one.
  kAreAlike,
  // An element is passed over if either side is one of them.
  kAreSkipped,
};

struct Deviation {
  static Deviation Between(const Tensor& expected, const Tensor& actual,
                           NonFinite non_finite = NonFinite::kMustMatch);

  double relative() const { return absolute == 0 ? 0 : absolute / scale; }
  // `tolerance` is a share of the scale, and holds for floats alone.
  bool IsWithin(double tolerance) const {
    return absolute == 0 || (is_float && absolute <= tolerance * scale);
  }

  bool is_float = false;
  // The largest error. Infinite for another type or shape, another string, or a NaN on one side.
  double absolute = 0;
  // The largest finite magnitude that was expected.
  double scale = 0;
  // The element with the largest error, or -1 if the types or shapes differ.
  int64_t worst = -1;
  // Whether any element that was expected is finite. If none is, agreeing means little.
  bool has_finite = false;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_DEVIATION_H_
