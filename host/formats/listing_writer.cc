#include "absl/strings/str_join.h"
#include "host/formats/listing.h"
#include "host/graph/order.h"
#include "host/values/literal.h"

namespace grapnel::host {
namespace {

// Without those that `implied` holds too.
std::string ListAttrs(const Attrs& attrs, const Attrs& implied = {}) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : attrs) {
    const AttrValue* same = implied.Find(name);
    if (same != nullptr && FromC(same->encoded) == FromC(value->encoded)) continue;
    entries.push_back(Concat(FormatName(name), ": ", FormatLiteral(*value)));
  }
  return entries.empty() ? "" : Concat(" {", absl::StrJoin(entries, ", "), "}");
}

void ListNodes(const Graph& graph, const Annotate& annotate, std::string& out) {
  std::vector<std::string> control_outputs;
  const std::string_view indent = graph.is_function() ? "  " : "";
  for (const NodeId id : Order(graph).nodes) {
    if (graph[id].role() == Role::kFeed) continue;
    const std::string comment = annotate ? annotate(graph, id) : "";
    out += Concat(indent, ListNode(graph, id), comment.empty() ? "" : "  # ", comment, "\n");
    if (graph[id].keep.control_output) control_outputs.push_back(FormatName(graph[id].name));
  }
  if (control_outputs.empty()) return;
  out += Concat(indent, "control_outputs(", absl::StrJoin(control_outputs, ", "), ")\n");
}

}  // namespace

std::string ListNode(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  std::vector<std::string> sources;
  DTypes types;
  for (Output edge : node.edges) {
    if (graph[edge.node].role() == Role::kFeed) edge = graph[edge.node].edges[0];
    if (edge.port != kControlPort) types.push_back(graph.TypeOf(edge));
    sources.push_back(Concat(edge.port == kControlPort ? "^" : "",
                             FormatName(graph[edge.node].name),
                             edge.port > 0 ? Concat(":", edge.port) : ""));
  }
  Attrs implied;
  if (node.constant() != nullptr) {
    implied.Set(Symbol("dtype"), AttrValue::Type(node.constant()->dtype));
  } else if (!node.is_opaque()) {
    implied = InferAttrs(*node.typing->signature, types, node.attrs);
  }
  return Concat(FormatName(node.name), " = ", FormatName(node.op), "(",
                absl::StrJoin(sources, ", "), ")", ListAttrs(node.attrs, implied),
                node.device.empty() ? "" : " on " + Quoted(node.device));
}

std::string ListFunctionHead(const Graph& function) {
  return Concat("function ", FormatName(function.data().name), ListAttrs(function.data().attrs));
}

std::string WriteListing(const Model& model, const Annotate& annotate) {
  std::string out;
  for (const Graph* graph : model.Graphs()) {
    if (graph->is_function()) out += Concat("\n", ListFunctionHead(*graph), " {\n");
    ListNodes(*graph, annotate, out);
    if (graph->is_function()) out += "}\n";
  }
  return out;
}

}  // namespace grapnel::host
