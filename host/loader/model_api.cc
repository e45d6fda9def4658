#include "host/graph/marks.h"
#include "host/loader/session.h"

namespace grapnel::host {
namespace {

Graph* EditFunction(grapnel_session* s, grapnel_graph handle) {
  Graph* graph = s->MayEditModel() ? s->ReadGraph(handle) : nullptr;
  if (graph != nullptr && graph->is_function() && graph->data().alive) return graph;
  s->Fail("took the main graph or a removed function for a function");
  return nullptr;
}

uint32_t Flags(grapnel_session* s) {
  return (s->model.IsTrainable() ? GRAPNEL_MODEL_TRAINABLE : 0) |
         (s->model.checkpoint ? GRAPNEL_MODEL_HAS_CHECKPOINT : 0) |
         (s->model.is_live ? GRAPNEL_MODEL_LIVE : 0);
}

int32_t Producer(grapnel_session* s) { return s->model.producer; }

size_t Functions(grapnel_session* s, grapnel_graph* out, size_t capacity) {
  const std::vector<Graph*> graphs = s->model.Graphs();
  return Deliver(std::span(graphs).subspan(1), out, capacity,
                 [](const Graph* graph) { return HandleOf(*graph); });
}

grapnel_graph FindFunction(grapnel_session* s, grapnel_string name) {
  const Graph* function = s->model.FindFunction(Symbol(s->Text(name)));
  return function != nullptr ? HandleOf(*function) : 0;
}

grapnel_string FunctionName(grapnel_session* s, grapnel_graph handle) {
  const Graph* graph = s->ReadGraph(handle);
  return ToC(graph != nullptr ? graph->data().name : Symbol());
}

uint32_t FunctionFlags(grapnel_session* s, grapnel_graph handle) {
  const Graph* graph = s->ReadGraph(handle);
  if (graph == nullptr || !graph->data().alive) return 0;
  const GraphData& data = graph->data();
  return GRAPNEL_FUNCTION_ALIVE | (data.is_pinned ? GRAPNEL_FUNCTION_PINNED : 0) |
         (data.is_opaque ? GRAPNEL_FUNCTION_OPAQUE : 0) |
         (IsMarkedForXla(*graph) ? GRAPNEL_FUNCTION_MARKED_FOR_XLA : 0) |
         (s->analysis.structure().IsPure(*graph) ? GRAPNEL_FUNCTION_PURE : 0) |
         (data.has_gradient && !s->model.IsDetached(GRAPNEL_PART_OBJECTS)
              ? GRAPNEL_FUNCTION_HAS_GRADIENT
              : 0);
}

size_t FunctionAttrs(grapnel_session* s, grapnel_graph handle, grapnel_named_attr* out,
                     size_t capacity) {
  const Graph* graph = s->ReadGraph(handle);
  if (graph == nullptr || !graph->is_function()) return 0;
  return Deliver(graph->data().attrs, out, capacity, [](const Attr& attr) {
    return grapnel_named_attr{ToC(attr.name), attr.value.get()};
  });
}

size_t Callees(grapnel_session* s, grapnel_node handle, grapnel_graph* out, size_t capacity) {
  const NodeRef node = s->ReadNode(handle);
  if (!node) return 0;
  std::vector<grapnel_graph> callees;
  ForEachCallee(*node, [&](Symbol name) {
    if (const Graph* callee = s->model.FindFunction(name)) callees.push_back(HandleOf(*callee));
  });
  return Deliver(callees, out, capacity, std::identity());
}

grapnel_graph AddFunction(grapnel_session* s, grapnel_string name, grapnel_graph handle) {
  const Graph* original = handle != 0 ? EditFunction(s, handle) : nullptr;
  if (original != nullptr && original->data().is_opaque) s->Fail("copied an opaque function");
  return s->MayEditModel() ? HandleOf(s->editor->AddFunction(s->Text(name), original)) : 0;
}

void RemoveFunction(grapnel_session* s, grapnel_graph handle) {
  Graph* function = EditFunction(s, handle);
  if (function == nullptr) return;
  GraphData data = function->data();
  data.alive = false;
  function->SetData(std::move(data));
}

void SetFunctionAttr(grapnel_session* s, grapnel_graph handle, grapnel_string name,
                     const grapnel_attr* raw) {
  Graph* function = s->EditGraph(handle) != nullptr ? EditFunction(s, handle) : nullptr;
  const auto* value = raw != nullptr ? s->Own<AttrValue>(raw, "an attribute") : nullptr;
  if (!s->status.ok() || function->data().attrs.Find(s->Text(name)) == value) return;
  GraphData data = function->data();
  data.attrs.Set(Symbol(s->Text(name)), value != nullptr ? value->shared_from_this() : nullptr);
  function->SetData(std::move(data));
}

void SetControlOutput(grapnel_session* s, grapnel_node handle, int32_t is) {
  const NodeRef node = s->EditNode(handle);
  if (!node || EditFunction(s, HandleOf(*node.graph)) == nullptr ||
      node->keep.control_output == (is != 0))
    return;
  node.graph->Edit(node.id, [&](NodeData& data) { data.keep.control_output = is != 0; });
}

size_t EntryPoints(grapnel_session* s, int32_t entry, grapnel_node* out, size_t capacity) {
  const Graph& graph = s->model.main();
  std::vector<grapnel_node> nodes;
  for (const Root& root : s->model.roots()) {
    if (root.entry != entry || entry <= 0 || (root.part & graph.data().detached_parts) != 0)
      continue;
    if (const NodeId id = graph.Find(root.name); id != kNoNode)
      nodes.push_back(HandleOf(graph, id));
  }
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return Deliver(nodes, out, capacity, std::identity());
}

void Detach(grapnel_session* s, uint32_t parts) {
  if (s->MayEditModel()) s->model.Detach(parts);
}

Checkpoint* CheckpointOf(grapnel_session* s) {
  if (!s->model.checkpoint)
    s->Fail("read a checkpoint, and the model has none; give one with --checkpoint");
  return s->model.checkpoint.get();
}

int64_t CheckpointSize(grapnel_session* s, grapnel_string key) {
  Checkpoint* checkpoint = CheckpointOf(s);
  if (checkpoint == nullptr) return -1;
  const absl::StatusOr<std::optional<int64_t>> size = checkpoint->SizeOf(s->Text(key));
  s->status.Update(size.status());
  return size.ok() ? size->value_or(-1) : -1;
}

const grapnel_tensor* CheckpointTensor(grapnel_session* s, grapnel_string key) {
  Checkpoint* checkpoint = CheckpointOf(s);
  if (checkpoint == nullptr) return nullptr;
  const absl::StatusOr<TensorPtr> tensor = checkpoint->Read(s->Text(key));
  s->status.Update(tensor.status());
  return tensor.ok() ? s->Lend(*tensor) : nullptr;
}

}  // namespace

const grapnel_model_api kModelApi = {sizeof(grapnel_model_api),
                                     Flags,
                                     Producer,
                                     Functions,
                                     FindFunction,
                                     FunctionName,
                                     FunctionFlags,
                                     FunctionAttrs,
                                     Callees,
                                     AddFunction,
                                     RemoveFunction,
                                     SetFunctionAttr,
                                     SetControlOutput,
                                     EntryPoints,
                                     Detach,
                                     CheckpointSize,
                                     CheckpointTensor};

}  // namespace grapnel::host
