#include "grapnel/sdk/effects.hpp"

#include <functional>
#include <utility>

namespace grapnel::functions {

bool HasEffects(Node node) {
  return !node.is_pure() && !node.is_control_flow() && node.op() != "_Feed" &&
         !node.is("_Arg", "_Retval", "Placeholder", "PlaceholderV2", "PlaceholderWithDefault");
}

bool LeavesTrace(Node node) {
  return node.has(GRAPNEL_TRAIT_WRITES | GRAPNEL_TRAIT_CHECKS | GRAPNEL_TRAIT_OVERWRITES);
}

bool IsWorthWaitingFor(Output tensor) {
  // A node without inputs that gives a resource only names it.
  const Node node = tensor.node();
  const bool is_bare_handle =
      tensor.type() == DType::kResource && node.input_count() == 0 && !node.has_control_inputs();
  return !is_bare_handle && node.is_guarded();
}

bool HasControlFlow(Graph graph) {
  return !graph.NodesWithOp("Switch", "RefSwitch", "_SwitchN", "Enter", "RefEnter", "_Recv")
              .empty();
}

bool HasInPlaceOps(Graph graph) { return !graph.NodesWith(GRAPNEL_TRAIT_OVERWRITES).empty(); }

}  // namespace grapnel::functions
