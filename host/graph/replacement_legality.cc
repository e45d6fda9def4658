#include <algorithm>

#include "grapnel/c/graph.h"
#include "host/graph/replacement.h"

namespace grapnel::host {
namespace {

struct Legality : Replacement {
  // Whether readers would come to see a variable's own buffer in place of a copy.
  bool ExposesVariable() const {
    for (int32_t port = 0; std::cmp_less(port, values.size()); ++port) {
      if (Has(port) && MayShareVariable(values[port]) && !MayShareVariable({id, port})) return true;
    }
    return false;
  }

  // The body of a call reads what it did before, once it is inlined.
  bool ReadsVariableAnew(const Node& reader, Output tensor) const {
    if (IsRef(graph.TypeOf(tensor))) return true;
    if (old().calls_functions || MayBeView(reader) || !MayShareVariable(tensor)) return false;
    const std::span<const Edge> inputs = old().inputs();
    return MayBeView(old()) || inputs.size() > kSearchBudget ||
           std::ranges::none_of(inputs, [&](Output input) { return input == tensor; });
  }

  // Whether a node that was built for this replacement computes on a reference variable. It would
  // read it when it runs, which need not be when the node that it stands for did.
  bool MovesReadOfVariable() const {
    absl::flat_hash_map<NodeId, size_t> uses_seen;
    std::vector<NodeId> todo;
    const auto reach = [&](NodeId at, size_t uses) {
      if (editor.IsNew(graph, at) && graph[at].uses.size() == uses) todo.push_back(at);
    };
    for (const Output value : values) {
      if (value.node != kNoNode && uses_seen.try_emplace(value.node).second) reach(value.node, 0);
    }
    while (!todo.empty()) {
      const Node& node = graph[todo.back()];
      todo.pop_back();
      const bool computes = node.role() == Role::kPlain && editor.structure().IsPure(node);
      for (const Edge& edge : node.edges) {
        if (computes && edge.port != kControlPort && ReadsVariableAnew(node, edge)) return true;
        reach(edge.node, ++uses_seen[edge.node]);
      }
    }
    return false;
  }

  bool IsFed(Output tensor) const {
    const Node& node = graph[tensor.node];
    return node.keep.op && node.role() != Role::kPlaceholder &&
           graph.Find(Concat(node.name, ":", tensor.port)) != kNoNode;
  }

  bool IsAllowed() const {
    const Node& node = old();
    if (node.is_opaque() || node.is_overwritten || node.role() == Role::kFeed ||
        node.role() == Role::kRetval || node.attrs.Find(GRAPNEL_PROTECTED_ATTR) != nullptr) {
      return false;
    }
    if (graph.model().IsTrainable() && node.attrs.Find("_gradient_op_type")) {
      return false;
    }
    for (size_t port = 0; port < node.output_count(); ++port) {
      const auto number = static_cast<int32_t>(port);
      if (!Has(port)) {
        if (node.use_count(number) > 0 || node.keep.HasPort(number)) return false;
        continue;
      }
      // A reference in place of a value would be read later, and an opaque node may give one.
      const Node& source = graph[values[port].node];
      if (IsFed(values[port]) || values[port].node == id || source.is_overwritten ||
          source.is_opaque() ||
          IsRef(graph.TypeOf(values[port])) != IsRef(node.output_type(number))) {
        return false;
      }
    }
    return true;
  }

  bool MayShareVariable(Output tensor) const {
    return editor.variable_buffers().MayShare(graph, tensor);
  }
};

}  // namespace

bool IsLegal(const Replacement& replacement) {
  const Legality legality = {replacement};
  return legality.IsAllowed() && !legality.MovesReadOfVariable() && !legality.ExposesVariable();
}

}  // namespace grapnel::host
