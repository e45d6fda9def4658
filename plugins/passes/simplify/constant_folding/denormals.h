// TensorFlow flushes denormals to zero on its own threads and not on the caller's. So arithmetic
// that reads or makes one has no one right value.
#ifndef GRAPNEL_PLUGINS_CONSTANT_FOLDING_DENORMALS_H_
#define GRAPNEL_PLUGINS_CONSTANT_FOLDING_DENORMALS_H_

#include <grapnel/node.hpp>

namespace grapnel::folding {

bool MeetsDenormals(Node node, List<Tensor> inputs, List<Tensor> outputs);

}  // namespace grapnel::folding

#endif  // GRAPNEL_PLUGINS_CONSTANT_FOLDING_DENORMALS_H_
