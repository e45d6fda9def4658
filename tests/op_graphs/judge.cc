#include "tests/op_graphs/judge.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "host/formats/graph_def.h"
#include "host/formats/listing.h"
#include "host/interpreter/deviation.h"
#include "host/interpreter/numbers.h"
#include "host/interpreter/program.h"
#include "host/loader/kernels.h"
#include "tests/op_graphs/draft.h"

namespace grapnel::host::op_graphs {
namespace {

using fuzz::Must;
using Results = std::vector<absl::StatusOr<TensorPtr>>;

absl::StatusOr<LoadedModel> Open(const Case& graph, MessageKind kind, std::string bytes) {
  LoadOptions options;
  for (const Operand& fetch : graph.fetches) options.interface.fetches.push_back(fetch.name);
  ASSIGN_OR_RETURN(auto models, fuzz::Load({kind, Bytes::Of(std::move(bytes))}, options));
  return std::move(models.front());
}

LoadedModel Original(const Case& graph) {
  const std::string listing = graph.Listing();
  return Must(Open(graph, MessageKind::kListing, listing), listing);
}

Results Interpret(const Case& graph, const LoadedModel& loaded,
                  const decltype(RunOptions::observer)& observer = nullptr) {
  const Program program("the graph", loaded, Evaluators::Get().handlers);
  std::vector<Feed> feeds;
  for (const Operand& feed : graph.feeds) {
    const Output input = FindTensor(program.graph(), TensorName(feed.name));
    if (input.node != kNoNode) feeds.push_back({input, feed.value});
  }
  std::vector<Output> fetches;
  fetches.reserve(graph.fetches.size());
  for (const Operand& fetch : graph.fetches)
    fetches.push_back(FindTensor(program.graph(), TensorName(fetch.name)));
  absl::StatusOr<Evaluation> run = program.Run(feeds, fetches, {true, false, observer});
  return run.ok() ? std::move(run->results) : Results(fetches.size(), run.status());
}

// Moves each float by a few last places of the largest. Large whole numbers were computed without
// rounding, so they stay, and a rewrite that loses their last digits is seen.
TensorPtr WithNoise(const TensorPtr& tensor, int run, Random& random) {
  const std::optional<FloatFormat> format = FloatFormatOf(tensor->dtype);
  if (!format) return tensor;
  std::vector<double> numbers(tensor->elements * format->parts);
  ReadFloats(*tensor, 0, numbers);
  double largest = 1;
  bool is_whole = true;
  for (const double number : numbers) {
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
    is_whole &= number == std::round(number);
  }
  if (is_whole && largest > 0x1p17 && largest * format->epsilon < 1) return tensor;
  for (double& number : numbers) {
    // All up and all down first, which finds each threshold that a value lies on.
    const double direction = run < 2 ? 1 - 2 * run : 2 * random.Signed();
    number += 2 * direction * format->epsilon * largest;
  }
  TensorPtr noisy = Tensor::Allocate(tensor->dtype, tensor->shape(), -1);
  WriteFloats(numbers, 0, *noisy);
  return noisy;
}

// The passes of `cpu` and some more, in the order that the seed gives.
std::vector<std::string> ShuffledPasses(uint64_t seed) {
  std::vector<std::string> names;
  for (const char* pipeline : {"cpu", "data"}) {
    static std::map<std::string, PipelineStep> read;
    auto [entry, is_new] = read.try_emplace(pipeline);
    if (is_new) {
      entry->second = Must(ReadPipeline({.pipeline = pipeline}, fuzz::ConfigFolders("pipelines"),
                                        fuzz::Plugins()),
                           pipeline)
                          .root;
    }
    ForEachNamedStep(entry->second, [&](const PipelineStep& step) {
      if (std::ranges::count(names, step.name) == 0) names.push_back(step.name);
    });
  }
  Draft(seed).Shuffle(names);
  return names;
}

struct Treatment {
  explicit Treatment(uint64_t seed, bool is_for_another_program = false) {
    constexpr const char* kPipelines[] = {"default", "cpu",     "",      "cpu",
                                          "default", "serving", "memory"};
    request.pipeline = kPipelines[seed % std::size(kPipelines)];
    if (request.pipeline.empty() && is_for_another_program) request.pipeline = "default";
    if (request.pipeline.empty()) request.passes = ShuffledPasses(seed);
    if (request.pipeline == "memory") memory_limit = int64_t{64} << seed % 6;
  }

  PipelineStep Steps() const {
    static std::map<std::string, PipelineStep> named;
    if (const auto found = named.find(request.pipeline); found != named.end()) return found->second;
    PipelineStep root =
        Must(ReadPipeline(request, fuzz::ConfigFolders("pipelines"), fuzz::Plugins()), "pipeline")
            .root;
    if (request.passes.empty()) named.emplace(request.pipeline, root);
    return root;
  }

  PipelineRequest request;
  int64_t memory_limit = 0;
};

// The GraphDef that the bundled passes make of `loaded`, with every step checked.
absl::StatusOr<std::string> Optimize(const Treatment& treatment, const LoadedModel& loaded,
                                     std::map<std::string, int64_t>& counters) {
  const std::unique_ptr<Analysis> analysis = fuzz::Analyse(*loaded.model);
  const RunSettings settings = {.memory_limit = treatment.memory_limit,
                                .checked = CheckedPasses::kAll};
  Runner runner(*analysis, settings);
  RETURN_IF_ERROR(runner.Run(treatment.Steps()).status());
  for (const StepRecord& record : runner.records()) {
    if (!record.changed) continue;
    for (const auto& [name, count] : record.notes.counters)
      counters[Concat(record.pass, ": ", name)] += count;
  }
  MarkUnreadInputs(*loaded.model);
  return WriteGraphDef(*loaded.model).Flatten();
}

absl::StatusOr<std::string> OptimizeWith(const std::string& program, const Case& graph) {
  const Path in = fuzz::WriteScratch("in.pb", GraphDefOf(graph));
  const Path out = in.parent_path() / "out.pb";
  const Path log = fuzz::WriteScratch("log", "");
  std::vector<std::string> words = absl::StrSplit(FlagsOf(graph, true), ' ');
  words.insert(words.begin(), {program, "optimize", in, "-o", out});
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, stream, log.c_str(), O_WRONLY | O_APPEND, 0);
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  fuzz::Require(error == 0, "the program cannot be started");
  int status = 0;
  waitpid(child, &status, 0);
  ASSIGN_OR_RETURN(const Bytes bytes, MapFile(status == 0 ? out : log, kMaxMessageBytes));
  if (status != 0) return Error(bytes.view);
  return std::string(bytes.view);
}

}  // namespace

const std::vector<const Handler*>& Kernels() {
  static const std::vector<const Handler*> kKernels = Must(LoadKernels(), "no kernels");
  return kKernels;
}

Evaluators& Evaluators::Get() {
  static Evaluators& evaluators = *new Evaluators;
  return evaluators;
}

TensorPtr ValueOf(const Case& graph, const std::string& name) {
  const Case part = {.lines = graph.lines, .feeds = graph.feeds, .fetches = {{name}}};
  return Interpret(part, Original(part)).front().value_or(nullptr);
}

std::vector<double> SlackOf(const Case& graph, bool is_thorough) {
  // Noise in every node leaves no exact zero, as rounding in one may give a later divisor.
  constexpr int kRunsWithAllNoisy = 12;
  constexpr int kRunsWithOneNoisy = 512;
  constexpr double kMargin = 8;
  const LoadedModel loaded = Original(graph);
  const Results clean = Interpret(graph, loaded);
  std::vector<double> slack(clean.size());
  Random random(graph.seed);
  for (int run = 0; run < kRunsWithAllNoisy + is_thorough * kRunsWithOneNoisy; ++run) {
    const Results noisy =
        Interpret(graph, loaded, [&](const Graph& body, NodeId id, std::span<Value> outputs) {
          if (body[id].role() != Role::kPlain) return;
          if (run >= kRunsWithAllNoisy && id != run % body.capacity()) return;
          for (Value& output : outputs) {
            if (output.tensor) output.tensor = WithNoise(output.tensor, run, random);
          }
        });
    for (size_t i = 0; i < slack.size(); ++i) {
      const Deviation moved = clean[i].ok() && noisy[i].ok()
                                  ? Deviation::Between(**clean[i], **noisy[i])
                                  : Deviation{.absolute = INFINITY};
      slack[i] =
          std::max({slack[i], kMargin * moved.absolute, moved.is_float * 1e-5 * moved.scale});
    }
  }
  return slack;
}

std::string GraphDefOf(const Case& graph) {
  return WriteGraphDef(*Original(graph).model).Flatten();
}

std::string FlagsOf(const Case& graph, bool is_for_another_program) {
  const Treatment treatment(graph.seed, is_for_another_program);
  std::string flags = treatment.request.passes.empty()
                          ? "--pipeline " + treatment.request.pipeline
                          : "--passes " + absl::StrJoin(treatment.request.passes, ",");
  if (treatment.memory_limit != 0) flags += Concat(" --memory-limit ", treatment.memory_limit);
  for (const Operand& fetch : graph.fetches) flags.append(" --fetch ").append(fetch.name);
  return flags;
}

std::optional<Fault> Judge::Try(const Case& graph) {
  const Treatment treatment(graph.seed);
  const LoadedModel before = Original(graph);
  const Results expected = Interpret(graph, before);
  const std::string unchanged = WriteGraphDef(*before.model).Flatten();
  // Read from a file, as the second run's is: the order of a function's nodes can change a peak.
  const LoadedModel read = Must(Open(graph, MessageKind::kGraphDef, unchanged), "the original");
  const absl::StatusOr<std::string> written =
      program.empty() ? Optimize(treatment, read, counters) : OptimizeWith(program, graph);
  if (!written.ok()) return Fault{"grapnel fails", std::string(written.status().message())};
  changed += *written != unchanged;
  const absl::StatusOr<LoadedModel> after = Open(graph, MessageKind::kGraphDef, *written);
  if (!after.ok()) return Fault{"does not load", std::string(after.status().message())};
  const auto fault = [&](const char* kind, const auto&... detail) {
    return Fault{kind, Concat(detail...), WriteListing(*after->model)};
  };

  const Results actual = Interpret(graph, *after);
  std::vector<double> slack;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Operand& fetch = graph.fetches[i];
    ++(expected[i].ok() ? compared : undecided);
    if (!expected[i].ok()) continue;
    const Tensor& wanted = **expected[i];
    const Deviation deviation =
        actual[i].ok() ? Deviation::Between(wanted, **actual[i]) : Deviation{.absolute = INFINITY};
    if (deviation.absolute == 0) continue;
    if (!fetch.is_exact) {
      if (slack.empty()) slack = SlackOf(graph);
      if (deviation.absolute <= slack[i]) continue;
      if (deviation.absolute <= SlackOf(graph, /*is_thorough=*/true)[i]) continue;
    }
    if (!actual[i].ok()) return fault("does not run", actual[i].status().message());
    if (deviation.worst < 0) return fault("wrong result", fetch.name, " has another type or shape");
    return fault("wrong result", fetch.name, FormatIndex(wanted.shape(), deviation.worst), " was ",
                 FormatElementAt(wanted, deviation.worst), " and is ",
                 FormatElementAt(**actual[i], deviation.worst));
  }

  // Passes that run once each are not meant to finish their work.
  if (!program.empty() || !treatment.request.passes.empty()) return std::nullopt;
  std::map<std::string, int64_t> again;
  const absl::Status status = Optimize(treatment, *after, again).status();
  if (!status.ok()) return fault("grapnel fails", "on its own output: ", status.message());
  if (!again.empty()) return fault("no fixed point", again.begin()->first);
  return std::nullopt;
}

}  // namespace grapnel::host::op_graphs
