// Whether a step of a pipeline changed a value. docs/verifying.md gives the method.
#ifndef GRAPNEL_HOST_INTERPRETER_STEP_CHECK_H_
#define GRAPNEL_HOST_INTERPRETER_STEP_CHECK_H_

#include "host/analysis/analysis.h"

namespace grapnel::host {

// An edit is a tensor that the rest of the graph reads, and that is now computed in another way.
struct StepCheck {
  // "3 edits checked, 1 undecided".
  std::string Summary() const;
  // Takes in the counts and reasons of another run of the pass.
  void Add(const StepCheck& other);

  int64_t checked = 0;
  int64_t undecided = 0;
  // Why edits are undecided: the first few reasons.
  std::vector<std::string> reasons;
  // The pass gives up values, which leaves nothing to check.
  bool is_waived = false;
  // Empty unless an edit is wrong.
  std::string fault;
  // A listing in which the pass should make that edit again.
  std::string test_case;
};

// Of the open transaction, whose edits have been verified. `kernels` are asked ahead of the
// evaluators that `analysis` has.
StepCheck CheckStep(Analysis& analysis, std::vector<const Handler*> kernels, const Pass& pass);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_STEP_CHECK_H_
