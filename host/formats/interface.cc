#include "host/formats/interface.h"

#include <algorithm>

#include "host/formats/graph_def.h"
#include "host/graph/aliases.h"
#include "host/graph/marks.h"

namespace grapnel::host {
namespace {

constexpr std::string_view kDoNotRemove = "_grappler_do_not_remove";
// The mark of an input that the graph implies, as against one that a flag or a signature names.
constexpr int32_t kImpliedInput = -1;

void KeepNode(Graph& graph, NodeId id, bool pin, int32_t entry = 0) {
  const Keep keep = {.ports = UINT32_MAX, .name = true, .op = pin};
  if (graph.is_function()) {
    graph.Edit(id, [&](NodeData& node) {
      node.keep = {keep.ports, true, pin, node.keep.control_output};
    });
  } else {
    graph.model().AddRoot({std::string(graph[id].name), keep, 0, entry});
  }
}

void BindMarkedNodes(Graph& graph) {
  const Symbol do_not_remove(kDoNotRemove);
  Model& model = graph.model();
  for (NodeId id = 0; id < graph.capacity(); ++id) {
    const Node& node = graph[id];
    if (node.attrs.Find(do_not_remove) != nullptr && !IsFence(node)) KeepNode(graph, id, true);
    if (graph.is_function()) continue;
    if (node.role() == Role::kArg) KeepNode(graph, id, true);
    if (node.role() == Role::kRetval) KeepNode(graph, id, true, GRAPNEL_ENTRY_SERVED);
    if (node.role() == Role::kRetval && node.typing->inputs[0] == GRAPNEL_DT_VARIANT) {
      model.is_dataset = true;
    }
  }
}

// An input that the results need today may be fed, so it must stay even if they cease to need it.
void KeepNeededPlaceholders(Model& model) {
  Graph& graph = model.main();
  std::vector<bool> seen(graph.capacity());
  std::vector<NodeId> todo;
  for (const Root& root : model.roots()) {
    if (root.entry == GRAPNEL_ENTRY_SERVED) todo.push_back(graph.Find(root.name));
  }
  while (!todo.empty()) {
    const NodeId id = todo.back();
    todo.pop_back();
    if (seen[id] || graph[id].role() == Role::kFeed) continue;
    seen[id] = true;
    if (graph[id].role() == Role::kPlaceholder && !graph[id].keep.op && !IsFence(graph[id]))
      KeepNode(graph, id, true, kImpliedInput);
    for (const Edge& edge : graph[id].edges) todo.push_back(edge.node);
  }
}

}  // namespace

Output FindTensor(const Graph& graph, const TensorName& name) {
  const NodeId id = graph.Find(name.node);
  if (id == kNoNode || graph[id].role() == Role::kFeed) return {};
  // An op without outputs is often named as "op:0" all the same.
  const bool exists =
      name.port <= 0 || graph[id].is_opaque() || std::cmp_less(name.port, graph[id].output_count());
  return exists ? Output{id, name.port} : Output{};
}

std::string FeedName(const Graph& graph, Output tensor) {
  return Concat(graph[tensor.node].name, ":", tensor.port);
}

bool KeepTensor(Model& model, std::string_view text, bool pin, uint32_t part, int32_t entry) {
  const TensorName name(text);
  if (FindTensor(model.main(), name).node == kNoNode) return false;
  const uint32_t ports = name.has_port ? Keep::Bit(name.port) : UINT32_MAX;
  return model.AddRoot({std::string(name.node), {ports, true, pin}, part, entry});
}

bool FeedTensor(Model& model, std::string_view text, uint32_t part) {
  Graph& graph = model.main();
  const Output tensor = FindTensor(graph, TensorName(text));
  if (tensor.node == kNoNode || tensor.port < 0) return false;
  const Node& node = graph[tensor.node];
  if ((!node.is_opaque() && node.output_count() == 0) || node.role() == Role::kNextIteration)
    return false;
  const std::string name = FeedName(graph, tensor);
  KeepTensor(model, name, true, part);
  if (node.role() == Role::kPlaceholder || graph.Find(name) != kNoNode) return true;

  NodeData feed = {.name = model.Save(name), .op = Symbol("_Feed"), .device = node.device};
  feed.edges = {tensor};
  feed.input_count = 1;
  feed.attrs.Set(Symbol("T"), AttrValue::Type(graph.TypeOf(tensor)));
  const std::vector<Use> uses(node.uses.begin(), node.uses.end());
  const NodeId id = graph.Add(std::move(feed));
  for (const Use use : uses) {
    if (graph[use.reader].edges[use.slot] == tensor) graph.SetInput(use.reader, use.slot, {id});
  }
  return true;
}

absl::StatusOr<bool> BindInterface(Model& model, const Interface& interface) {
  Graph& graph = model.main();
  RETURN_IF_ERROR(BindFlags(model, interface));
  for (Graph* each : model.Graphs()) BindMarkedNodes(*each);
  MarkOverwrittenBuffers(model);
  const bool keeps_unread =
      std::ranges::count(model.roots(), GRAPNEL_ENTRY_SERVED, &Root::entry) == 0;
  for (NodeId id = 0; keeps_unread && id < graph.capacity(); ++id) {
    if (graph[id].uses.empty() && graph[id].role() != Role::kFeed)
      KeepNode(graph, id, false, GRAPNEL_ENTRY_SERVED);
  }
  if (interface.feeds.empty()) KeepNeededPlaceholders(model);
  return keeps_unread;
}

void MarkUnreadInputs(Model& model) {
  Graph& graph = model.main();
  absl::flat_hash_set<std::string_view> fetched;
  for (const Root& root : model.roots()) {
    if (root.entry == GRAPNEL_ENTRY_SERVED) fetched.insert(root.name);
  }
  for (const Root& root : model.roots()) {
    if (root.entry != kImpliedInput || fetched.contains(root.name)) continue;
    const NodeId id = graph.Find(root.name);
    if (!graph[id].uses.empty()) continue;
    graph.Edit(id, [](NodeData& node) {
      node.attrs.Set(Symbol(kDoNotRemove), AttrValue::Number(GRAPNEL_ATTR_BOOL, 1));
    });
  }
}

}  // namespace grapnel::host
