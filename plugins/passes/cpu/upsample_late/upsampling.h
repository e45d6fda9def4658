// Recognizes NHWC images whose pixels are copies of those of a smaller one.
#ifndef GRAPNEL_PLUGINS_UPSAMPLE_LATE_UPSAMPLING_H_
#define GRAPNEL_PLUGINS_UPSAMPLE_LATE_UPSAMPLING_H_

#include <grapnel/node.hpp>

namespace grapnel::upsampling {

// The image of known size each of whose pixels `image` holds as a square of four; or none.
Output DoubledFrom(Output image);

// The image of one pixel that `image` repeats; or none. `peers` are known to be as high and as wide
// as `image`.
Output BroadcastFrom(Output image, List<Output> peers);

}  // namespace grapnel::upsampling

#endif  // GRAPNEL_PLUGINS_UPSAMPLE_LATE_UPSAMPLING_H_
