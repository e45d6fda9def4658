// How far a model that is being edited lies from the original.
#ifndef GRAPNEL_HOST_INTERPRETER_ERROR_METER_H_
#define GRAPNEL_HOST_INTERPRETER_ERROR_METER_H_

#include "host/interpreter/equivalence.h"

namespace grapnel::host {

class ErrorMeter {
 public:
  // Runs the original, on the inputs that `Compare` would choose, and keeps its float results.
  static absl::StatusOr<ErrorMeter> Of(const Program& original, const Program& edited,
                                       CompareOptions options);

  // The largest norm of a result's change, over the norm of that result. Infinite if one has
  // another shape, or a NaN or an infinity has come or gone.
  absl::StatusOr<double> Measure(const Program& edited) const;

 private:
  std::vector<RecordedRun> runs_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_ERROR_METER_H_
