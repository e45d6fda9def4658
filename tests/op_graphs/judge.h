// Whether a pipeline keeps the results of a case, by the interpreter.
#ifndef GRAPNEL_TESTS_OP_GRAPHS_JUDGE_H_
#define GRAPNEL_TESTS_OP_GRAPHS_JUDGE_H_

#include "tests/fuzz/harness.h"
#include "tests/op_graphs/case.h"

namespace grapnel::host::op_graphs {

const std::vector<const Handler*>& Kernels();

// For single ops, outside any graph.
struct Evaluators {
  static Evaluators& Get();

  Model model{fuzz::Plugins().registry.ops()};
  std::unique_ptr<Analysis> analysis = fuzz::Analyse(model);
  Handlers handlers{*analysis, analysis->handlers(), Kernels()};
  TypingPool typings;
};

// Null if the interpreter gives none.
TensorPtr ValueOf(const Case& graph, const std::string& name);

// For each fetch, how far other rounding may move it. Infinite where it may change wholly.
// A thorough answer takes some forty times as long.
std::vector<double> SlackOf(const Case& graph, bool is_thorough = false);

std::string GraphDefOf(const Case& graph);
// As for `grapnel optimize`: the pipeline that the seed picks, and the fetches. Another
// program need not have the passes that this one has, so it is given whole pipelines only.
std::string FlagsOf(const Case& graph, bool is_for_another_program);

struct Fault {
  std::string kind;
  std::string detail;
  // The listing that the pipeline made, if it made one.
  std::string result;
};

struct Judge {
  std::optional<Fault> Try(const Case& graph);

  // Another optimizer to run in place of the bundled passes, such as an older grapnel.
  std::string program;
  std::map<std::string, int64_t> counters;
  int64_t changed = 0;
  int64_t compared = 0;
  int64_t undecided = 0;
};

}  // namespace grapnel::host::op_graphs

#endif  // GRAPNEL_TESTS_OP_GRAPHS_JUDGE_H_
