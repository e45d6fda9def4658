// Running a pipeline: each step in a transaction, verified, and undone if it fails or does not pay.
#ifndef GRAPNEL_HOST_PIPELINE_RUNNER_H_
#define GRAPNEL_HOST_PIPELINE_RUNNER_H_

#include <set>

#include "host/interpreter/step_check.h"
#include "host/loader/pass_call.h"
#include "host/pipeline/pipeline.h"

namespace grapnel::host {

struct CostEstimate {
  double seconds = 0;
  double operations = 0;
  int64_t peak_bytes = 0;
  bool is_inaccurate = false;
};

// One run of one pass.
struct StepRecord {
  std::string pass;
  // Of the innermost `repeat`, from 1. Outside any, 0.
  int round = 0;
  bool changed = false;
  double seconds = 0;
  size_t nodes_before = 0;
  size_t nodes_after = 0;
  PassNotes notes;
  // Why its edits were dropped, if they were.
  std::string error;
  std::string undone_by;
  std::optional<CostEstimate> cost;
  // Set if it edited, and its values were to be checked.
  std::optional<StepCheck> check;
};

// Whose values are checked.
enum class CheckedPasses { kNone, kDroppedIn, kAll };

struct RunSettings {
  int64_t memory_limit = 0;
  // No pass runs in a child, whatever its plugin or its config.
  bool in_process = false;
  // Runs of passes after this many are skipped. Negative for no limit.
  int64_t bisect = -1;
  std::vector<std::string> explained;
  CheckedPasses checked = CheckedPasses::kDroppedIn;
  PassServices services;
  // A bare graph may be differentiated later, though nothing in it says so.
  bool is_trainable = false;

  // Each may be null.
  std::function<void(const Pass&, int64_t number, bool runs)> before_pass;
  std::function<absl::Status(const StepRecord&, int64_t number)> after_pass;
  // After a pass that edits: why its edits must be undone, or nothing.
  std::function<std::string_view(const Model&)> veto;
  // While the journal still holds the edits of a step, with the index that its record will have.
  std::function<void(size_t record)> before_commit;
  // With the model as the step found it. Returns words to add to the error.
  std::function<std::string(const PipelineStep&, const StepRecord&)> on_failure;
};

class Runner {
 public:
  Runner(Analysis& analysis, const RunSettings& settings)
      : analysis_(analysis), settings_(settings) {}

  // Returns whether the model changed. After an error the model is valid, with the edits of the
  // steps that came before.
  absl::StatusOr<bool> Run(const PipelineStep& step);

  const std::vector<StepRecord>& records() const { return records_; }
  // What the user should hear of, each once.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  absl::StatusOr<bool> RunBody(const PipelineStep& step);
  absl::StatusOr<bool> RunRounds(const PipelineStep& step);
  absl::StatusOr<bool> RunPass(const PipelineStep& step);
  absl::StatusOr<bool> CallAndVerify(const PipelineStep& step, PassCall& call);
  absl::Status CheckValues(const PipelineStep& step, StepRecord& record);
  absl::StatusOr<bool> RunIfItPays(const PipelineStep& step);
  absl::StatusOr<CostEstimate> Estimate();
  void Undo(size_t first_record, std::string_view why);
  void Warn(std::string text);

  Analysis& analysis_;
  const RunSettings& settings_;
  std::vector<StepRecord> records_;
  std::vector<std::string> warnings_;
  // The passes that found nothing to do in the model as it now is, and so need not look again.
  std::set<std::pair<const Pass*, std::vector<OptionValue>>> settled_;
  // What the innermost step that has a `check` says.
  std::optional<bool> is_checked_;
  int round_ = 0;
  int64_t pass_count_ = 0;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_PIPELINE_RUNNER_H_
