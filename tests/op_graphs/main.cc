// Random graphs from the op table, through the pipelines and the interpreter. docs/testing.md says
// what is drawn and what is checked.

#include <unistd.h>

#include <csignal>
#include <iostream>
#include <set>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/escaping.h"
#include "host/values/literal.h"
#include "host/values/tensor_proto.h"
#include "nlohmann/json.hpp"
#include "tests/op_graphs/draft.h"
#include "tests/op_graphs/judge.h"

ABSL_FLAG(uint64_t, graphs, 1000, "How many graphs to try");
ABSL_FLAG(uint64_t, first_seed, 0, "The seed of the first graph");
ABSL_FLAG(int, shrink, 5, "How many faults to shrink and print as text cases");
ABSL_FLAG(std::string, program, "",
          "Another grapnel, whose output is judged in place of this one's");
ABSL_FLAG(bool, counters, false, "List how often each rewrite fired, and the ops never drawn");
ABSL_FLAG(bool, print, false, "Judge nothing, and print each graph as a line of JSON");

namespace grapnel::host::op_graphs {
namespace {

std::string crash_note;

void NoteCrash(int signal) {
  std::ignore = write(STDERR_FILENO, crash_note.data(), crash_note.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void PrintJson(const Case& graph) {
  nlohmann::json line = {{"graph", absl::Base64Escape(GraphDefOf(graph))},
                         {"feeds", nlohmann::json::object()}};
  for (const Operand& feed : graph.feeds)
    line["feeds"][feed.name] = absl::Base64Escape(EncodeTensor(*feed.value).Flatten());
  const std::vector<double> slack = SlackOf(graph);
  for (size_t i = 0; i < slack.size(); ++i)
    line["fetches"][graph.fetches[i].name] = {{"exact", graph.fetches[i].is_exact},
                                              {"slack", slack[i]}};
  std::cout << line << '\n';
}

void PrintShrunk(const Case& graph, Fault fault, const std::string& program) {
  Judge judge = {program};
  const Case small = Shrink(graph, [&](const Case& trial) {
    std::optional<Fault> found = judge.Try(trial);
    if (!found || found->kind != fault.kind) return false;
    fault = *std::move(found);
    return true;
  });
  std::cout << "# " << fault.detail << "\n# flags: " << FlagsOf(small, !program.empty()) << '\n';
  for (const Operand& feed : small.feeds)
    std::cout << "# " << feed.name << " is " << FormatLiteral(*AttrValue::Of(feed.value)) << '\n';
  std::cout << small.Listing() << "becomes\n" << fault.result << '\n';
}

int TrySeeds(uint64_t first, uint64_t count) {
  Judge judge = {absl::GetFlag(FLAGS_program)};
  std::set<std::string_view> undrawn;
  for (const OpSignature* op : EvaluatedOps()) undrawn.insert(op->name);
  int faults = 0;
  size_t nodes = 0;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    crash_note = Concat("seed ", seed, ": a crash\n");
    const Case graph = Generate(seed);
    if (absl::GetFlag(FLAGS_print)) {
      PrintJson(graph);
      continue;
    }
    for (const Line& line : graph.lines) {
      nodes += !line.is_function;
      const std::string_view call = std::string_view(line.text).substr(line.name.size() + 3);
      undrawn.erase(call.substr(0, call.find('(')));
    }
    const std::optional<Fault> fault = judge.Try(graph);
    if (!fault) continue;
    std::cout << "seed " << seed << ": " << fault->kind << ": " << fault->detail << std::endl;
    if (++faults <= absl::GetFlag(FLAGS_shrink)) PrintShrunk(graph, *fault, judge.program);
  }
  if (absl::GetFlag(FLAGS_print)) return 0;
  if (absl::GetFlag(FLAGS_counters)) {
    for (const auto& [name, times] : judge.counters) std::cout << times << '\t' << name << '\n';
    for (const std::string_view op : undrawn) std::cout << "never drawn: " << op << '\n';
  }
  std::cout << count << " graphs of " << nodes << " nodes, with "
            << EvaluatedOps().size() - undrawn.size() << " of " << EvaluatedOps().size() << " ops; "
            << judge.changed << " changed, by " << judge.counters.size() << " kinds of edit; "
            << judge.compared << " results compared, " << judge.undecided << " undecided; "
            << faults << " with a fault\n";
  return faults == 0 ? 0 : 1;
}

}  // namespace
}  // namespace grapnel::host::op_graphs

int main(int argc, char** argv) try {
  namespace op_graphs = grapnel::host::op_graphs;
  absl::ParseCommandLine(argc, argv);
  for (const int signal : {SIGABRT, SIGFPE, SIGSEGV}) std::signal(signal, op_graphs::NoteCrash);
  return op_graphs::TrySeeds(absl::GetFlag(FLAGS_first_seed), absl::GetFlag(FLAGS_graphs));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
