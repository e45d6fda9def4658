#include "host/analysis/handlers.h"

#include <algorithm>

namespace grapnel::host {

Handlers::Handlers(Analysis& analysis, const Registry& registry, InvokeHandler invoke,
                   std::vector<const Handler*> first)
    : analysis_(analysis), invoke_(invoke), order_(std::move(first)) {
  for (const bool bundled : {true, false}) {
    for (const Handler& handler : registry.handlers()) {
      if (handler.plugin->is_bundled == bundled && std::ranges::count(order_, &handler) == 0) {
        order_.push_back(&handler);
      }
    }
  }
}

Handlers::Handlers(Analysis& analysis, const Handlers& others, std::vector<const Handler*> first)
    : analysis_(analysis), invoke_(others.invoke_), order_(std::move(first)) {
  order_.insert(order_.end(), others.order_.begin(), others.order_.end());
}

const Handlers::Candidates& Handlers::CandidatesFor(int32_t kind, Symbol op) {
  const auto [entry, is_new] = by_op_[kind].try_emplace(op);
  if (!is_new) return entry->second;
  for (const Handler* handler : order_) {
    for (size_t i = 0; handler->kind == kind && i < handler->ops.size(); ++i) {
      if (handler->ops[i] == op.view()) entry->second.push_back({handler, i});
    }
  }
  return entry->second;
}

const Handler* Handlers::Ask(OpCall& call) {
  // Handlers may ask in turn, and this keeps one that asks for itself from filling the stack.
  constexpr int kMaxDepth = 256;
  if (call.typing->signature == nullptr || depth_ == kMaxDepth) return nullptr;
  // A copy, since a handler that asks about another op makes the table grow.
  const Candidates candidates = CandidatesFor(call.kind, call.op);
  for (const auto& [handler, op] : candidates) {
    ++depth_;
    const absl::StatusOr<bool> answered = invoke_(analysis_, *handler, op, call);
    --depth_;
    if (answered.ok() && *answered) return handler;
    failure_.Update(answered.status());
    call.charges.clear();
  }
  return nullptr;
}

std::vector<TensorPtr> Handlers::Evaluate(Symbol op, const Typing& typing, const Attrs& attrs,
                                          std::span<const TensorPtr> inputs, int64_t max_bytes) {
  const auto type_of = [](const TensorPtr& tensor) { return tensor->dtype; };
  if (!std::ranges::equal(inputs, typing.inputs, {}, type_of)) return {};
  OpCall call = {GRAPNEL_EVALUATOR, op, &typing, &attrs};
  call.input_tensors = inputs;
  call.output_tensors.resize(typing.outputs.size());
  call.max_bytes = max_bytes;
  if (Ask(call) == nullptr) return {};
  return std::move(call.output_tensors);
}

}  // namespace grapnel::host
