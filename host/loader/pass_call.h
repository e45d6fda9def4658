// Calling into plugins.
#ifndef GRAPNEL_HOST_LOADER_PASS_CALL_H_
#define GRAPNEL_HOST_LOADER_PASS_CALL_H_

#include "host/analysis/analysis.h"

namespace grapnel::host {

struct Remark {
  std::string function;
  std::string node;
  std::string text;

  friend auto operator<=>(const Remark&, const Remark&) = default;
};

struct Finding {
  // One of GRAPNEL_SEVERITY_*.
  int32_t severity = 0;
  // The pass that found it, or "budget".
  std::string source;
  std::string rule;
  Remark remark;

  friend auto operator<=>(const Finding&, const Finding&) = default;
};

// What a pass said.
struct PassNotes {
  std::map<std::string, int64_t, std::less<>> counters;
  std::vector<Remark> remarks;
  std::vector<std::string> warnings;
  std::vector<Finding> findings;
  // It failed for a fault of the user's model, and none of its own.
  bool is_refusal = false;
};

// What the command lends to passes. Each may be empty.
struct PassServices {
  // The folder for forms that are to be measured.
  Path candidates;
  // As `result_error` in <grapnel/c/model.h>.
  std::function<absl::StatusOr<double>()> result_error;
};

// One run of one pass.
struct PassCall {
  const Pass* pass = nullptr;
  std::span<const OptionValue> options;
  int64_t memory_limit = 0;
  // Remarks on these nodes are all kept. Of the others, only the first few are.
  std::span<const std::string> explained;
  PassServices services;
  PassNotes notes;
  // How many findings it has reported, by severity.
  std::map<int32_t, size_t> reported;
};

// The table that plugins are handed.
const grapnel_host& HostTable();

// Runs the pass on the model, or on each of its graphs, within the transaction that is open.
// Returns whether it left a change. Its edits are not verified yet.
absl::StatusOr<bool> CallPass(Analysis& analysis, PassCall& call);

// An InvokeHandler.
absl::StatusOr<bool> CallHandler(Analysis& analysis, const Handler& handler, size_t op,
                                 OpCall& call);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_LOADER_PASS_CALL_H_
