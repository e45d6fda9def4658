// Which nodes lie outside all Switch/Merge loops and branches.
#ifndef GRAPNEL_PLUGINS_FUNCTIONS_BRANCHES_H_
#define GRAPNEL_PLUGINS_FUNCTIONS_BRANCHES_H_

#include <grapnel/graph.hpp>

namespace grapnel::functions {

/// True for the nodes that are proved to run exactly once in every run that needs them. An edge
/// between two of these crosses no frame, and cannot pass on the deadness of an untaken branch.
NodeMap<bool> FindUnconditional(Graph graph);

}  // namespace grapnel::functions

#endif  // GRAPNEL_PLUGINS_FUNCTIONS_BRANCHES_H_
