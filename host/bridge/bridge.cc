#include "host/bridge/bridge.h"

#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <nlohmann/json.hpp>

#include "host/bridge/setup.h"
#include "host/formats/graph_def.h"
#include "host/formats/interface.h"
#include "host/formats/replacing.h"
#include "host/formats/sha256.h"
#include "host/graph/side_files.h"
#include "host/graph/verifier.h"
#include "host/pipeline/report.h"

namespace grapnel::host {
namespace {

// Each text once, since a program may have thousands of graphs.
void Warn(const std::string& text) {
  static auto& said = *new std::set<std::string>;
  if (said.insert(text).second) std::fprintf(stderr, "grapnel: warning: %s\n", text.c_str());
}

// Null if it cannot be loaded.
const Setup* LoadedSetup() {
  static const Setup* const setup = []() -> const Setup* {
    auto loaded = std::make_unique<Setup>();
    const absl::Status status = loaded->Load();
    std::ranges::for_each(loaded->plugins.warnings, Warn);
    if (!status.ok()) {
      Warn(Concat(status.message(), "; graphs are left as they are"));
      return nullptr;
    }
    std::ranges::for_each(loaded->plugins.failures, Warn);
    for (const Clash& clash : loaded->plugins.registry.clashes()) Warn(clash.Message());
    return loaded.release();
  }();
  return setup;
}

// TensorFlow does not say which of the preserved nodes are fed, so any of them may be, unless this
// is the body of a function. Its library outlives this graph, so every function keeps its name and
// its signature.
absl::Status BindPreserved(Model& model, std::span<const grapnel_string> preserved) {
  const bool is_body = !model.main().WithOp(Symbol("_Arg")).empty();
  for (const grapnel_string item : preserved) {
    const std::string_view name = FromC(item);
    if (!KeepTensor(model, name, /*pin=*/true, 0, GRAPNEL_ENTRY_SERVED)) continue;
    const NodeId id = model.main().Find(TensorName(name).node);
    if (is_body) continue;
    for (int32_t port = 0; std::cmp_less(port + 1, model.main()[id].use_counts.size()); ++port) {
      if (model.main()[id].use_count(port) > 0)
        FeedTensor(model, Concat(model.main()[id].name, ":", port));
    }
  }
  for (const Graph* function : model.Graphs()) model.PinFunction(function->data().name, 0);
  return BindInterface(model, {}).status();
}

// TensorFlow takes back the nodes alone, and would fail on a call of a function that it lacks.
std::string_view WhatCannotGoBack(const Model& model) {
  if (!SideFilesOf(model).empty()) return "TensorFlow takes no side file";
  const auto is_new = [](const Graph* graph) {
    return graph->is_function() && !graph->data().is_opaque;
  };
  return std::ranges::any_of(model.Graphs(), is_new) ? "TensorFlow takes no new function" : "";
}

// One call from TensorFlow.
class GraphRun {
 public:
  GraphRun(const Setup& setup, std::string_view graph, std::span<const grapnel_string> preserved)
      : setup_(setup), graph_(graph), preserved_(preserved) {}

  // Empty if nothing changed.
  absl::StatusOr<std::string> Optimize() try {
    if (std::cmp_greater(graph_.size(), kMaxMessageBytes)) return Error("the graph is past 2 GiB");
    Model model(setup_.plugins.registry.ops());
    model.is_live = true;
    RETURN_IF_ERROR(ReadGraphDef(graph_, model));
    nodes_before_ = nodes_after_ = model.NodeCount();
    Analysis analysis(model, setup_.plugins.registry, CallHandler, setup_.pipeline.cost_handlers,
                      setup_.machine);
    RETURN_IF_ERROR(VerifyModel(analysis.structure()));
    RETURN_IF_ERROR(BindPreserved(model, preserved_));
    RunSettings settings = {.memory_limit = setup_.pipeline.memory_limit, .in_process = true};
    settings.veto = WhatCannotGoBack;
    Runner runner(analysis, settings);
    const absl::StatusOr<bool> changed = runner.Run(setup_.pipeline.root);
    records_ = runner.records();
    warnings_ = runner.warnings();
    std::ranges::for_each(warnings_, Warn);
    for (const Finding& finding : FindingsOf(records_)) {
      if (finding.severity > GRAPNEL_SEVERITY_NOTE) Warn(FormatFinding(finding));
    }
    if (!changed.ok()) return changed.status();
    if (!*changed) return "";
    const WireWriter result = WriteGraphDef(model);
    if (std::cmp_greater(result.size(), kMaxMessageBytes)) return Error("the result is past 2 GiB");
    nodes_after_ = model.NodeCount();
    return result.Flatten();
  } catch (const std::exception& error) {
    return Error(error.what());
  }

  absl::Status WriteReport(const absl::StatusOr<std::string>& result) const try {
    static int count = 0;
    Json json = {{"version", kConfigVersion},
                 {"preserved", Json::array()},
                 {"input_sha256", Sha256(graph_)},
                 {"output_sha256", Sha256(result.ok() && !result->empty() ? *result : graph_)},
                 {"nodes_before", nodes_before_},
                 {"nodes_after", nodes_after_}};
    for (const grapnel_string name : preserved_) json["preserved"].push_back(FromC(name));
    if (!result.ok()) json["error"] = ToStd(result.status().message());
    ASSIGN_OR_RETURN(const Json run,
                     RunToJson(setup_.pipeline, setup_.plugins.registry, records_, warnings_));
    json.update(run);
    const std::string name = Concat(getpid(), "-", absl::Dec(++count, absl::kZeroPad4), ".json");
    return ReplaceFile(setup_.pipeline.report_folder / name, DumpJson(json));
  } catch (const std::exception& error) {
    return Error(error.what());
  }

 private:
  const Setup& setup_;
  std::string_view graph_;
  std::span<const grapnel_string> preserved_;
  size_t nodes_before_ = 0;
  size_t nodes_after_ = 0;
  std::vector<StepRecord> records_;
  std::vector<std::string> warnings_;
};

}  // namespace
}  // namespace grapnel::host

void grapnel_bridge_optimize(grapnel_string graph, const grapnel_string* preserved, size_t count,
                             void (*deliver)(void* state, grapnel_string result), void* state) {
  using namespace grapnel::host;
  // The host is written for one thread, and TensorFlow may optimize several graphs at once.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const Setup* setup = LoadedSetup();
  if (setup == nullptr) return;
  GraphRun run(*setup, FromC(graph), {preserved, count});
  const absl::StatusOr<std::string> result = run.Optimize();
  if (!result.ok()) Warn(Concat(result.status().message(), "; the graph is left as it is"));
  if (result.ok() && !result->empty()) deliver(state, ToC(*result));
  if (setup->pipeline.report_folder.empty()) return;
  if (const absl::Status written = run.WriteReport(result); !written.ok())
    Warn(Concat("cannot write a report into ", setup->pipeline.report_folder.string(), ": ",
                written.message()));
}
