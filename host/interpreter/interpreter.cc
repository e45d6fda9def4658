#include "host/interpreter/interpreter.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "host/interpreter/builtins.h"
#include "host/interpreter/numbers.h"
#include "host/values/units.h"

namespace grapnel::host {
namespace {

// Each call takes frames of the stack.
constexpr int kMaxRunDepth = 200;
// Running an op on scalars takes about as long as moving this many elements.
constexpr int64_t kWorkOfOp = 512;
// Marks an error that names its node, so that the calls around that node leave it alone.
constexpr char kIsPlaced[] = "grapnel/placed";

absl::Status Placed(const Graph& graph, NodeId id, const absl::Status& status) {
  if (status.ok() || status.GetPayload(kIsPlaced)) return status;
  absl::Status placed = At(Describe(graph, id), status);
  placed.SetPayload(kIsPlaced, {});
  return placed;
}

// A reference is read when its reader runs.
absl::Status Dereference(Value& value, DType type) {
  if (IsRef(type) || type == GRAPNEL_DT_RESOURCE || type == GRAPNEL_DT_INVALID)
    return absl::OkStatus();
  auto* variable = value.As<Variable>();
  if (variable == nullptr || !variable->unknown.ok()) return absl::OkStatus();
  ASSIGN_OR_RETURN(TensorPtr tensor, TensorOfVariable(*variable, type));
  if (!variable->buffer) variable->buffer = std::make_shared<VariableBuffer>();
  value = {std::move(tensor), nullptr, variable->buffer};
  return absl::OkStatus();
}

absl::Status RunSwitch(OpRun& op) {
  ASSIGN_OR_RETURN(const int64_t taken, op.integer(1));
  if (op.outputs.empty()) return absl::OkStatus();
  op.outputs[std::min<uint64_t>(taken, op.outputs.size() - 1)] = std::move(op.inputs[0]);
  return absl::OkStatus();
}

absl::Status RunMerge(OpRun& op) {
  const auto taken = std::ranges::find_if_not(op.inputs, &Value::is_dead);
  op.outputs[0] = std::move(*taken);
  if (op.outputs.size() == 1) return absl::OkStatus();
  return op.Give(1, ScalarOf(GRAPNEL_DT_INT32, taken - op.inputs.begin()));
}

absl::Status RunConst(OpRun& op) {
  const Tensor* value = op.node.constant();
  if (value == nullptr) return Unsupported("its value is not made of numbers or strings");
  return op.Give(0, value->shared_from_this());
}

absl::Status RunUnfed(OpRun& op) {
  return op.inputs.empty() ? Error("it needs a value, and none is fed") : Forward(op);
}

absl::Status RunInPlace(OpRun& /*op*/) {
  return Unsupported("what it overwrites depends on which buffers TensorFlow shares");
}

Builtin BuiltinForRole(Role role) {
  switch (role) {
    case Role::kPlain:
      return nullptr;
    case Role::kConst:
      return RunConst;
    case Role::kPlaceholder:
    case Role::kArg:
      return RunUnfed;
    case Role::kSwitch:
      return RunSwitch;
    case Role::kMerge:
      return RunMerge;
    default:
      return Forward;
  }
}

std::string ListTypes(std::span<const TensorPtr> tensors) {
  constexpr size_t kMostListed = 6;
  return absl::StrJoin(tensors.first(std::min(tensors.size(), kMostListed)), ", ",
                       [](std::string* out, const TensorPtr& tensor) {
                         *out += DTypeName(tensor->dtype) + FormatDims(tensor->shape());
                       });
}

}  // namespace

struct Interpreter::Activation {
  const Plan& plan;
  Values slots;
  // By step: whether it ran, and was not in a branch that is not taken.
  std::vector<bool> is_live;
};

absl::StatusOr<TensorPtr> TensorIn(const Value& value) {
  if (value.buffer && value.buffer->is_overwritten) {
    return Unsupported("a variable was written after this was read from it, and TensorFlow may ",
                       "not have made a copy");
  }
  if (value.tensor) return value.tensor;
  if (!value.object) return Error("it lies in a branch that is not taken");
  RETURN_IF_ERROR(value.object->unknown);
  return Unsupported("a resource or a variant stands where only a tensor is supported");
}

absl::StatusOr<Interpreter::Values> Interpreter::Run(const Plan& plan, Values feeds) {
  ASSIGN_OR_RETURN(Values results, Execute(plan, std::move(feeds)));
  for (size_t i = 0; i < results.size(); ++i) {
    const Output fetch = plan.fetches[i].tensor;
    RETURN_IF_ERROR(Placed(*plan.graph, fetch.node,
                           Dereference(results[i], WithoutRef(plan.graph->TypeOf(fetch)))));
  }
  return results;
}

absl::StatusOr<Interpreter::Values> Interpreter::Run(const Graph& graph, const Request& request,
                                                     Values feeds) {
  ASSIGN_OR_RETURN(const Plan plan, Plan::Make(graph, request));
  return Run(plan, std::move(feeds));
}

absl::StatusOr<Interpreter::Values> Interpreter::Execute(const Plan& plan, Values feeds) {
  Activation run = {plan, std::move(feeds), std::vector<bool>(plan.steps.size())};
  run.slots.resize(plan.slot_count);
  RETURN_IF_ERROR(RunItems(run, plan.frames.front()));
  Values results;
  results.reserve(plan.fetches.size());
  for (const Plan::Fetch& fetch : plan.fetches) results.push_back(run.slots[fetch.slot]);
  return results;
}

absl::Status Interpreter::RunItems(Activation& run, const Plan::Frame& frame) {
  for (const Plan::Item& item : frame.items) {
    RETURN_IF_ERROR(item.is_frame ? RunLoop(run, run.plan.frames[item.index])
                                  : RunStep(run, item.index));
    for (const Plan::Slot slot : item.releases) run.slots[slot] = {};
  }
  return absl::OkStatus();
}

absl::Status Interpreter::RunLoop(Activation& run, const Plan::Frame& frame) {
  for (const uint32_t exit : frame.exits) run.is_live[exit] = false;
  for (bool goes_on = true; std::exchange(goes_on, false);) {
    RETURN_IF_ERROR(RunItems(run, frame));
    for (const uint32_t enter : frame.first_only_enters) run.is_live[enter] = false;
    for (const uint32_t next : frame.next_iterations) {
      const Plan::Step& step = run.plan.steps[next];
      run.slots[step.outputs] = std::exchange(run.slots[step.outputs + 1], {});
      if (!run.is_live[next] || std::exchange(goes_on, true)) continue;
      RETURN_IF_ERROR(Placed(*run.plan.graph, step.node, CountTurn()));
    }
  }
  return absl::OkStatus();
}

absl::Status Interpreter::RunStep(Activation& run, uint32_t index) {
  const Plan::Step& step = run.plan.steps[index];
  const Graph& graph = *run.plan.graph;
  const Node& node = graph[step.node];
  const Role role = node.role();
  absl::InlinedVector<Value, 4> inputs;
  for (const auto [slot, is_last] : step.inputs)
    inputs.push_back(is_last ? std::exchange(run.slots[slot], {}) : run.slots[slot]);

  const auto is_live = [&](uint32_t control) -> bool { return run.is_live[control]; };
  const bool runs = role == Role::kMerge ? !std::ranges::all_of(inputs, &Value::is_dead)
                                         : role == Role::kControlTrigger ||
                                               (std::ranges::none_of(inputs, &Value::is_dead) &&
                                                std::ranges::all_of(step.controls, is_live));
  // An Exit is dead in every turn but one, which need not be the last.
  if (!runs && role == Role::kExit && run.is_live[index]) return absl::OkStatus();
  run.is_live[index] = runs;
  const bool is_delayed = role == Role::kNextIteration;
  const std::span<Value> outputs =
      std::span(run.slots).subspan(step.outputs + is_delayed, step.width - is_delayed);
  std::ranges::fill(outputs, Value());
  if (!runs) return absl::OkStatus();

  OpRun op = {*this, graph, node, {inputs.data(), inputs.size()}, outputs};
  absl::InlinedVector<std::shared_ptr<Object>, 2> handles;
  for (size_t slot = 0; is_tolerant && slot < inputs.size(); ++slot) {
    if (inputs[slot].object) handles.push_back(inputs[slot].object);
  }
  absl::Status status = Placed(graph, step.node, RunOp(op));
  if (status.ok() && observer) observer(graph, step.node, outputs);
  // Without its predicate, not even what runs next is known.
  if (!is_tolerant || role == Role::kSwitch || !IsUndecided(status) ||
      absl::IsResourceExhausted(status)) {
    return status;
  }
  for (const auto& handle : handles) handle->unknown.Update(status);
  std::ranges::fill(outputs, Value::Unknown(status));
  return absl::OkStatus();
}

absl::Status Interpreter::RunOp(OpRun& op) {
  const Node& node = op.node;
  ++op_count_;
  RETURN_IF_ERROR(Charge(kWorkOfOp));
  if (node.is_opaque() || op.inputs.size() != node.typing->inputs.size())
    return Unsupported("the op is unknown, or the node does not fit it");
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    if (op.inputs[slot].object)
      RETURN_IF_ERROR(Dereference(op.inputs[slot], node.typing->inputs[slot]));
  }
  const Builtin builtin = BuiltinFor(node);
  return builtin != nullptr ? builtin(op) : AskEvaluators(op);
}

Builtin Interpreter::BuiltinFor(const Node& node) {
  if (!node.is_opaque() && node.has(GRAPNEL_TRAIT_OVERWRITES)) return RunInPlace;
  if (const Builtin builtin = BuiltinForRole(node.role())) return builtin;
  const auto [entry, is_new] = builtins_.try_emplace(node.op);
  if (!is_new) return entry->second;
  for (const auto table : {CallOps(), ContainerOps(), TableOps(), VariableOps()}) {
    const auto found = std::ranges::find(table, node.op.view(), &BuiltinOp::name);
    if (found != table.end()) entry->second = found->run;
  }
  if (ops_.Find(node.op) == nullptr) entry->second = CallByName;
  return entry->second;
}

bool Interpreter::Knows(const Node& node) {
  if (node.is_opaque() || node.has(GRAPNEL_TRAIT_OVERWRITES)) return false;
  return BuiltinFor(node) != nullptr || evaluators_.Has(GRAPNEL_EVALUATOR, node.op);
}

absl::Status Interpreter::AskEvaluators(OpRun& op) {
  if (!evaluators_.Has(GRAPNEL_EVALUATOR, op.node.op))
    return Unsupported("no plugin has an evaluator for this op");
  absl::InlinedVector<TensorPtr, 4> inputs;
  for (const Value& input : op.inputs) {
    ASSIGN_OR_RETURN(inputs.emplace_back(), TensorIn(input));
  }
  ASSIGN_OR_RETURN(std::vector<TensorPtr> results,
                   Evaluate(op.node.op, *op.node.typing, op.node.attrs, inputs));
  const auto shared =
      std::ranges::find_if(op.inputs, [](const Value& input) { return input.buffer != nullptr; });
  for (size_t port = 0; port < results.size(); ++port) {
    op.outputs[port].tensor = std::move(results[port]);
    if (shared != op.inputs.end() && !op.node.has(GRAPNEL_TRAIT_FRESH))
      op.outputs[port].buffer = shared->buffer;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<TensorPtr>> Interpreter::Evaluate(Symbol op, const Typing& typing,
                                                             const Attrs& attrs,
                                                             std::span<const TensorPtr> inputs) {
  for (const TensorPtr& input : inputs) RETURN_IF_ERROR(Charge(input->stored + TextBytes(*input)));
  std::vector<TensorPtr> results =
      evaluators_.Evaluate(op, typing, attrs, inputs, limits.tensor_bytes);
  RETURN_IF_ERROR(evaluators_.TakeFailure());
  if (results.empty()) {
    return Declined("no evaluator takes (", ListTypes(inputs),
                    "): TensorFlow would fail, the result is larger than ",
                    FormatBytes(static_cast<double>(limits.tensor_bytes)),
                    ", or this form is not supported");
  }
  for (const TensorPtr& result : results) RETURN_IF_ERROR(Charge(result->stored));
  return results;
}

absl::StatusOr<TensorPtr> Interpreter::Evaluate(std::string_view op, std::vector<TensorPtr> inputs,
                                                Attrs attrs) {
  const OpSignature& signature = *ops_.Find(Symbol(op));
  DTypes types;
  for (const TensorPtr& input : inputs) types.push_back(input->dtype);
  CompleteAttrs(signature, types, attrs, /*overwrite=*/true);
  ASSIGN_OR_RETURN(const std::vector<TensorPtr> results,
                   Evaluate(signature.name, *typings_.Resolve(&signature, attrs), attrs, inputs));
  return results.front();
}

absl::StatusOr<Interpreter::Values> Interpreter::Call(const Model& model, std::string_view name,
                                                      Values arguments) {
  const Graph* function = model.FindFunction(Symbol(name));
  if (function == nullptr || function->data().is_opaque)
    return Unsupported("the function ", Quoted(name), " is missing, or generic over attributes");
  RETURN_IF_ERROR(CountTurn());
  if (call_depth_ == kMaxRunDepth) return PastLimit("calls nest deeper than ", kMaxRunDepth);
  auto plan = function_plans_.find(function);
  if (plan == function_plans_.end()) {
    Request request;
    for (const NodeId id : function->Arguments()) request.feeds.push_back({id});
    for (const NodeId id : function->Results()) {
      if ((*function)[id].input_count != 1)
        return Unsupported(Describe(*function, id), " is empty");
      request.fetches.push_back((*function)[id].edges[0]);
      request.targets.push_back(id);
    }
    // Any other effect is pruned, and never runs.
    for (NodeId id = 0; id < function->capacity(); ++id) {
      if ((*function)[id].alive && (*function)[id].keep.control_output)
        request.targets.push_back(id);
    }
    ASSIGN_OR_RETURN(Plan made, Plan::Make(*function, request));
    plan = function_plans_.emplace(function, std::move(made)).first;
  }
  const Plan& body = plan->second;
  if (arguments.size() != body.feed_count)
    return Error("the function ", Quoted(name), " takes ", body.feed_count, " arguments");
  ++call_depth_;
  absl::StatusOr<Values> results = Run(body, std::move(arguments));
  --call_depth_;
  if (results.ok() && std::ranges::any_of(*results, &Value::is_dead))
    return Unsupported("a result of ", Quoted(name), " lies in a branch that is not taken");
  return results;
}

std::map<std::string, Variable*> Interpreter::Variables() const {
  std::map<std::string, Variable*> variables;
  for (const auto& [name, object] : named_) {
    auto* variable = dynamic_cast<Variable*>(object.get());
    if (variable != nullptr && variable->tensor)
      variables.emplace(name.substr(name.rfind('\n') + 1), variable);
  }
  return variables;
}

absl::Status Interpreter::Charge(int64_t work) {
  work_ += work;
  if (work_ <= limits.work) return absl::OkStatus();
  return PastLimit("the run moves more than ", limits.work, " elements");
}

absl::Status Interpreter::CountTurn() {
  if (++turns_ <= limits.turns) return absl::OkStatus();
  return PastLimit("the run takes more than ", limits.turns, " turns of loops and calls");
}

}  // namespace grapnel::host
