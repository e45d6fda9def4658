// What a run did, as data: the JSON report, the closing table and the HTML page all come from it.
#ifndef GRAPNEL_HOST_PIPELINE_REPORT_H_
#define GRAPNEL_HOST_PIPELINE_REPORT_H_

#include "host/pipeline/runner.h"

namespace grapnel::host {

// All the runs of one pass, added up.
struct PassTotal {
  std::string pass;
  int runs = 0;
  double seconds = 0;
  int64_t node_change = 0;
  std::map<std::string, int64_t> counters;
  // Each once.
  std::vector<Remark> remarks;
  // Such as "failed" or "undone by keep_if". Empty if all went well.
  std::string mishap;
  std::optional<StepCheck> check;

  // "3 pairs removed, 1 constant folded", or the mishap.
  std::string Summary() const;
};

// In order of first run.
std::vector<PassTotal> TotalsByPass(std::span<const StepRecord> records);

// How often each op occurs, in functions too.
std::map<std::string, int64_t> CountOps(const Model& model);

// Each once, the gravest first. A step that failed or was undone has none.
std::vector<Finding> FindingsOf(std::span<const StepRecord> records);
// "note", "warning" or "error".
std::string_view SeverityName(int32_t severity);
// "node: text [source/rule]".
std::string FormatFinding(const Finding& finding);

// The passes that left a change, and that say that they give something up.
std::vector<const Pass*> PassesThatGaveUp(std::span<const StepRecord> records,
                                          const Registry& registry);
// Of "bits", "values", "effects" and "interface".
std::vector<std::string> PartsGivenUp(const Pass& pass);
// "strip_debug gives up effects: Failed checks raise no error."
std::string FormatGivesUp(const Pass& pass);

Json StepsToJson(std::span<const StepRecord> records);
Json FindingsToJson(std::span<const Finding> findings);

// What every JSON report holds: the program, the plugins and the pipeline that ran, and what they
// did. It hashes each plugin's file.
absl::StatusOr<Json> RunToJson(const Pipeline& pipeline, const Registry& registry,
                               std::span<const StepRecord> records,
                               const std::vector<std::string>& warnings);

// "node: text", and in which function.
std::string FormatRemark(const Remark& remark);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_PIPELINE_REPORT_H_
