// Running both sides of a fragment on seeded values.
#ifndef GRAPNEL_HOST_INTERPRETER_TRIALS_H_
#define GRAPNEL_HOST_INTERPRETER_TRIALS_H_

#include "host/analysis/inference.h"
#include "host/interpreter/deviation.h"
#include "host/interpreter/fragment.h"
#include "host/interpreter/samples.h"

namespace grapnel::host {

struct Counterexample {
  Spread spread = Spread::kOrdinary;
  // One for each leaf. Null for a handle.
  std::vector<TensorPtr> inputs;
  TensorPtr expected;
  // Null if it lies in a branch that is not taken.
  TensorPtr actual;
  Deviation deviation;
};

struct TrialSettings {
  enum Purpose {
    // Large tensors are tried at small sizes first. A difference is only a suspicion.
    kScreen,
    // At the true sizes, and a difference that rounding could explain does not count.
    kConvict,
    // At the smallest sizes that show a difference which is known to be there.
    kIllustrate,
  };

  Purpose purpose = kScreen;
  // Tried ahead of the others.
  Spread first_spread = Spread::kOrdinary;
  // The pass gives up bits: the bound is looser, and NaN and infinities are not compared.
  bool is_lenient = false;
  // The interpreter's work, past which nothing more is run.
  int64_t last_work = 0;
};

// Nothing if the two agree. An error says why no trial told. `facts` are of the graph from before.
absl::StatusOr<std::optional<Counterexample>> RunTrials(const Pairing& pairing,
                                                        const Fragment& fragment, Inference& facts,
                                                        Interpreter& interpreter,
                                                        const TrialSettings& settings);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_TRIALS_H_
