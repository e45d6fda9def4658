#include "host/interpreter/pairing.h"

#include <algorithm>

#include "host/graph/order.h"

namespace grapnel::host {
namespace {

bool IsSameTensor(const Tensor& a, const Tensor& b) {
  if (a.dtype != b.dtype || !std::ranges::equal(a.shape(), b.shape())) return false;
  if (a.dtype != GRAPNEL_DT_STRING && a.stored == b.stored)
    return a.data == b.data || a.stored_bytes() == b.stored_bytes();
  for (int64_t i = 0; i < std::max(a.stored, b.stored); ++i) {
    if (a.element(i) != b.element(i)) return false;
  }
  return true;
}

bool IsSameAttr(const AttrValue* a, const AttrValue* b) {
  if (a == b || a == nullptr || b == nullptr) return a == b;
  if (a->tensor() && b->tensor()) return IsSameTensor(*a->tensor(), *b->tensor());
  return a->encoded.size > 0 && FromC(a->encoded) == FromC(b->encoded);
}

bool IsLoopPart(const Graph& graph, const Node& node) {
  const auto closes_loop = [&](Output edge) { return graph.IsBackEdge(node, edge); };
  return node.role() == Role::kExit || node.role() == Role::kNextIteration ||
         (node.role() == Role::kEnter && node.attr("is_constant")->number() == 0) ||
         std::ranges::any_of(node.inputs(), closes_loop);
}

bool PassesValueOn(const Graph& graph, const Node& node) {
  return node.role() == Role::kIdentity && node.input_count == 1 &&
         !IsRef(graph.TypeOf(node.edges[0]));
}

}  // namespace

bool IsInput(const Node& node) {
  // A Placeholder with a default that nothing keeps is never fed.
  return node.role() == Role::kFeed || node.role() == Role::kArg ||
         (node.role() == Role::kPlaceholder && (node.input_count == 0 || node.keep.op));
}

bool IsSameOp(const Node& a, const Node& b) {
  if (a.op != b.op || a.input_count != b.input_count) return false;
  const auto agrees = [&](const Attr& attr) {
    return attr.name.view().starts_with('_') || IsSameAttr(a.attr(attr.name), b.attr(attr.name));
  };
  return std::ranges::all_of(a.attrs, agrees) && std::ranges::all_of(b.attrs, agrees);
}

GraphView::GraphView(const Graph& graph, Interpreter& interpreter)
    : graph(graph), order(Order(graph).nodes), places(graph.capacity()) {
  uint32_t position = 0;
  for (const NodeId id : order) {
    const Node& node = graph[id];
    const auto is_constant = [&](Output edge) { return places[edge.node].is_constant; };
    const auto is_in_branch = [&](Output edge) { return places[edge.node].is_in_branch; };
    Place& place = places[id];
    place.position = position++;
    // A fed tensor that has been made a Placeholder is one input, under two names.
    const bool is_alias = node.role() == Role::kFeed && IsInput(graph[node.edges[0].node]);
    place.is_runnable = interpreter.Knows(node) && (!IsInput(node) || is_alias) &&
                        !IsLoopPart(graph, node) && node.role() != Role::kRetval;
    place.is_function_of_inputs =
        place.is_runnable && !HasState(node) && !(node.calls_functions && node.typing->has_effects);
    place.is_in_branch =
        node.role() == Role::kSwitch ||
        (!IsControlFlow(node.role()) && std::ranges::any_of(node.edges, is_in_branch));
    place.is_constant = place.is_function_of_inputs && !node.calls_functions &&
                        node.role() != Role::kSwitch && node.role() != Role::kMerge &&
                        std::ranges::all_of(node.inputs(), is_constant);
  }
}

NodeId Pairing::PredecessorOf(NodeId node) const {
  if (node < before.graph.capacity() && before[node].alive && before.graph.id() == after.graph.id())
    return node;
  const NodeId namesake = before.graph.Find(after[node].name);
  const bool lives_on = namesake < after.graph.capacity() && after[namesake].alive &&
                        before.graph.id() == after.graph.id();
  return lives_on ? kNoNode : namesake;
}

void Pairing::AddTwins(NodeId old_node, NodeId new_node) {
  twins_[new_node] = old_node;
  has_twin_[old_node] = true;
}

void Pairing::AddEqual(TensorPair pair) {
  if (EqualOf(pair.after)) return;
  equals_.emplace(pair.after, pair.before);
  shared_.insert(pair.before);
}

void Pairing::Forget(NodeId new_node) {
  if (const NodeId twin = std::exchange(twins_[new_node], kNoNode); twin != kNoNode)
    has_twin_[twin] = false;
  auto entry = equals_.lower_bound({new_node, 0});
  for (; entry != equals_.end() && entry->first.node == new_node; entry = equals_.erase(entry))
    shared_.erase(entry->second);
}

std::optional<Output> Pairing::EqualOf(Output new_tensor) const {
  if (twins_[new_tensor.node] != kNoNode) return Output{twins_[new_tensor.node], new_tensor.port};
  const auto found = equals_.find(new_tensor);
  return found != equals_.end() ? std::optional(found->second) : std::nullopt;
}

bool Pairing::AreCongruent(TensorPair pair) const {
  constexpr size_t kMostPairs = 4096;
  // Once the second tensor has an equal, both lie in the graph from before.
  using Goal = std::pair<TensorPair, const Graph*>;
  std::set<Goal> seen;
  for (std::vector<Goal> todo = {{pair, &after.graph}}; !todo.empty();) {
    const Goal goal = todo.back();
    todo.pop_back();
    if (!seen.insert(goal).second) continue;
    if (seen.size() > kMostPairs) return false;
    const auto [first, second] = goal.first;
    const Graph& graph = *goal.second;
    const Node& a = before[first.node];
    const Node& b = graph[second.node];
    const std::optional<Output> equal = &graph == &after.graph ? EqualOf(second) : std::nullopt;
    if (&graph == &before.graph && first == second) continue;
    if (equal) {
      todo.push_back({{first, *equal}, &before.graph});
    } else if (PassesValueOn(before.graph, a)) {
      todo.push_back({{a.edges[0], second}, &graph});
    } else if (PassesValueOn(graph, b)) {
      todo.push_back({{first, b.edges[0]}, &graph});
    } else if (first.port == second.port && !HasState(a) && !a.calls_functions &&
               (a.role() == Role::kPlain || a.role() == Role::kConst) && IsSameOp(a, b)) {
      for (uint32_t slot = 0; slot < a.input_count; ++slot)
        todo.push_back({{a.edges[slot], b.edges[slot]}, &graph});
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace grapnel::host
