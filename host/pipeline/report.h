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

Json StepsToJson(std::span<const StepRecord> records);

// "node: text", and in which function.
std::string FormatRemark(const Remark& remark);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_PIPELINE_REPORT_H_
