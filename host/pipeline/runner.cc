#include "host/pipeline/runner.h"

#include <algorithm>
#include <chrono>

#include "absl/cleanup/cleanup.h"
#include "host/analysis/observables.h"
#include "host/analysis/simulator.h"
#include "host/graph/verifier.h"
#include "host/loader/isolation.h"
#include "host/loader/kernels.h"

namespace grapnel::host {
namespace {

// Repeats that nest multiply their rounds, so their own limits do not bound the whole.
constexpr size_t kMaxRecords = 100'000;

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// A bare graph can be trained for as long as it has variables. Judging it before each pass, and not
// once, lets a run finish what a second run would do after the last variable has gone.
void MarkTrainable(Model& model, bool is_declared) {
  if (model.is_meta_graph) return;
  const Graph& main = model.main();
  model.may_be_trained = is_declared || !main.WithTraits(GRAPNEL_TRAIT_VARIABLE).empty();
  // The graph of a traced function takes the variables that it has captured as inputs.
  for (const NodeId id : main.WithOp(Symbol("Placeholder")))
    model.may_be_trained |= !main[id].is_opaque() && main[id].output_type(0) == GRAPNEL_DT_RESOURCE;
  // It differentiates a function when the graph runs.
  const Symbol gradient("SymbolicGradient");
  for (const Graph* each : model.Graphs()) {
    model.may_be_trained |= !each->WithOp(gradient).empty();
  }
}

}  // namespace

absl::StatusOr<bool> Runner::Run(const PipelineStep& step) {
  const absl::Cleanup restore = [this, outer = is_checked_] { is_checked_ = outer; };
  if (step.is_checked) is_checked_ = step.is_checked;
  if (!step.skips_errors && step.keep_if == PipelineStep::kAlways) return RunBody(step);
  Journal& journal = analysis_.model().journal();
  const size_t first_record = records_.size();
  journal.Begin();
  absl::StatusOr<bool> changed =
      step.keep_if == PipelineStep::kAlways ? RunBody(step) : RunIfItPays(step);
  if (changed.ok() && *changed) {
    journal.Commit();
    return true;
  }
  Undo(first_record, changed.ok() ? "keep_if" : "on_error");
  if (changed.ok() || !step.skips_errors) return changed;
  Warn(Concat(changed.status().message(), "; the step was skipped"));
  return false;
}

absl::StatusOr<bool> Runner::RunIfItPays(const PipelineStep& step) {
  ASSIGN_OR_RETURN(const CostEstimate before, Estimate());
  ASSIGN_OR_RETURN(const bool changed, RunBody(step));
  if (!changed) return false;
  ASSIGN_OR_RETURN(const CostEstimate after, Estimate());
  // The same times added in another order differ in their last digits, and that is no gain.
  return step.keep_if == PipelineStep::kFaster ? after.seconds < before.seconds * (1 - 1e-12)
                                               : after.peak_bytes < before.peak_bytes;
}

void Runner::Undo(size_t first_record, std::string_view why) {
  analysis_.model().journal().Rollback();
  analysis_.Forget();
  bool saw_undone_edits = false;
  for (StepRecord& record : std::span(records_).subspan(first_record)) {
    saw_undone_edits |= record.changed;
    if (saw_undone_edits) record.notes.findings.clear();
    if (std::exchange(record.changed, false)) {
      record.undone_by = why;
      settled_.clear();
    }
    record.nodes_before = record.nodes_after = analysis_.model().NodeCount();
  }
}

absl::StatusOr<bool> Runner::RunBody(const PipelineStep& step) {
  if (records_.size() >= kMaxRecords)
    return Error("the pipeline ran more than ", kMaxRecords, " steps");
  if (step.kind == PipelineStep::kPass) return RunPass(step);
  if (step.kind != PipelineStep::kEstimate) return RunRounds(step);
  const double start = Now();
  ASSIGN_OR_RETURN(const CostEstimate cost, Estimate());
  const size_t nodes = analysis_.model().NodeCount();
  records_.push_back({std::string(kEstimateCosts), round_, false, Now() - start, nodes, nodes});
  records_.back().cost = cost;
  return false;
}

absl::StatusOr<bool> Runner::RunRounds(const PipelineStep& step) {
  const int outer_round = round_;
  absl::StatusOr<bool> changed = false;
  bool again = true;
  for (int round = 1; again && changed.ok() && round <= step.max_rounds; ++round) {
    again = false;
    for (const PipelineStep& inner : step.steps) {
      round_ = step.kind == PipelineStep::kRepeat ? round : outer_round;
      const absl::StatusOr<bool> result = Run(inner);
      if (!result.ok() || *result) changed = result;
      if (!result.ok()) break;
      again |= *result;
    }
  }
  round_ = outer_round;
  return changed;
}

absl::StatusOr<bool> Runner::RunPass(const PipelineStep& step) {
  const Pass& pass = *step.pass;
  if (settled_.contains({&pass, step.options})) return false;
  const bool runs = ++pass_count_ <= settings_.bisect || settings_.bisect < 0;
  if (settings_.before_pass) settings_.before_pass(pass, pass_count_, runs);
  if (!runs) return false;

  Model& model = analysis_.model();
  MarkTrainable(model, settings_.is_trainable);
  StepRecord record = {.pass = pass.name, .round = round_, .nodes_before = model.NodeCount()};
  PassCall call = {&pass, step.options, settings_.memory_limit, settings_.explained,
                   settings_.services};
  double start = Now();
  model.journal().Begin();
  absl::StatusOr<bool> changed = CallAndVerify(step, call);
  if (changed.ok() && *changed) {
    if (const absl::Status status = CheckValues(step, record); !status.ok()) changed = status;
  }
  if (changed.ok() && *changed && settings_.veto) {
    if (const std::string_view why = settings_.veto(model); !why.empty()) {
      call.notes.warnings.push_back(Concat("was undone, since ", why));
      record.undone_by = "tensorflow";
      changed = false;
    }
  }
  record.changed = changed.ok() && *changed;
  if (record.changed && settings_.before_commit) {
    const double paused = Now();
    settings_.before_commit(records_.size());
    start += Now() - paused;
  }
  if (record.changed) {
    model.journal().Commit();
    settled_.clear();
  } else {
    Undo(records_.size(), "");
    if (changed.ok()) settled_.emplace(&pass, step.options);
    if (!changed.ok()) call.notes.counters.clear();
  }
  record.seconds = Now() - start;
  record.nodes_after = model.NodeCount();
  record.notes = std::move(call.notes);
  for (const std::string& warning : record.notes.warnings) Warn(Concat(pass.name, ": ", warning));
  if (!changed.ok()) {
    // A child that crashed has named the plugin that it was in.
    record.error = absl::IsAborted(changed.status())
                       ? Concat(changed.status().message())
                       : Concat("pass ", Quoted(pass.name), " (", pass.plugin->file,
                                "): ", changed.status().message());
    changed = Error(record.error, settings_.on_failure ? settings_.on_failure(step, record) : "");
  }
  records_.push_back(std::move(record));
  if (changed.ok() && settings_.after_pass)
    RETURN_IF_ERROR(settings_.after_pass(records_.back(), pass_count_));
  return changed;
}

absl::StatusOr<bool> Runner::CallAndVerify(const PipelineStep& step, PassCall& call) {
  const bool isolates = !settings_.in_process && (step.limits || !step.pass->plugin->is_bundled);
  const uint32_t given_up = step.pass->gives_up_parts;
  std::optional<Observables> observables;
  if (!step.pass->plugin->is_bundled || settings_.checked == CheckedPasses::kAll)
    observables.emplace(analysis_, given_up);
  ASSIGN_OR_RETURN(const bool changed,
                   isolates ? CallPassInChild(analysis_, call, step.limits.value_or(ChildLimits()))
                            : CallPass(analysis_, call));
  if (!changed) return false;
  RETURN_IF_ERROR(At("broke the graph",
                     VerifyEdits(analysis_.structure(), step.pass->is_model_pass, given_up)));
  if (observables) RETURN_IF_ERROR(At("broke the graph", observables->Verify()));
  return true;
}

absl::StatusOr<CostEstimate> Runner::Estimate() {
  analysis_.Refresh();
  const Timeline run = Simulator(analysis_).Run(analysis_.model().main());
  RETURN_IF_ERROR(analysis_.handlers().TakeFailure());
  return CostEstimate{run.seconds, run.operations, run.peak_bytes(), run.is_inaccurate};
}

absl::Status Runner::CheckValues(const PipelineStep& step, StepRecord& record) {
  const bool by_default =
      !step.pass->plugin->is_bundled || settings_.checked == CheckedPasses::kAll;
  if (settings_.checked == CheckedPasses::kNone || !is_checked_.value_or(by_default))
    return absl::OkStatus();
  ASSIGN_OR_RETURN(std::vector<const Handler*> kernels, LoadKernels());
  record.check = CheckStep(analysis_, std::move(kernels), *step.pass);
  const std::string& fault = record.check->fault;
  return fault.empty() ? absl::OkStatus() : Error("changed a value: ", fault);
}

void Runner::Warn(std::string text) {
  if (std::ranges::count(warnings_, text) == 0) warnings_.push_back(std::move(text));
}

}  // namespace grapnel::host
