// If, Case and While whose course is known.
//
//   a branch whose selector is known         ->  the body of the function that it takes
//   a loop whose predicate starts out false  ->  its initial values
//   a loop that stops after its first trip   ->  its body
//
// functions/splicer.h says how what the node waited for is kept. A branch that others use too is
// copied only within the limit on growth.
#ifndef GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_KNOWN_COURSES_H_
#define GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_KNOWN_COURSES_H_

#include "dead_branches.h"
#include "site.h"

namespace grapnel::flow {

/// Returns whether `graph` changed.
bool FollowKnownCourses(Graph graph, SelectorValue value_of, const Library& library);

}  // namespace grapnel::flow

#endif  // GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_KNOWN_COURSES_H_
