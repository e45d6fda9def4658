// Rules for If, Case and While, and for their stateless forms.
//
//   a branch whose selector is known            ->  the body of the function that it takes
//   a loop whose predicate starts out false     ->  its initial values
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

#include <grapnel/context.hpp>

#include "control_flow_simplification/dead_branches.h"
#include "functions/call_graph.h"

namespace grapnel::flow {

struct FunctionalRules {
  /// Removes the branches and loops of `graph` whose course is known. Returns whether it did.
  bool Resolve(Graph graph, SelectorValue value_of) const;
  /// Applies the rules that edit functions. Returns whether one did.
  bool Narrow(Graph graph) const;

  functions::CallGraph& calls;
  Context context;
  int64_t max_growth_bytes;
};

/// Freezing leaves the reads of variables behind as control outputs that wait for nothing. Frees
/// those, and returns whether there were any.
bool ReleaseIdleControlOutputs(Graph function, Context context);

}  // namespace grapnel::flow

#endif  // GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_FUNCTIONAL_RULES_H_
