// Wide sums, accumulated in steps.
#ifndef GRAPNEL_PLUGINS_MEMORY_PLANNING_ACCUMULATION_H_
#define GRAPNEL_PLUGINS_MEMORY_PLANNING_ACCUMULATION_H_

#include "memory_planning/budget.h"

namespace grapnel::memory {

inline constexpr std::string_view kSumsCounter = "sums accumulated in steps";

/// AddN(a, b, c, d)  ->  AddN(AddN(AddN(a, b), c), d), with the terms in the order in which they
/// are made, so that each can be freed at once. Rewrites the sums that hold more than
/// `share_of_limit` in terms that could be freed, brings `task.run` up to date, and counts them.
int64_t AccumulateInSteps(Task& task, double share_of_limit);

}  // namespace grapnel::memory

#endif  // GRAPNEL_PLUGINS_MEMORY_PLANNING_ACCUMULATION_H_
