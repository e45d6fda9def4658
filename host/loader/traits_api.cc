#include "host/analysis/observables.h"
#include "host/graph/marks.h"
#include "host/loader/session.h"

namespace grapnel::host {
namespace {

uint32_t TraitsOfNode(grapnel_session* s, grapnel_node handle) {
  const NodeRef node = s->ReadNode(handle);
  return node && node->alive ? s->analysis.structure().TraitsOf(*node) : 0;
}

const OpSignature* ReadOp(grapnel_session* s, grapnel_string op) {
  return s->model.ops().Find(Symbol(s->Text(op)));
}

uint32_t TraitsOfOp(grapnel_session* s, grapnel_string op) {
  const OpSignature* signature = ReadOp(s, op);
  return signature != nullptr ? TraitsOf(*signature) : kUnknownOpTraits;
}

size_t NodesWithTraits(grapnel_session* s, grapnel_graph handle, uint32_t traits, grapnel_node* out,
                       size_t capacity) {
  const Graph* graph = s->ReadGraph(handle);
  if (graph == nullptr) return 0;
  return Deliver(graph->WithTraits(traits), out, capacity,
                 [&](NodeId id) { return HandleOf(*graph, id); });
}

int32_t Allows(grapnel_session* s, grapnel_string op, grapnel_string name,
               const grapnel_attr* raw) {
  const auto* value = s->Own<AttrValue>(raw, "an attribute");
  const OpSignature* signature = ReadOp(s, op);
  const AttrSignature* declared =
      signature != nullptr ? signature->FindAttr(s->Text(name)) : nullptr;
  return value != nullptr && declared != nullptr && declared->Accepts(*value) &&
         declared->Allows(*value);
}

int32_t MaxRank(grapnel_session* s, grapnel_string op, size_t input) {
  const OpSignature* signature = ReadOp(s, op);
  return signature != nullptr && input < signature->inputs.size()
             ? signature->inputs[input].max_rank
             : -1;
}

int32_t IsSupported(grapnel_session* s, grapnel_node handle) {
  const NodeRef node = s->ReadNode(handle);
  if (s->editor == nullptr) s->Fail("asked whether a node is supported, which only a pass may");
  if (!s->status.ok()) return 0;
  // The verifier has more to say of a new node that does not fit its signature at all.
  return node->is_opaque() ||
         (FindDisallowedAttr(*node->typing->signature, node->attrs) == nullptr &&
          !FindInputOfHighRank(s->analysis, *node.graph, node.id));
}

int32_t MayAlias(grapnel_session* s, grapnel_output a, grapnel_output b) {
  const NodeRef first = s->ReadOutput(a);
  const NodeRef second = s->ReadOutput(b);
  if (!first || !second) return 0;
  return first.graph != second.graph || s->analysis.structure().aliases().MayAlias(
                                            *first.graph, {first.id, a.port}, {second.id, b.port});
}

int32_t MayChange(grapnel_session* s, grapnel_output handle) {
  const NodeRef node = s->ReadOutput(handle);
  return node && s->analysis.structure().aliases().MayChange(*node.graph, {node.id, handle.port});
}

int32_t MayChangeInput(grapnel_session* s, grapnel_node handle, size_t slot) {
  const NodeRef node = s->ReadNode(handle);
  return node && ChangesInput(*node.graph, *node, slot);
}

uint32_t Obstacles(grapnel_session* s, grapnel_node handle) {
  const NodeRef node = s->ReadNode(handle);
  return node ? ObstaclesOf(*node.graph, *node) : 0;
}

grapnel_string Explain(uint32_t obstacles) { return ToC(ExplainObstacles(obstacles)); }

int32_t IsCompiled(grapnel_session* s, grapnel_node handle) {
  const NodeRef node = s->ReadNode(handle);
  return node && s->analysis.structure().IsCompiled(*node.graph, *node);
}

int32_t AreInOneCluster(grapnel_session* s, grapnel_node a, grapnel_node b) {
  const NodeRef first = s->ReadNode(a);
  if (b == 0) return first && (first->marks & kClusterMark) == 0;
  const NodeRef second = s->ReadNode(b);
  return first && second && ShareCluster(*first, *second);
}

}  // namespace

const grapnel_traits_api kTraitsApi = {sizeof(grapnel_traits_api),
                                       TraitsOfNode,
                                       TraitsOfOp,
                                       NodesWithTraits,
                                       Allows,
                                       MaxRank,
                                       IsSupported,
                                       MayAlias,
                                       MayChange,
                                       MayChangeInput,
                                       Obstacles,
                                       Explain,
                                       IsCompiled,
                                       AreInOneCluster};

}  // namespace grapnel::host
