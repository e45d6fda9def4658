#include "reach.h"

#include <set>

namespace grapnel {
namespace {

// The shared name by which TensorFlow asks for a resource that is shared with nothing.
constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

bool HoldsState(Node node) {
  if (node.input_count() > 0 || !node.is_stateful() || node.is("_Arg")) return false;
  if (node.is_opaque()) return static_cast<bool>(node.attr("shared_name"));
  return node.output_count() > 0 &&
         (node.output().type() == DType::kResource || IsRef(node.output().type()));
}

}  // namespace

StateName StateNameOf(Node holder) {
  const std::string_view shared = holder.attr("shared_name").string();
  return {holder.attr("container").string(),
          shared.empty() || shared == kAnonymous ? holder.name() : shared};
}

Reach::Reach(std::vector<Node> roots) {
  std::set<Graph> functions;
  for (std::vector<Node> todo = std::move(roots); !todo.empty();) {
    const Node node = todo.back();
    todo.pop_back();
    if (!node.graph().is_function()) {
      if (contains(node)) continue;
      if (node.index() >= main_.size()) main_.resize(node.index() + size_t{1});
      main_[node.index()] = true;
      for (const Node source : node.control_inputs()) todo.push_back(source);
      for (const Output input : node.inputs()) todo.push_back(input.node());
    }
    if (HoldsState(node)) state_[StateNameOf(node)].push_back(node);
    for (const Graph callee : node.calls_functions() ? node.callees() : std::vector<Graph>()) {
      if (!functions.insert(callee).second) continue;
      for (const Node inner : callee.Nodes()) todo.push_back(inner);
    }
  }
}

}  // namespace grapnel
