#include "host/loader/session.h"

namespace grapnel::host {
namespace {

using Outputs = absl::InlinedVector<Output, 4>;

Outputs ReadSources(grapnel_session* s, const Graph& graph, const grapnel_output* raw, size_t count,
                    bool may_be_null = false) {
  Outputs sources;
  for (const grapnel_output handle : s->List(raw, count)) {
    sources.push_back(
        may_be_null && handle.node == 0 ? Output() : s->Source(graph, handle).value_or(Output()));
  }
  return sources;
}

AttrPtr ReadAttr(grapnel_session* s, const grapnel_attr* raw) {
  const auto* value = raw != nullptr ? s->Own<AttrValue>(raw, "an attribute") : nullptr;
  return value != nullptr ? value->shared_from_this() : nullptr;
}

NodeSpec ReadSpec(grapnel_session* s, const Graph& graph, const grapnel_node_spec* given) {
  const auto raw = ReadSized(given);
  if (!raw) {
    s->Fail("described a node wrongly");
    return {};
  }
  NodeSpec spec = {s->Text(raw->name), Symbol(s->Text(raw->op))};
  if (const NodeRef like = raw->like != 0 ? s->ReadNode(raw->like) : NodeRef()) spec.like = &*like;
  if ((spec.op.empty() && spec.like != nullptr ? spec.like->op : spec.op) == "_Feed")
    s->Fail("made a _Feed, which only the host may");
  spec.inputs = ReadSources(s, graph, raw->inputs, raw->input_count);
  for (const grapnel_named_attr& entry : s->List(raw->attrs, raw->attr_count)) {
    spec.attrs.push_back({Symbol(s->Text(entry.name)), ReadAttr(s, entry.value)});
  }
  return spec;
}

// A feed stands for one named tensor of the file, so there is nothing about it to change.
NodeRef EditOrdinary(grapnel_session* s, grapnel_node handle) {
  const NodeRef node = s->EditNode(handle);
  if (!node || node->role() != Role::kFeed) return node;
  s->Fail("edited the feed ", Quoted(node->name));
  return {};
}

grapnel_node Add(grapnel_session* s, grapnel_graph handle, const grapnel_node_spec* raw) {
  Graph* graph = s->EditGraph(handle);
  if (graph == nullptr) return 0;
  const NodeSpec spec = ReadSpec(s, *graph, raw);
  if (!s->status.ok()) return 0;
  const absl::StatusOr<NodeId> id = s->editor->Add(*graph, spec);
  s->status.Update(id.status());
  return id.ok() ? HandleOf(*graph, *id) : 0;
}

int32_t Replace(grapnel_session* s, grapnel_node handle, const grapnel_output* raw, size_t count) {
  const NodeRef node = s->EditNode(handle);
  if (!node) return 0;
  const Outputs values = ReadSources(s, *node.graph, raw, count, /*may_be_null=*/true);
  if (!node->is_opaque() && values.size() > node->output_count()) {
    s->Fail("gave ", values.size(), " values for the ", node->output_count(), " outputs of ",
            Describe(*node.graph, node.id));
  }
  return s->status.ok() && s->editor->Replace(*node.graph, node.id, values);
}

void Mutate(grapnel_session* s, grapnel_node handle, const grapnel_node_spec* raw) {
  const NodeRef node = EditOrdinary(s, handle);
  if (!node) return;
  const NodeSpec spec = ReadSpec(s, *node.graph, raw);
  if (s->status.ok()) s->status = s->editor->Mutate(*node.graph, node.id, spec);
}

void SetInput(grapnel_session* s, grapnel_node handle, size_t slot, grapnel_output raw) {
  const NodeRef node = EditOrdinary(s, handle);
  if (!node) return;
  if (slot >= node->input_count)
    return s->Fail("set input ", slot, " of ", Describe(*node.graph, node.id), ", which has ",
                   node->input_count);
  if (const auto source = s->Source(*node.graph, raw))
    s->editor->SetInput(*node.graph, node.id, slot, *source);
}

void SetInputs(grapnel_session* s, grapnel_node handle, const grapnel_output* raw, size_t count) {
  const NodeRef node = EditOrdinary(s, handle);
  if (!node) return;
  const Outputs sources = ReadSources(s, *node.graph, raw, count);
  if (s->status.ok()) s->editor->SetInputs(*node.graph, node.id, sources);
}

void AddControlInput(grapnel_session* s, grapnel_node handle, grapnel_node raw) {
  const NodeRef node = EditOrdinary(s, handle);
  if (!node) return;
  if (const auto source = s->Source(*node.graph, {raw}, /*is_control=*/true))
    node.graph->AddControl(node.id, source->node);
}

void RemoveControlInput(grapnel_session* s, grapnel_node handle, grapnel_node raw) {
  const NodeRef node = s->EditNode(handle);
  const NodeRef source = s->ReadNode(raw);
  if (node && source.graph == node.graph) node.graph->RemoveControl(node.id, source.id);
}

grapnel_node Anchor(grapnel_session* s, grapnel_output raw) {
  const NodeRef node = s->EditNode(raw.node);
  const auto source = node ? s->Source(*node.graph, raw) : std::nullopt;
  return source ? HandleOf(*node.graph, s->editor->Anchor(*node.graph, *source)) : 0;
}

void SetAttr(grapnel_session* s, grapnel_node handle, grapnel_string name,
             const grapnel_attr* raw) {
  const NodeRef node = EditOrdinary(s, handle);
  AttrPtr value = ReadAttr(s, raw);
  if (s->status.ok())
    s->editor->SetAttr(*node.graph, node.id, Symbol(s->Text(name)), std::move(value));
}

void SetDevice(grapnel_session* s, grapnel_node handle, grapnel_string name) {
  const NodeRef node = EditOrdinary(s, handle);
  const Symbol device(s->Text(name));
  if (!node || node->device == device) return;
  const auto move = [&](NodeData& data) { data.device = device; };
  node.graph->Edit(node.id, move);
  // A feed is where its tensor is, and hands its device on to the nodes that are made for it.
  for (const Use use : node->uses) {
    if ((*node.graph)[use.reader].role() == Role::kFeed) node.graph->Edit(use.reader, move);
  }
}

void Remove(grapnel_session* s, grapnel_node handle) {
  if (const NodeRef node = s->EditNode(handle)) node.graph->Remove(node.id);
}

void BeginTrial(grapnel_session* s) {
  if (s->editor == nullptr) return s->Fail("began a trial, which only a pass may");
  s->model.journal().Begin();
  ++s->open_trials;
}

void EndTrial(grapnel_session* s, int32_t keep) {
  if (s->open_trials == 0) return s->Fail("ended a trial that it had not begun");
  --s->open_trials;
  if (keep != 0) return s->model.journal().Commit();
  s->model.journal().Rollback();
  s->analysis.Forget();
}

}  // namespace

const grapnel_edit_api kEditApi = {
    sizeof(grapnel_edit_api), Add,    Replace, Mutate,    SetInput, SetInputs,  AddControlInput,
    RemoveControlInput,       Anchor, SetAttr, SetDevice, Remove,   BeginTrial, EndTrial};

}  // namespace grapnel::host
