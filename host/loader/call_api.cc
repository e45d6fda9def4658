#include "host/loader/session.h"

namespace grapnel::host {
namespace {

// The call at hand, if the callback is a handler of one of these kinds.
OpCall* CallOf(grapnel_session* s,
               std::initializer_list<int32_t> kinds = {GRAPNEL_SHAPE_FUNCTION, GRAPNEL_EVALUATOR,
                                                       GRAPNEL_COST_HANDLER}) {
  if (s->call != nullptr && std::ranges::count(kinds, s->call->kind) > 0) return s->call;
  s->Fail("used a function that is for another kind of callback");
  return nullptr;
}

OpCall* NodeCallOf(grapnel_session* s) {
  return CallOf(s, {GRAPNEL_SHAPE_FUNCTION, GRAPNEL_COST_HANDLER});
}

bool HasInput(grapnel_session* s, const OpCall* call, size_t slot) {
  if (call != nullptr && slot >= call->typing->inputs.size())
    s->Fail("used input ", slot, " of ", call->typing->inputs.size());
  return call != nullptr && slot < call->typing->inputs.size();
}

bool HasOutput(grapnel_session* s, const OpCall* call, size_t port) {
  if (call != nullptr && port >= call->typing->outputs.size())
    s->Fail("used output ", port, " of ", call->typing->outputs.size());
  return call != nullptr && port < call->typing->outputs.size();
}

grapnel_string Op(grapnel_session* s) { return ToC(CallOf(s) != nullptr ? s->call->op : Symbol()); }

grapnel_node GetNode(grapnel_session* s) {
  const OpCall* call = CallOf(s);
  return call != nullptr && call->inference != nullptr
             ? HandleOf(call->inference->graph(), call->node)
             : 0;
}

const grapnel_attr* GetAttr(grapnel_session* s, grapnel_string name) {
  const OpCall* call = CallOf(s);
  return call != nullptr ? call->typing->signature->AttrOrDefault(*call->attrs, s->Text(name))
                         : nullptr;
}

size_t InputCount(grapnel_session* s) {
  return CallOf(s) != nullptr ? s->call->typing->inputs.size() : 0;
}
size_t OutputCount(grapnel_session* s) {
  return CallOf(s) != nullptr ? s->call->typing->outputs.size() : 0;
}

grapnel_dtype InputType(grapnel_session* s, size_t slot) {
  return HasInput(s, CallOf(s), slot) ? s->call->typing->inputs[slot] : GRAPNEL_DT_INVALID;
}

grapnel_dtype OutputType(grapnel_session* s, size_t port) {
  return HasOutput(s, CallOf(s), port) ? s->call->typing->outputs[port] : GRAPNEL_DT_INVALID;
}

const grapnel_tensor* InputTensor(grapnel_session* s, size_t slot) {
  const OpCall* call = CallOf(s);
  if (!HasInput(s, call, slot)) return nullptr;
  if (call->kind == GRAPNEL_EVALUATOR) return call->input_tensors[slot].get();
  return s->Lend(TensorOf(*call->input_facts[slot], call->typing->inputs[slot]));
}

const grapnel_facts* InputFacts(grapnel_session* s, size_t slot) {
  return HasInput(s, NodeCallOf(s), slot) ? s->call->input_facts[slot]
                                          : s->analysis.facts().unknown();
}

const grapnel_facts* OutputFacts(grapnel_session* s, size_t port) {
  return HasOutput(s, NodeCallOf(s), port) ? s->call->output_facts[port]
                                           : s->analysis.facts().unknown();
}

void SetOutputFacts(grapnel_session* s, size_t port, const grapnel_facts* raw) {
  const auto* facts = s->Own<Facts>(raw, "facts");
  if (HasOutput(s, CallOf(s, {GRAPNEL_SHAPE_FUNCTION}), port) && facts != nullptr)
    s->call->output_facts[port] = facts;
}

void SetOutputTensor(grapnel_session* s, size_t port, const grapnel_tensor* raw) {
  const auto* tensor = s->Own<Tensor>(raw, "a tensor");
  if (HasOutput(s, CallOf(s, {GRAPNEL_EVALUATOR}), port) && tensor != nullptr) {
    s->call->output_tensors[port] = tensor->shared_from_this();
  }
}

FactsList ReadArguments(grapnel_session* s, const grapnel_facts* const* raw, size_t count) {
  FactsList arguments;
  for (const grapnel_facts* item : s->List(raw, count))
    arguments.push_back(s->Own<Facts>(item, "facts"));
  return arguments;
}

const Graph* ReadFunction(grapnel_session* s, grapnel_graph handle) {
  if (handle == GRAPNEL_MAIN_GRAPH) s->Fail("took the main graph for a function");
  return s->ReadGraph(handle);
}

size_t InferFunction(grapnel_session* s, grapnel_graph handle, const grapnel_facts* const* raw,
                     size_t count, const grapnel_facts** out, size_t capacity) {
  const OpCall* call = NodeCallOf(s);
  const Graph* function = ReadFunction(s, handle);
  FactsList arguments = ReadArguments(s, raw, count);
  if (!s->status.ok()) return 0;
  // Only a shape function speaks for how the node runs the function.
  const NodeId caller = call->kind == GRAPNEL_SHAPE_FUNCTION ? call->node : kNoNode;
  return Deliver(call->inference->InferCall(caller, *function, std::move(arguments)), out, capacity,
                 std::identity());
}

void ChargeFunction(grapnel_session* s, grapnel_graph handle, const grapnel_facts* const* raw,
                    size_t count, double times) {
  OpCall* call = CallOf(s, {GRAPNEL_COST_HANDLER});
  const Graph* function = ReadFunction(s, handle);
  FactsList arguments = ReadArguments(s, raw, count);
  if (s->status.ok()) call->charges.push_back({function->id(), std::move(arguments), times});
}

void Reject(grapnel_session* s, grapnel_string reason) {
  if (OpCall* call = CallOf(s, {GRAPNEL_SHAPE_FUNCTION})) call->rejection = s->Text(reason);
}

}  // namespace

const grapnel_call_api kCallApi = {sizeof(grapnel_call_api),
                                   Op,
                                   GetNode,
                                   GetAttr,
                                   InputCount,
                                   OutputCount,
                                   InputType,
                                   OutputType,
                                   InputTensor,
                                   InputFacts,
                                   OutputFacts,
                                   SetOutputFacts,
                                   InferFunction,
                                   SetOutputTensor,
                                   ChargeFunction,
                                   Reject};

}  // namespace grapnel::host
