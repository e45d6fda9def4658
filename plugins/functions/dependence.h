// What a node waits for, and which nodes are worth waiting for.
#ifndef GRAPNEL_PLUGINS_FUNCTIONS_DEPENDENCE_H_
#define GRAPNEL_PLUGINS_FUNCTIONS_DEPENDENCE_H_

#include <grapnel/graph.hpp>
#include <vector>

namespace grapnel::functions {

/// For walking readers before their inputs, or callers before their callees.
template <typename T>
std::vector<T> Reversed(const std::vector<T>& items) {
  return {items.rbegin(), items.rend()};
}

/// The nodes at the other end of its data and control edges.
std::vector<Node> SourcesOf(Node node);
std::vector<Node> ReadersOf(Node node);

/// Marks `seeds` and all that they lead to. The search stops at nodes that are marked already.
void MarkUpstream(std::vector<Node> seeds, NodeMap<bool>& marks);
void MarkDownstream(std::vector<Node> seeds, NodeMap<bool>& marks);

/// Whether it matters when `node` runs, or whether it runs if nothing reads it.
bool HasEffects(Node node);

/// Whether it matters that `node` runs though nothing reads it. To name or read a variable, or to
/// draw random numbers, does not.
bool LeavesTrace(Node node);

/// The nodes of `graph` that are causes, or come after one.
NodeMap<bool> FindAfter(Graph graph, bool (*is_cause)(Node));

/// Whether a reader of `tensor` may owe an effect's order, a branch or a loop to it.
bool IsWorthWaitingFor(Output tensor);

/// Whether a tensor of `graph` can be dead, or lie in a Switch/Merge loop.
bool HasControlFlow(Graph graph);

/// Whether `graph` has an op that overwrites its input. The host has marked what such an op reaches
/// within the graph, so no tensor may be moved into or out of it.
bool HasInPlaceOps(Graph graph);

}  // namespace grapnel::functions

#endif  // GRAPNEL_PLUGINS_FUNCTIONS_DEPENDENCE_H_
