// Computes once what is computed twice, and keeps one of each set of identical functions.
//
//   a = Mul(x, y),  b = Mul(y, x),  Add(a, b)   ->   a = Mul(x, y),  Add(a, a)
//
// Two nodes are the same if they have the same op, device, attributes, inputs and control inputs.
// Defaults are filled in, tensors are compared by their bits, and the order of control inputs and
// of commuting inputs is ignored. In topological order a node's inputs have been merged before it
// is looked up, so one sweep finds whole subgraphs. Functions go from callee to caller likewise.
//
// Only pure nodes and Switches merge: never one that is fed, pinned or protected, that an in-place
// op overwrites, or that gives a dataset, a resource or a variant, since those carry state.
// Functions do not merge if a saved object names them or if their kernels hold state.

#include <grapnel/plugin.hpp>

#include "functions.h"
#include "nodes.h"

namespace grapnel {
namespace {

struct CommonSubgraphElimination {
  static constexpr auto kName = "common_subgraph_elimination";
  static constexpr auto kSummary = "Merges nodes that compute the same, and identical functions.";

  void Run(Model model, Context context) const {
    FunctionMerger functions;
    for (const Graph function : CalleesFirst(model)) {
      if (function.is_opaque()) continue;
      functions.RedirectCalls(function);
      MergeNodes(function, context);
      functions.Add(function);
    }
    functions.RedirectCalls(model.main());
    MergeNodes(model.main(), context);
    functions.RemoveDuplicates(context);
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("common_subgraph_elimination", "1.0", grapnel::CommonSubgraphElimination)
