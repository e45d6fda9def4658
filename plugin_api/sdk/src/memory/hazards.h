// Keeps a new edge from making a fetch do more than compute.
#ifndef GRAPNEL_SDK_MEMORY_HAZARDS_H_
#define GRAPNEL_SDK_MEMORY_HAZARDS_H_

#include "grapnel/cost.hpp"
#include "grapnel/sdk/memory/dataflow.hpp"

namespace grapnel::memory {

NodeMap<Hazards> FindHazards(Graph graph, const Timeline& run);

}  // namespace grapnel::memory

#endif  // GRAPNEL_SDK_MEMORY_HAZARDS_H_
