#include "grapnel/sdk/inlining.hpp"

#include <algorithm>

#include "grapnel/sdk/effects.hpp"
#include "grapnel/sdk/walks.hpp"

namespace grapnel::functions {
namespace {

constexpr int64_t kEdgeBytes = 10;

bool NamesMissingFunction(Node node) {
  const auto is_missing = [](std::string_view name) { return !Model().FindFunction(name); };
  return node.calls_functions() &&
         std::ranges::any_of(node.own_attrs(), [&](const NamedAttr& attr) {
           return std::ranges::any_of(attr.value.functions(), is_missing);
         });
}

Obstacle ObstacleIn(Node node) {
  if (node.is_opaque()) return "its body holds an unknown op";
  if (node.is_pinned()) return "its body holds a node that must stay";
  if (node.is("Placeholder", "PlaceholderV2")) return "its body holds a placeholder";
  if (node.is_pure()) return {};
  if (NamesMissingFunction(node)) return "its body names a missing function";
  const Attr shared_name = node.attr("shared_name");
  if ((shared_name && shared_name.string().empty()) || node.attr("var_name") ||
      node.attr("tensor_name")) {
    return "its body holds state that goes by the name of a node";
  }
  return {};
}

bool MustRun(Node node) { return HasEffects(node) || node.is_control_output(); }

// The effects that no other effect comes after.
std::vector<Node> LastEffects(const std::vector<Node>& nodes) {
  std::vector<Node> effects;
  NodeMap<bool> is_awaited;
  for (const Node node : Reversed(nodes)) {
    if (is_awaited[node] || !MustRun(node)) continue;
    effects.push_back(node);
    MarkAncestors({node}, is_awaited);
  }
  return Reversed(effects);
}

// A Merge does not wait for all that lies above it, so each effect outside the branches and loops
// is waited for on its own. Nothing can wait for one inside, but what it leads to stands in for it.
void FindEffectsAmongControlFlow(Body& body) {
  NodeMap<bool> is_unconditional = FindUnconditional(body.function);
  for (const Node node : body.nodes) {
    if (MustRun(node) && is_unconditional[node]) body.last_effects.push_back(node);
  }
  NodeMap<bool> is_awaited;
  MarkAncestors(body.function.results(), is_awaited);
  MarkAncestors(body.last_effects, is_awaited);
  if (std::ranges::any_of(body.nodes, [&](Node n) { return MustRun(n) && !is_awaited[n]; })) {
    body.obstacle = "its body has an effect behind a Switch that no result needs";
  }
}

}  // namespace

int64_t BytesOf(Node node) {
  const Tensor value = node.is("Const") ? node.output().constant() : Tensor();
  if (!value) return std::max(kNodeBytes, kEdgeBytes * static_cast<int64_t>(node.input_count()));
  if (value.type() != DType::kString) return kNodeBytes + std::ssize(value.stored_bytes());
  int64_t bytes = kNodeBytes;
  for (int64_t i = 0; i < value.stored(); ++i) bytes += std::ssize(value.string(i));
  return bytes;
}

bool Fits(Graph function, List<Output> inputs, List<Output> outputs) {
  const auto fits = [](Node node, Output tensor) {
    const DType type = WithoutRef(tensor.type());
    return node && (type == DType::kInvalid || type == node.attr("T").type());
  };
  return std::ranges::none_of(outputs, IsRef, &Output::type) &&
         std::ranges::equal(function.arguments(), inputs, fits) &&
         std::ranges::equal(function.results(), outputs, fits);
}

Body::Body(Graph function) : function(function), obstacle(MarkOn(function)) {
  if (!obstacle.empty()) return;
  if (HasInPlaceOps(function)) obstacle = "its body holds an in-place op";
  for (const Node node : function.Nodes()) {
    if (node.is("_Arg", "_Retval")) continue;
    nodes.push_back(node);
    bytes += BytesOf(node);
    if (obstacle.empty()) obstacle = ObstacleIn(node);
    has_seeded_stream |= node.is_stateful() &&
                         (node.attr("seed").integer() != 0 || node.attr("seed2").integer() != 0);
    has_control_flow |= node.is_control_flow();
  }
  if (has_control_flow) {
    FindEffectsAmongControlFlow(*this);
  } else {
    last_effects = LastEffects(nodes);
  }
}

}  // namespace grapnel::functions
