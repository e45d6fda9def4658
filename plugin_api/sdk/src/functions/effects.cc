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

bool MattersIfRun(Node node) {
  if (node.is_pure()) return false;
  const bool is_unseeded =
      node.attr("seed") && node.attr("seed").integer() == 0 && node.attr("seed2").integer() == 0;
  return LeavesTrace(node) || (node.has(GRAPNEL_TRAIT_DRAWS) && !is_unseeded);
}

std::vector<Node> FindPrunableEffects(Graph graph) {
  std::vector<Node> effects = graph.Nodes().list();
  std::vector<Node> todo;
  std::ranges::copy_if(effects, std::back_inserter(todo), &Node::is_control_output);
  NodeMap<bool> is_sure;
  while (!todo.empty()) {
    const Node node = todo.back();
    todo.pop_back();
    if (!std::exchange(is_sure[node], true))
      std::ranges::copy(node.control_inputs(), std::back_inserter(todo));
  }
  std::erase_if(effects, [&](Node node) { return is_sure[node] || !MattersIfRun(node); });
  return effects;
}

NodeMap<bool> FindAfterPrunableEffects(Graph graph) {
  NodeMap<bool> marks;
  MarkDescendants(FindPrunableEffects(graph), marks);
  return marks;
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
