#include "reach.h"

#include <algorithm>

namespace grapnel {
namespace {

// The shared name by which TensorFlow asks for a resource that is shared with nothing.
constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

bool IsHandle(Output tensor) { return tensor.type() == DType::kResource || IsRef(tensor.type()); }

// It gives a handle or a reference that it was not given.
bool HoldsState(Node node) {
  if (node.is_opaque()) return IsShared(node);
  if (!node.is_stateful() || node.calls_functions() || node.is("_Arg")) return false;
  return std::ranges::any_of(node.outputs(), IsHandle) &&
         (IsShared(node) || std::ranges::none_of(node.inputs(), IsHandle));
}

}  // namespace

StateName StateNameOf(Node holder) {
  const std::string_view shared = holder.attr("shared_name").string();
  return {holder.attr("container").string(),
          shared.empty() || shared == kAnonymous ? holder.name() : shared};
}

Reach::Reach(std::vector<Node> roots) {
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
    has_unknown_ops_ |= node.is_opaque();
    if (HoldsState(node)) state_[StateNameOf(node)].push_back(node);
    for (const Graph callee : node.calls_functions() ? node.callees() : std::vector<Graph>()) {
      if (!functions_.insert(callee).second) continue;
      has_unknown_ops_ |= callee.is_opaque();
      for (const Node inner : callee.Nodes()) todo.push_back(inner);
    }
  }
}

}  // namespace grapnel
