#include "grapnel/sdk/inlining.hpp"

#include <algorithm>

#include "grapnel/sdk/effects.hpp"
#include "grapnel/sdk/forms.hpp"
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
  if (node.is_in_cluster()) return "its body holds a cluster for XLA or a TPU";
  if (node.is_pure()) return {};
  if (NamesMissingFunction(node)) return "its body names a missing function";
  const Attr shared_name = node.attr("shared_name");
  if ((shared_name && shared_name.string().empty()) || node.attr("var_name") ||
      node.attr("tensor_name")) {
    return "its body holds state that goes by the name of a node";
  }
  return {};
}

// Whether a loop is never entered, or a result leaves it by no Exit, or a part lies in no loop and
// would act on that of a caller.
bool HasPartialLoop(Graph function) {
  const auto is_back_edge = [](Node node) { return node.is("NextIteration", "RefNextIteration"); };
  return std::ranges::any_of(function.Nodes().list(), [&](Node node) {
    if (node.is("Merge", "RefMerge")) {
      return std::ranges::all_of(node.inputs(), is_back_edge, &Output::node) ||
             std::ranges::any_of(node.control_inputs(), is_back_edge);
    }
    if (node.is("_Retval")) return node.frame() != 0;
    return (is_back_edge(node) || node.is("Exit", "RefExit", "LoopCond")) &&
           node.input(0).node().frame() == 0;
  });
}

bool MustRun(Node node) { return HasEffects(node) || node.is_control_output(); }

bool HasSeededStream(Node node) {
  if (node.is_pure() || !node.has(GRAPNEL_TRAIT_DRAWS)) return false;
  if (node.attr("seed"))
    return node.attr("seed").integer() != 0 || node.attr("seed2").integer() != 0;
  // One that writes too keeps its stream in the state that it writes.
  return !node.has(GRAPNEL_TRAIT_WRITES) && !node.calls_functions();
}

// A bit for each of up to 64 `roots` that depends on all of `nodes`.
uint64_t FindWaitersOfAll(std::span<const Node> roots, const std::vector<Node>& nodes) {
  NodeMap<uint64_t> waiters;
  for (size_t bit = 0; bit < roots.size(); ++bit) waiters[roots[bit]] = uint64_t{1} << bit;
  for (std::vector<Node> todo(roots.begin(), roots.end()); !todo.empty();) {
    const Node node = todo.back();
    todo.pop_back();
    const uint64_t bits = waiters[node];
    for (const Node source : Predecessors(node)) {
      if ((bits & ~waiters[source]) != 0) todo.push_back(source);
      waiters[source] |= bits;
    }
  }
  uint64_t all = ~uint64_t{0};
  for (const Node node : nodes) all &= waiters[node];
  return all;
}

// Returns the nodes that a result or a control output needs.
std::vector<Node> FindWhoAwaitsTraces(Body& body) {
  std::vector<Node> traces = body.nodes;
  std::vector<Node> controls = body.nodes;
  std::erase_if(traces, [](Node node) { return !MattersIfRun(node); });
  std::erase_if(controls, [](Node node) { return !node.is_control_output(); });
  const std::vector<Node> results = body.function.results();
  for (size_t first = 0; first < results.size(); first += 64) {
    const auto some =
        std::span(results).subspan(first, std::min<size_t>(64, results.size() - first));
    const uint64_t all = traces.empty() ? ~uint64_t{0} : FindWaitersOfAll(some, traces);
    for (size_t bit = 0; bit < some.size(); ++bit)
      body.result_awaits_traces.push_back((all >> bit & 1) != 0);
  }
  NodeMap<bool> is_needed;
  const auto needed = [&](Node node) { return is_needed[node]; };
  MarkAncestors(std::move(controls), is_needed);
  body.controls_await_traces = std::ranges::all_of(traces, needed);
  MarkAncestors(results, is_needed);
  body.awaits_traces = std::ranges::all_of(traces, needed);
  std::vector<Node> nodes;
  std::ranges::copy_if(body.nodes, std::back_inserter(nodes), needed);
  return nodes;
}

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
void FindEffectsAmongControlFlow(Body& body, const std::vector<Node>& needed) {
  NodeMap<bool> is_unconditional = FindUnconditional(body.function);
  for (const Node node : needed) {
    if (MustRun(node) && is_unconditional[node]) body.last_effects.push_back(node);
  }
  NodeMap<bool> is_awaited;
  MarkAncestors(body.function.results(), is_awaited);
  MarkAncestors(body.last_effects, is_awaited);
  if (std::ranges::any_of(needed, [&](Node n) { return MustRun(n) && !is_awaited[n]; })) {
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
    has_seeded_stream |= HasSeededStream(node);
    owns_functions |= forms::MustOwnFunctions(node);
    has_control_flow |= node.is_control_flow();
  }
  const std::vector<Node> needed = FindWhoAwaitsTraces(*this);
  if (has_control_flow) {
    if (HasPartialLoop(function)) obstacle = "its body has a part of a loop without the rest";
    FindEffectsAmongControlFlow(*this, needed);
  } else {
    last_effects = LastEffects(needed);
  }
}

}  // namespace grapnel::functions
