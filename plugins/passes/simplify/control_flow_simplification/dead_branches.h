// Switches with a known predicate.
//
//   s = Switch(x, Const false);  y = Merge(Square(s:0), Exp(s:1))  ->  y = Square(x)
//
// One output of such a Switch is dead whenever it runs, and so is every node that waits for it, up
// to a Merge with a live input. Dead nodes never run, so they go, effects and all. Those stay whose
// death can be seen: a fetch of a dead tensor is an error, and goes on being one. So do those
// through which alone a fetch reaches a live effect, since TensorFlow runs all that it reaches.
#ifndef GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_DEAD_BRANCHES_H_
#define GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_DEAD_BRANCHES_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>
#include <optional>

namespace grapnel::flow {

/// The value of a scalar that selects a branch, if it is known.
using SelectorValue = std::optional<int64_t> (*)(Output);

/// Returns whether `graph` changed.
bool RemoveDeadBranches(Graph graph, SelectorValue value_of, Context context);

}  // namespace grapnel::flow

#endif  // GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_DEAD_BRANCHES_H_
