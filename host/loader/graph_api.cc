#include "host/graph/marks.h"
#include "host/loader/session.h"

namespace grapnel::host {
namespace {

size_t DeliverNodes(const Graph& graph, std::span<const NodeId> ids, grapnel_node* out,
                    size_t capacity) {
  return Deliver(ids, out, capacity, [&](NodeId id) { return HandleOf(graph, id); });
}

size_t Nodes(grapnel_session* s, grapnel_graph handle, grapnel_node* out, size_t capacity) {
  const Graph* graph = s->ReadGraph(handle);
  return graph != nullptr
             ? DeliverNodes(*graph, s->analysis.structure().OrderOf(*graph).nodes, out, capacity)
             : 0;
}

size_t NodesWithOp(grapnel_session* s, grapnel_graph handle, grapnel_string op, grapnel_node* out,
                   size_t capacity) {
  const Graph* graph = s->ReadGraph(handle);
  return graph != nullptr ? DeliverNodes(*graph, graph->WithOp(Symbol(s->Text(op))), out, capacity)
                          : 0;
}

grapnel_node Find(grapnel_session* s, grapnel_graph handle, grapnel_string name) {
  const Graph* graph = s->ReadGraph(handle);
  return graph != nullptr ? HandleOf(*graph, graph->Find(s->Text(name))) : 0;
}

template <auto kField>
grapnel_string TextOf(grapnel_session* s, grapnel_node handle) {
  const NodeRef node = s->ReadNode(handle);
  return ToC(node ? std::string_view((*node).*kField) : "");
}

uint32_t Flags(grapnel_session* s, grapnel_node handle) {
  const NodeRef node = s->ReadNode(handle);
  if (!node || !node->alive) return 0;
  const OpSignature* signature = node->typing->signature;
  const auto flag = [](bool is_set, uint32_t bit) { return is_set ? bit : 0; };
  return GRAPNEL_NODE_ALIVE | flag(node->keep.any(), GRAPNEL_NODE_KEPT) |
         flag(node->keep.op, GRAPNEL_NODE_PINNED) |
         flag(s->analysis.structure().IsPure(*node), GRAPNEL_NODE_PURE) |
         flag(signature == nullptr || signature->is_stateful, GRAPNEL_NODE_STATEFUL) |
         flag(signature != nullptr && signature->is_commutative, GRAPNEL_NODE_COMMUTATIVE) |
         flag(signature == nullptr, GRAPNEL_NODE_OPAQUE) |
         flag(IsControlFlow(node->role()), GRAPNEL_NODE_CONTROL_FLOW) |
         flag((node->marks & kProtectedMark) != 0, GRAPNEL_NODE_PROTECTED) |
         flag(node->keep.control_output, GRAPNEL_NODE_CONTROL_OUTPUT) |
         flag(node->calls_functions, GRAPNEL_NODE_CALLS);
}

size_t InputCount(grapnel_session* s, grapnel_node handle) {
  const NodeRef node = s->ReadNode(handle);
  return node ? node->input_count : 0;
}

grapnel_output Input(grapnel_session* s, grapnel_node handle, size_t slot) {
  const NodeRef node = s->ReadNode(handle);
  if (node && slot < node->input_count)
    return {HandleOf(*node.graph, node->edges[slot].node), node->edges[slot].port};
  if (node)
    s->Fail("read input ", slot, " of ", Describe(*node.graph, node.id), ", which has ",
            node->input_count);
  return {};
}

size_t ControlInputs(grapnel_session* s, grapnel_node handle, grapnel_node* out, size_t capacity) {
  const NodeRef node = s->ReadNode(handle);
  if (!node) return 0;
  return Deliver(node->controls(), out, capacity,
                 [&](Output edge) { return HandleOf(*node.graph, edge.node); });
}

size_t OutputCount(grapnel_session* s, grapnel_node handle) {
  const NodeRef node = s->ReadNode(handle);
  return node ? node->output_count() : 0;
}

grapnel_dtype OutputType(grapnel_session* s, grapnel_output handle) {
  const NodeRef node = s->ReadOutput(handle);
  return node ? node->output_type(handle.port) : GRAPNEL_DT_INVALID;
}

int32_t IsKept(grapnel_session* s, grapnel_output handle) {
  const NodeRef node = s->ReadOutput(handle);
  return node && node->keep.HasPort(handle.port);
}

size_t Uses(grapnel_session* s, grapnel_node handle, int32_t port, grapnel_use* out,
            size_t capacity) {
  const bool is_output = port != GRAPNEL_CONTROL && port != GRAPNEL_ANY_OUTPUT;
  const NodeRef node = is_output ? s->ReadOutput({handle, port}) : s->ReadNode(handle);
  if (!node) return 0;
  const size_t count = port == GRAPNEL_ANY_OUTPUT
                           ? node->uses.size() - node->use_count(kControlPort)
                           : node->use_count(port);
  if (out == nullptr || count == 0 || count > capacity) return count;
  grapnel_use* next = out;
  for (const Use use : node->uses) {
    const int32_t read = (*node.graph)[use.reader].edges[use.slot].port;
    if (port == GRAPNEL_ANY_OUTPUT ? read == kControlPort : read != port) continue;
    *next++ = {HandleOf(*node.graph, use.reader),
               read == kControlPort ? GRAPNEL_CONTROL : static_cast<int32_t>(use.slot), read};
  }
  // The host's own order depends on past edits and undos, which a pass's result must not.
  std::ranges::sort(out, next, {},
                    [](const grapnel_use& use) { return std::pair(use.reader, use.slot); });
  return count;
}

const grapnel_attr* GetAttr(grapnel_session* s, grapnel_node handle, grapnel_string name,
                            int32_t or_default) {
  const NodeRef node = s->ReadNode(handle);
  if (!node) return nullptr;
  return or_default != 0 ? node->attr(s->Text(name)) : node->attrs.Find(s->Text(name));
}

size_t GetAttrs(grapnel_session* s, grapnel_node handle, int32_t with_defaults,
                grapnel_named_attr* out, size_t capacity) {
  const NodeRef node = s->ReadNode(handle);
  if (!node) return 0;
  absl::InlinedVector<grapnel_named_attr, 16> attrs;
  for (const auto& [name, value] : node->attrs) attrs.push_back({ToC(name), value.get()});
  if (with_defaults != 0 && !node->is_opaque()) {
    for (const AttrSignature& declared : node->typing->signature->attrs) {
      if (node->attrs.Find(declared.name) == nullptr)
        attrs.push_back({ToC(declared.name), declared.default_value.get()});
    }
  }
  if (attrs.size() > node->attrs.size()) {
    std::ranges::sort(attrs, {}, [](const grapnel_named_attr& attr) { return FromC(attr.name); });
  }
  return Deliver(attrs, out, capacity, std::identity());
}

const grapnel_tensor* Constant(grapnel_session* s, grapnel_node handle) {
  const NodeRef node = s->ReadNode(handle);
  return node && node->alive && !node->is_overwritten ? node->constant() : nullptr;
}

int32_t IsGuarded(grapnel_session* s, grapnel_node handle) {
  const NodeRef node = s->ReadNode(handle);
  return node && node->alive && s->analysis.structure().IsGuarded(*node.graph, node.id);
}

uint32_t Frame(grapnel_session* s, grapnel_node handle) {
  const NodeRef node = s->ReadNode(handle);
  return node && node->alive ? s->analysis.structure().FrameOf(*node.graph, node.id) : kRootFrame;
}

}  // namespace

const grapnel_graph_api kGraphApi = {sizeof(grapnel_graph_api),
                                     Nodes,
                                     NodesWithOp,
                                     Find,
                                     TextOf<&Node::name>,
                                     TextOf<&Node::op>,
                                     TextOf<&Node::device>,
                                     Flags,
                                     InputCount,
                                     Input,
                                     ControlInputs,
                                     OutputCount,
                                     OutputType,
                                     IsKept,
                                     Uses,
                                     GetAttr,
                                     GetAttrs,
                                     Constant,
                                     IsGuarded,
                                     Frame};

}  // namespace grapnel::host
