#include "host/formats/graph_def.h"
#include "host/formats/renaming.h"
#include "host/formats/saver.h"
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
         (s->model.IsDetached(GRAPNEL_PART_OBJECTS) ? 0 : s->model.object_flags) |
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
  // To drop nothing is no edit.
  if ((parts & GRAPNEL_PART_DEBUG_INFO) != 0 && !MayHaveDebugInfo(s->model))
    parts &= ~GRAPNEL_PART_DEBUG_INFO;
  if (s->MayEditModel()) s->model.Detach(parts);
}

Checkpoint* CheckpointOf(grapnel_session* s) {
  if (!s->model.checkpoint)
    s->Refuse("read a checkpoint, and the model has none; give one with --checkpoint");
  return s->model.checkpoint.get();
}

// What is wrong with a checkpoint is no fault of the pass that reads it.
template <typename Value>
Value OrRefuse(grapnel_session* s, absl::StatusOr<Value> answer) {
  if (!answer.ok()) s->Refuse(answer.status().message());
  return std::move(answer).value_or(Value());
}

int64_t CheckpointSize(grapnel_session* s, grapnel_string key) {
  Checkpoint* checkpoint = CheckpointOf(s);
  if (checkpoint == nullptr || OrRefuse(s, checkpoint->TypeOf(s->Text(key))) == GRAPNEL_DT_STRING)
    return -1;
  return OrRefuse(s, checkpoint->SizeOf(s->Text(key))).value_or(-1);
}

const grapnel_tensor* CheckpointTensor(grapnel_session* s, grapnel_string key) {
  Checkpoint* checkpoint = CheckpointOf(s);
  return checkpoint != nullptr ? s->Lend(OrRefuse(s, checkpoint->Read(s->Text(key)))) : nullptr;
}

NodeRef ReadVariable(grapnel_session* s, grapnel_node handle) {
  const NodeRef node = s->ReadNode(handle);
  if (!node || IsVariable(*node)) return node;
  s->Fail("took ", Describe(*node.graph, node.id), " for a variable");
  return {};
}

int64_t VariableSize(grapnel_session* s, grapnel_node handle) {
  const NodeRef variable = ReadVariable(s, handle);
  if (!variable || !s->model.checkpoint) return -1;
  return OrRefuse(s, s->model.checkpoint->SizeOf(*variable)).value_or(-1);
}

const grapnel_tensor* VariableValue(grapnel_session* s, grapnel_node handle) {
  const NodeRef variable = ReadVariable(s, handle);
  if (!variable || CheckpointOf(s) == nullptr) return nullptr;
  return s->Lend(OrRefuse(s, s->model.checkpoint->Read(*variable)));
}

void SetVariableValue(grapnel_session* s, grapnel_node handle, const grapnel_tensor* raw) {
  const NodeRef variable = s->MayEditModel() ? ReadVariable(s, handle) : NodeRef();
  const auto* value = s->Own<Tensor>(raw, "a tensor");
  if (!variable || value == nullptr || CheckpointOf(s) == nullptr) return;
  s->status.Update(s->model.checkpoint->Replace(*variable, value->shared_from_this()));
}

int64_t LimitFile(grapnel_session* s, int64_t max_bytes) {
  if (!s->MayEditModel()) return 0;
  max_bytes = std::clamp<int64_t>(max_bytes, 0, kMaxMessageBytes);
  s->model.file_limit = std::min(s->model.file_limit, max_bytes);
  return max_bytes >> s->model.overfills;
}

double ResultError(grapnel_session* s) {
  if (s->pass == nullptr) s->Fail("asked for the error of the results, which only a pass may");
  if (!s->status.ok()) return -1;
  const auto& measure = s->pass->services.result_error;
  const absl::StatusOr<double> error = measure ? measure() : Error("this command runs no model");
  if (!error.ok()) {
    s->pass->notes.remarks.push_back(
        {.text = Concat("the results cannot be measured: ", error.status().message())});
  }
  return error.value_or(-1);
}

void RenameForUser(grapnel_session* s, grapnel_string name, grapnel_string new_name) {
  if (s->Text(name).empty() || s->Text(new_name).empty()) s->Fail("renamed with an empty name");
  if (s->model.is_live) s->Refuse("a running TensorFlow takes no new names");
  if (s->status.ok() && s->MayEditModel()) RecordRename(s->model, s->Text(name), s->Text(new_name));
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
                                     CheckpointTensor,
                                     VariableSize,
                                     VariableValue,
                                     SetVariableValue,
                                     LimitFile,
                                     ResultError,
                                     RenameForUser};

}  // namespace grapnel::host
