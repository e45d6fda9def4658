// Equal values are not enough where a buffer may change. A copy keeps what the buffer held when it
// was made, and a view shows what it holds when the view is read. So a replacement may neither turn
// the one into the other, nor make a copy at another moment.

#include "host/graph/replacement.h"

namespace grapnel::host {
namespace {

// Whether the two are sure to be one buffer, or else both copies of one that were made alike.
bool ShareAlike(const Graph& graph, Output a, Output b) {
  a = ViewedTensor(graph, a);
  b = ViewedTensor(graph, b);
  const Node& first = graph[a.node];
  const Node& second = graph[b.node];
  const auto same_tensor = [](Output x, Output y) { return x == y; };
  return a == b || (a.port == b.port && first.op == second.op && first.input_count > 0 &&
                    std::ranges::equal(first.inputs(), second.inputs(), same_tensor));
}

// Whether a new node would read a buffer that may change, and not at the moment the old one did.
bool ReadsAnew(const Replacement& replacement, const Node& reader, Output tensor) {
  const Node& old = replacement.old();
  if (IsRef(replacement.graph.TypeOf(tensor))) return true;
  // The body of a call reads what it did before, once it is inlined.
  if (old.calls_functions || reader.has(GRAPNEL_TRAIT_VIEW) ||
      !replacement.editor.structure().aliases().MayChange(replacement.graph, tensor)) {
    return false;
  }
  return old.has(GRAPNEL_TRAIT_VIEW) || old.input_count > kSearchBudget ||
         std::ranges::none_of(old.inputs(), [&](Output input) { return input == tensor; });
}

}  // namespace

bool KeepsBuffers(const Replacement& replacement, std::span<const NodeId> built) {
  const Graph& graph = replacement.graph;
  Structure& structure = replacement.editor.structure();
  for (int32_t port = 0; std::cmp_less(port, replacement.values.size()); ++port) {
    if (!replacement.Has(port)) continue;
    const Output old = {replacement.id, port};
    const Output value = replacement.values[port];
    const bool may_change =
        structure.aliases().MayChange(graph, old) || structure.aliases().MayChange(graph, value);
    if (may_change && !ShareAlike(graph, old, value)) return false;
  }
  // What a bypassed node saw in such a buffer may be gone by the time that the old node ran.
  for (const NodeId id : FindBypassed(replacement, built)) {
    const auto may_change = [&](Output input) {
      return structure.aliases().MayChange(graph, input);
    };
    if (!graph[id].has(GRAPNEL_TRAIT_VIEW) && std::ranges::any_of(graph[id].inputs(), may_change))
      return false;
  }
  return std::ranges::none_of(built, [&](NodeId id) {
    const Node& node = graph[id];
    return node.role() == Role::kPlain && structure.IsPure(node) &&
           std::ranges::any_of(node.inputs(),
                               [&](Output input) { return ReadsAnew(replacement, node, input); });
  });
}

}  // namespace grapnel::host
