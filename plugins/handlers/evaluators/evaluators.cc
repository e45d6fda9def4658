// Computes ops on constant tensors as TensorFlow's CPU kernels do.
//
// An evaluator declines where the kernel would fail or does not exist, so that an error stays an
// error, and where the result depends on the processor or on how TensorFlow was built.
// Denormals are computed as IEEE 754 says. TensorFlow does so on the caller's thread and flushes
// them to zero on its own threads, so a caller that must agree with both has to look for them.
#include <grapnel/plugin.hpp>

#include "families.h"

using namespace grapnel::evaluators;

GRAPNEL_PLUGIN("evaluators", "1.0", kBinary, kGenerators, kJoining, kQuantized, kReductions,
               kShapes, kSlicing, kUnary)
