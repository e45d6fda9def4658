// The smaller forms of a tensor of floats.
#ifndef GRAPNEL_PLUGINS_COMPRESS_WEIGHTS_ENCODINGS_H_
#define GRAPNEL_PLUGINS_COMPRESS_WEIGHTS_ENCODINGS_H_

#include <cmath>
#include <grapnel/attr.hpp>

namespace grapnel::compression {

struct Encoding {
  int64_t bytes() const;

  // None if the weights have no such form.
  Tensor codes;
  // What the codes are multiplied by, with the rank of the weights. May be none.
  Tensor scales;
  // The norm of the change, over the norm of the weights.
  double error = HUGE_VAL;
};

// Weight `i`, in row-major order, belongs to channel `i / run % count`.
struct Channels {
  int64_t count = 1;
  int64_t run = 1;
  // Whether the weights of a channel meet in one sum, as a layer's do and a table's do not.
  bool are_summed = false;
};

// NaN and infinities stay what they are. None if a finite weight would not.
Encoding AsHalves(Tensor weights);

// From -127 to 127, so that zero and the sign are exact. None unless all are finite.
Encoding AsBytes(Tensor weights, Channels channels);

}  // namespace grapnel::compression

#endif  // GRAPNEL_PLUGINS_COMPRESS_WEIGHTS_ENCODINGS_H_
