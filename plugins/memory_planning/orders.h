// Orders of execution that hold less memory than TensorFlow's own.
#ifndef GRAPNEL_PLUGINS_MEMORY_PLANNING_ORDERS_H_
#define GRAPNEL_PLUGINS_MEMORY_PLANNING_ORDERS_H_

#include "memory_planning/dataflow.h"

namespace grapnel::memory {

/// The graph of `task` in the order that comes nearest its limits, of three: TensorFlow's with what
/// takes memory put off, depth first, and TensorFlow's as it is.
Dataflow InLeanOrder(const Task& task);

}  // namespace grapnel::memory

#endif  // GRAPNEL_PLUGINS_MEMORY_PLANNING_ORDERS_H_
