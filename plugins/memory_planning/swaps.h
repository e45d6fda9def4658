// Choosing tensors to park on the host, and when to move them.
#ifndef GRAPNEL_PLUGINS_MEMORY_PLANNING_SWAPS_H_
#define GRAPNEL_PLUGINS_MEMORY_PLANNING_SWAPS_H_

#include "memory_planning/plan.h"

namespace grapnel::memory {

/// Tensors that are no larger, or that live no longer, stay on the device.
struct SwapThresholds {
  int64_t bytes = 1024;
  double seconds = 1e-5;
};

/// Swaps what `_swap_to_host` names, and what it takes for each accelerator to meet its limit or to
/// come as near as it can.
Edits SwapToFit(const Task& task, const SwapThresholds& thresholds);

}  // namespace grapnel::memory

#endif  // GRAPNEL_PLUGINS_MEMORY_PLANNING_SWAPS_H_
