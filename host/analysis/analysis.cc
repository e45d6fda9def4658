#include "host/analysis/analysis.h"

#include <algorithm>

namespace grapnel::host {
namespace {

// Functions that call each other with ever new shapes could otherwise take exponential time.
constexpr size_t kMaxInstantiatedNodes = 2'000'000;

}  // namespace

Analysis::Analysis(Model& model, const Registry& registry, InvokeHandler invoke,
                   std::vector<const Handler*> cost_handlers, Machine machine)
    : structure_(model),
      handlers_(*this, registry, invoke, std::move(cost_handlers)),
      machine_(std::move(machine)) {}

Analysis::Analysis(Model& model, const Analysis& like)
    : structure_(model), handlers_(*this, like.handlers_), machine_(like.machine_) {}

uint32_t Analysis::FunctionsRevision() const {
  uint32_t latest = 0;
  for (GraphId id = kMainGraph + 1; id < model().capacity(); ++id) {
    latest = std::max(latest, model()[id].revision());
  }
  return latest;
}

void Analysis::Update(Inference& inference) {
  open_.insert(inference.graph().id());
  inference.Update();
  open_.erase(inference.graph().id());
}

void Analysis::Refresh() {
  structure_.Refresh();
  if (std::exchange(refreshed_at_, model().revision()) == model().revision()) return;
  callers_.clear();
  const bool functions_changed =
      std::exchange(functions_revision_, FunctionsRevision()) != FunctionsRevision();
  for (auto* views : {&views_, &views_in_run_}) {
    for (auto& [id, view] : *views) {
      view.is_current = false;
      if (functions_changed) view.inference->ForgetCalls();
    }
  }
  if (!functions_changed) return;
  instances_.clear();
  instantiated_nodes_ = 0;
}

void Analysis::Forget() {
  const GraphId first_gone = model().capacity();
  views_.erase(views_.lower_bound(first_gone), views_.end());
  instances_.erase(instances_.lower_bound({first_gone, {}}), instances_.end());
  views_in_run_.erase(views_in_run_.lower_bound(first_gone), views_in_run_.end());
  if (callers_.empty() || callers_found_within_ <= model().journal().depth()) return;
  // Found again at once, and so outside the next trial, whose undoing then leaves them alone.
  callers_.clear();
  FindCallers();
}

Inference& Analysis::ShapesOf(const Graph& graph) { return ViewOf(graph, Callers::kAll); }

Inference& Analysis::ShapesInRun(const Graph& graph) {
  if (!graph.is_function()) return ShapesOf(graph);
  FindCallers();
  return ViewOf(graph, in_run_.contains(graph.id()) ? Callers::kInRun : Callers::kAll);
}

Inference& Analysis::ViewOf(const Graph& graph, Callers callers) {
  const bool is_in_run = callers == Callers::kInRun && graph.is_function();
  View& view = (is_in_run ? views_in_run_ : views_)[graph.id()];
  if (view.is_current) return *view.inference;
  // Set first, so that a function that calls itself finds a view that knows of no calls.
  view.is_current = true;
  std::unique_ptr<Inference> inference =
      std::exchange(view.inference, std::make_unique<Inference>(*this, graph, FactsList()));
  FactsList arguments = JoinedArguments(graph, callers);
  if (!inference || inference->arguments() != arguments) {
    inference = std::make_unique<Inference>(*this, graph, std::move(arguments));
  }
  Update(*inference);
  view.inference = std::move(inference);
  return *view.inference;
}

void Analysis::FindCallers() {
  if (!callers_.empty()) return;
  callers_found_within_ = model().journal().depth();
  callers_.resize(model().capacity());
  std::vector<std::vector<GraphId>> callees(model().capacity());
  for (const Graph* graph : model().Graphs()) {
    for (NodeId id = 0; id < graph->capacity(); ++id) {
      if (!(*graph)[id].alive) continue;
      ForEachCallee((*graph)[id], [&](Symbol name) {
        const Graph* callee = model().FindFunction(name);
        if (callee == nullptr) return;
        callers_[callee->id()].push_back({graph->id(), id});
        callees[graph->id()].push_back(callee->id());
      });
    }
  }
  in_run_ = {kMainGraph};
  for (std::vector<GraphId> work = {kMainGraph}; !work.empty();) {
    const GraphId caller = work.back();
    work.pop_back();
    for (const GraphId callee : callees[caller]) {
      if (in_run_.insert(callee).second) work.push_back(callee);
    }
  }
}

FactsList Analysis::JoinedArguments(const Graph& function, Callers callers) {
  if (!function.is_function() || depth_ >= kMaxCallDepth) return {};
  if (callers == Callers::kAll && function.data().is_pinned) return {};
  FindCallers();
  if (function.id() >= callers_.size()) return {};
  std::optional<FactsList> joined;
  for (const auto [graph, node] : callers_[function.id()]) {
    if (callers == Callers::kInRun && !in_run_.contains(graph)) continue;
    ++depth_;
    const FactsList* passed = ViewOf(model()[graph], callers).ArgumentsPassed(node, function.id());
    --depth_;
    if (passed == nullptr || (joined && joined->size() != passed->size())) return {};
    if (!joined) joined = *passed;
    for (size_t i = 0; i < passed->size(); ++i)
      (*joined)[i] = facts_.Join((*joined)[i], (*passed)[i]);
  }
  return joined.value_or(FactsList());
}

Inference* Analysis::Instantiate(const Graph& function, FactsList arguments) {
  if (function.data().is_opaque || open_.contains(function.id())) return nullptr;
  Instance& instance = instances_[{function.id(), arguments}];
  if (instance.inference && instance.revision == function.revision())
    return instance.inference.get();
  if (depth_ >= kMaxCallDepth || instantiated_nodes_ > kMaxInstantiatedNodes) return nullptr;
  instantiated_nodes_ += function.capacity() + 1;
  instance = {std::make_unique<Inference>(*this, function, std::move(arguments)),
              function.revision()};
  ++depth_;
  Update(*instance.inference);
  --depth_;
  return instance.inference.get();
}

}  // namespace grapnel::host
