// Rules for Switch/Merge loops.
//
// Lowering ties every node of a loop to every variable by control edges, so no variable looks
// unused. An edge from a node that follows no effect can only hold its reader in the loop, or keep
// it from running after the last trip. All such edges give way to at most one for each node, from
// one variable that the predicate needs anyway. Then:
//
//   a loop whose predicate starts out false  ->  its initial values
//   a loop that stops after its first trip   ->  its body
//   a variable that never changes            ->  a constant Enter
//   two counters with one start and step     ->  one
//   a constant Enter of a Const              ->  a Const in the loop, where it can fold
//   a pure node that reads only invariants   ->  a constant Enter of it
//
// A variable that nothing needs is by then a cycle that no fetch reaches, which `prune` removes.
#ifndef GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_FRAME_RULES_H_
#define GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_FRAME_RULES_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>

namespace grapnel::flow {

/// Applies some rules to each loop. Returns whether `graph` changed, and so whether to call again.
bool SimplifyFrameLoops(Graph graph, Context context);

}  // namespace grapnel::flow

#endif  // GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_FRAME_RULES_H_
