// Rules that edit the functions of If, Case and While, and of their stateless forms.
//
//   a site whose functions have no effects      ->  its stateless form
//   a constant argument that never changes      ->  a Const in the functions, where it can fold
//   two loop variables that are always equal    ->  one
//   a pure node that reads only loop invariants ->  a new variable, computed before the loop
//   an output or argument that nothing needs    ->  gone, with the code that only it needed
//
// The gradient of a While takes its first variable for the trip count and its second for the limit,
// so in a trainable model those two stay where they are.
#ifndef GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_FUNCTIONAL_RULES_H_
#define GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_FUNCTIONAL_RULES_H_

#include "site.h"

namespace grapnel::flow {

/// Returns whether a rule applied to a site of `graph`.
bool SimplifySites(Graph graph, const Library& library);

/// Freezing leaves the reads of variables behind as control outputs that wait for nothing. Frees
/// those, and returns whether there were any.
bool ReleaseIdleControlOutputs(Graph function, Context context);

}  // namespace grapnel::flow

#endif  // GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_FUNCTIONAL_RULES_H_
