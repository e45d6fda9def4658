// The simulated run that plans are judged by.
#ifndef GRAPNEL_PLUGINS_MEMORY_PLANNING_FORECAST_H_
#define GRAPNEL_PLUGINS_MEMORY_PLANNING_FORECAST_H_

#include <grapnel/cost.hpp>

namespace grapnel::memory {

/// `Simulate`, with the workspace that a kernel takes on a CPU only, where its cost handler names
/// none. It can be most of a small limit, and the plan must leave room for it.
Timeline Forecast(Graph graph);

}  // namespace grapnel::memory

#endif  // GRAPNEL_PLUGINS_MEMORY_PLANNING_FORECAST_H_
