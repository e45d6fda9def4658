// Whether two models give the same results.
#ifndef GRAPNEL_HOST_INTERPRETER_EQUIVALENCE_H_
#define GRAPNEL_HOST_INTERPRETER_EQUIVALENCE_H_

#include "host/interpreter/deviation.h"
#include "host/interpreter/program.h"

namespace grapnel::host {

inline constexpr double kDefaultTolerance = 3e-4;

// From best to worst.
enum class Verdict { kSame, kUndecided, kDifferent };

// A result, or a variable that the run wrote, over all the inputs that were tried.
struct ComparedResult {
  std::string signature;
  std::string name;
  // "float<1,10>", and the other side's if that differs.
  std::string type;
  std::string other_type;
  // Of the run in which it was largest.
  Deviation deviation;
  bool is_same = true;
};

// One run of both models, in the words of the second.
struct RecordedRun {
  // By the names of tensors.
  NamedTensors feeds;
  // What the first model gave.
  NamedTensors results;
};

struct Comparison {
  Verdict verdict = Verdict::kSame;
  // What differs, or what could not be evaluated.
  std::string reason;
  // The first node that both have, whose values differ, and from which the difference spreads to a
  // result. Empty if there is none.
  std::string parting_node;
  std::vector<ComparedResult> results;
  // Results of the first model that nothing asked for, and that the second lacks.
  std::vector<std::string> unmatched;
  int runs = 0;
  // The widest that a result was held to.
  double tolerance = 0;
  // That is more than the default, since the first model computes with 16-bit floats.
  bool is_widened = false;
  // If the options ask for them: those on inputs of ordinary size.
  std::vector<RecordedRun> recorded;
};

struct CompareOptions {
  Interface interface;
  // Inputs that are not among them are seeded.
  NamedTensors inputs;
  // Unless it is set, it follows from the floats that the first model computes with.
  std::optional<double> tolerance;
  bool records = false;
};

// An error if they cannot be run alike, or if the first fails on the inputs that were given.
absl::StatusOr<Comparison> Compare(const Program& first, const Program& second,
                                   const CompareOptions& options);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_EQUIVALENCE_H_
