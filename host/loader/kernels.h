// The evaluators that only the interpreter asks.
#ifndef GRAPNEL_HOST_LOADER_KERNELS_H_
#define GRAPNEL_HOST_LOADER_KERNELS_H_

#include "host/registry/registry.h"

namespace grapnel::host {

// They round as the processor at hand does, so no pass may reach them: they lie in a folder and a
// registry of their own. The first call opens their library. Ask them before all other evaluators.
absl::StatusOr<std::vector<const Handler*>> LoadKernels();

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_LOADER_KERNELS_H_
