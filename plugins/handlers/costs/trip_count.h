// How often a loop runs, where its condition compares counters: integers that start at a known
// value and change by a constant in each round. Of several conditions that LogicalAnd joins, all
// must be of that kind, since any other could end the loop early.
#ifndef GRAPNEL_PLUGINS_COSTS_TRIP_COUNT_H_
#define GRAPNEL_PLUGINS_COSTS_TRIP_COUNT_H_

#include "grapnel/graph.hpp"

namespace grapnel::costs {

/// For a While whose variables start as `initial`.
std::optional<double> TripCount(Graph condition, Graph body, List<Facts> initial);

/// For a Switch/Merge loop.
std::optional<double> TripCount(Node loop_cond);

}  // namespace grapnel::costs

#endif  // GRAPNEL_PLUGINS_COSTS_TRIP_COUNT_H_
