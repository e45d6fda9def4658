// Which nodes are worth running and waiting for, when code moves.
#ifndef GRAPNEL_SDK_EFFECTS_HPP_
#define GRAPNEL_SDK_EFFECTS_HPP_

#include "grapnel/sdk/walks.hpp"

namespace grapnel::functions {

/// Whether it matters when `node` runs, or whether it runs if nothing reads it.
bool HasEffects(Node node);

/// Whether it matters that `node` runs though nothing reads it. To name or read a variable, or to
/// draw random numbers, does not.
bool LeavesTrace(Node node);

/// Whether a later run can tell that `node` ran: it leaves a trace, or may use up seeded numbers.
bool MattersIfRun(Node node);

/// The nodes of `graph` that matter if they run, and that TensorFlow runs only if a value needs
/// them. That leaves out those that a control output waits for by control edges alone.
std::vector<Node> FindPrunableEffects(Graph graph);

/// True for those and all that depends on them. TensorFlow may inline a call, a branch or a loop,
/// and then prunes each argument that no result needs; so it is not known whether such an input
/// runs.
NodeMap<bool> FindAfterPrunableEffects(Graph graph);

/// Whether a reader of `tensor` may owe an effect's order, a branch or a loop to it.
bool IsWorthWaitingFor(Output tensor);

/// Whether a tensor of `graph` can be dead, or lie in a Switch/Merge loop.
bool HasControlFlow(Graph graph);

/// Whether `graph` has an op that overwrites its input. The host has marked what such an op reaches
/// within the graph, so no tensor may be moved into or out of it.
bool HasInPlaceOps(Graph graph);

}  // namespace grapnel::functions

#endif  // GRAPNEL_SDK_EFFECTS_HPP_
