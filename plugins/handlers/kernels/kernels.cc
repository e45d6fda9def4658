// The evaluators that run models. Only the interpreter asks them, and before the exact ones.
//
// A kernel agrees with TensorFlow up to rounding, and its last bits may depend on the processor. It
// declines where TensorFlow's would fail on bad shapes, indices or attributes. It may answer for a
// type or a layout that TensorFlow runs only on some devices.
#include <grapnel/plugin.hpp>

#include "families.h"

using namespace grapnel::kernels;

GRAPNEL_PLUGIN("kernels", "1.0", kAccumulation, kActivations, kBoxes, kConvolution, kDecoding,
               kExamples, kImages, kNormalization, kPooling, kProducts, kQuantization, kRearranging,
               kRecurrent, kScatter, kSearching, kSignal, kSparse, kText)
