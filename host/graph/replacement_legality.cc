#include "host/graph/marks.h"
#include "host/graph/replacement.h"

namespace grapnel::host {
namespace {

bool IsFed(const Graph& graph, Output tensor) {
  const Node& node = graph[tensor.node];
  return node.keep.op && node.role() != Role::kPlaceholder &&
         graph.Find(Concat(node.name, ":", tensor.port)) != kNoNode;
}

bool ValuesFit(const Replacement& replacement) {
  const auto& [editor, graph, id, values] = replacement;
  const Node& node = replacement.old();
  for (size_t port = 0; port < node.output_count(); ++port) {
    const auto number = static_cast<int32_t>(port);
    if (!replacement.Has(port)) {
      if (node.use_count(number) > 0 || node.keep.HasPort(number)) return false;
      continue;
    }
    // A reference in place of a value would be read later, and an opaque node may give one.
    const Node& source = graph[values[port].node];
    if (IsFed(graph, values[port]) || values[port].node == id || source.is_overwritten ||
        source.is_opaque() ||
        IsRef(graph.TypeOf(values[port])) != IsRef(node.output_type(number))) {
      return false;
    }
  }
  return true;
}

// The new nodes that nothing reads but the values and one another.
std::vector<NodeId> FindBuilt(const Replacement& replacement) {
  const Graph& graph = replacement.graph;
  absl::flat_hash_map<NodeId, size_t> uses_seen;
  std::vector<NodeId> built;
  const auto reach = [&](NodeId at, size_t uses) {
    if (replacement.editor.IsNew(graph, at) && graph[at].uses.size() == uses) built.push_back(at);
  };
  for (const Output value : replacement.values) {
    if (value.node != kNoNode && uses_seen.try_emplace(value.node).second) reach(value.node, 0);
  }
  for (size_t next = 0; next < built.size();) {
    for (const Edge& edge : graph[built[next++]].edges) reach(edge.node, ++uses_seen[edge.node]);
  }
  return built;
}

}  // namespace

std::vector<NodeId> FindBypassed(const Replacement& replacement, std::span<const NodeId> built) {
  const Graph& graph = replacement.graph;
  absl::flat_hash_set<NodeId> reaching;
  for (const Output value : replacement.values) reaching.insert(value.node);
  for (const NodeId id : built) {
    for (const Edge& edge : graph[id].inputs()) reaching.insert(edge.node);
  }

  std::vector<NodeId> above = {replacement.id};
  absl::flat_hash_set<NodeId> seen;
  const size_t budget = kSearchBudget + 4 * (reaching.size() + replacement.old().input_count);
  for (size_t next = 0; next < above.size() && above.size() < budget; ++next) {
    const std::span<const Edge> inputs = graph[above[next]].inputs();
    for (const Edge& edge : inputs.first(std::min(inputs.size(), budget))) {
      if (!reaching.contains(edge.node) && seen.insert(edge.node).second)
        above.push_back(edge.node);
    }
  }

  std::vector<NodeId> bypassed;
  const auto is_reaching = [&](Output input) { return reaching.contains(input.node); };
  for (size_t found = SIZE_MAX; std::exchange(found, bypassed.size()) != bypassed.size();) {
    for (size_t at = above.size(); --at > 0;) {
      const std::span<const Edge> inputs = graph[above[at]].inputs();
      if (std::ranges::any_of(inputs.first(std::min(inputs.size(), budget)), is_reaching) &&
          reaching.insert(above[at]).second) {
        bypassed.push_back(above[at]);
      }
    }
  }
  return bypassed;
}

bool IsLegal(const Replacement& replacement) {
  const Graph& graph = replacement.graph;
  const Node& node = replacement.old();
  if ((ObstaclesOf(graph, node) & ~kNameObstacles) != 0 || node.role() == Role::kRetval ||
      !ValuesFit(replacement))
    return false;
  const bool has_hazards = replacement.editor.structure().aliases().MayAnyChange();
  const bool has_marks = graph.has_marks() || graph.has_several_devices();
  if (!has_hazards && !has_marks) return true;
  const std::vector<NodeId> built = FindBuilt(replacement);
  return (!has_hazards || KeepsBuffers(replacement, built)) &&
         (!has_marks || KeepsMarks(replacement, built));
}

}  // namespace grapnel::host
