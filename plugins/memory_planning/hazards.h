// Keeps a new edge from making a fetch do more than compute.
#ifndef GRAPNEL_PLUGINS_MEMORY_PLANNING_HAZARDS_H_
#define GRAPNEL_PLUGINS_MEMORY_PLANNING_HAZARDS_H_

#include <grapnel/cost.hpp>

namespace grapnel::memory {

/// Kept nodes can be fetched one at a time. If the loss came to wait for an optimizer's update,
/// fetching it would train the model; if it came to wait for another input, it would fail, and so
/// would an initializer that came to read a variable. These are hazards, and a set of them is a bit
/// mask.
struct Hazards {
  /// Those that run when the node does.
  uint64_t brought = 0;
  /// Those that every fetch which needs the node runs anyway.
  uint64_t tolerated = ~uint64_t{0};

  bool MayWaitFor(const Hazards& source) const { return (source.brought & ~tolerated) == 0; }
};

NodeMap<Hazards> FindHazards(Graph graph, const Timeline& run);

}  // namespace grapnel::memory

#endif  // GRAPNEL_PLUGINS_MEMORY_PLANNING_HAZARDS_H_
