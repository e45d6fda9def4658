#include "grapnel/sdk/effects.hpp"

#include <functional>
#include <utility>

namespace grapnel::functions {

bool HasEffects(Node node) {
  return !node.is_pure() && !node.is_control_flow() && node.op() != "_Feed" &&
         !node.is("_Arg", "_Retval", "Placeholder", "PlaceholderV2", "PlaceholderWithDefault");
}

bool LeavesTrace(Node node) {
  if (node.is_opaque()) return HasEffects(node);
  return HasEffects(node) && !node.op().starts_with("Random") &&
         !node.is("VarHandleOp", "Variable", "VariableV2", "ReadVariableOp", "ResourceGather",
                  "VariableShape", "Identity", "TruncatedNormal");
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

bool HasInPlaceOps(Graph graph) {
  return !graph.NodesWithOp("InplaceAdd", "InplaceSub", "InplaceUpdate", "_ParallelConcatUpdate")
              .empty();
}

}  // namespace grapnel::functions
