#include "host/bridge/bridge.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "host/formats/graph_def.h"
#include "host/formats/interface.h"
#include "host/graph/verifier.h"
#include "host/pipeline/runner.h"

namespace grapnel::host {
namespace {

void Warn(std::string_view text) {
  std::fprintf(stderr, "grapnel: warning: %s\n", std::string(text).c_str());
}

struct Setup {
  absl::Status Load() {
    const SearchPath path({});
    // TensorFlow has threads, so nothing here may fork.
    RETURN_IF_ERROR(LoadPlugins(path, {.probes = false}, plugins));
    for (const std::string& warning : plugins.warnings) Warn(warning);
    for (const std::string& failure : plugins.failures) Warn(failure);
    const char* name = std::getenv("GRAPNEL_PIPELINE");
    PipelineReader reader(plugins, path.ConfigFolders("pipelines"));
    RETURN_IF_ERROR(reader.AppendPipeline(name != nullptr && *name != '\0' ? name : "default"));
    pipeline = reader.pipeline();
    ASSIGN_OR_RETURN(machine, Machine::Read("", path.ConfigFolders("devices")));
    return absl::OkStatus();
  }

  LoadedPlugins plugins;
  Pipeline pipeline;
  Machine machine;
};

// Null if it cannot be loaded, which is said once.
const Setup* LoadedSetup() {
  static const Setup* const setup = []() -> const Setup* {
    auto loaded = std::make_unique<Setup>();
    const absl::Status status = loaded->Load();
    if (!status.ok()) Warn(Concat(status.message(), "; graphs are left as they are"));
    return status.ok() ? loaded.release() : nullptr;
  }();
  return setup;
}

// TensorFlow does not say which of the preserved nodes are fed, so any of them may be. Its library
// outlives this graph, so every function keeps its name and its signature.
absl::Status BindPreserved(Model& model, std::span<const grapnel_string> preserved) {
  for (const grapnel_string item : preserved) {
    const std::string_view name = FromC(item);
    if (!KeepTensor(model, name, /*pin=*/true, 0, GRAPNEL_ENTRY_SERVED)) continue;
    const NodeId id = model.main().Find(TensorName(name).node);
    if (model.main()[id].role() == Role::kArg) continue;
    for (int32_t port = 0; std::cmp_less(port + 1, model.main()[id].use_counts.size()); ++port) {
      if (model.main()[id].use_count(port) > 0)
        FeedTensor(model, Concat(model.main()[id].name, ":", port));
    }
  }
  for (const Graph* function : model.Graphs()) model.PinFunction(function->data().name, 0);
  return BindInterface(model, {}).status();
}

// Empty if nothing changed.
absl::StatusOr<std::string> Optimize(const Setup& setup, std::string_view graph,
                                     std::span<const grapnel_string> preserved) try {
  if (std::cmp_greater(graph.size(), kMaxMessageBytes)) return Error("the graph is past 2 GiB");
  Model model(setup.plugins.registry.ops());
  RETURN_IF_ERROR(ReadGraphDef(graph, model));
  Analysis analysis(model, setup.plugins.registry, CallHandler, setup.pipeline.cost_handlers,
                    setup.machine);
  RETURN_IF_ERROR(VerifyModel(analysis.structure()));
  RETURN_IF_ERROR(BindPreserved(model, preserved));
  const RunSettings settings = {.in_process = true};
  Runner runner(analysis, settings);
  ASSIGN_OR_RETURN(const bool changed, runner.Run(setup.pipeline.root));
  for (const std::string& warning : runner.warnings()) Warn(warning);
  if (!changed) return "";
  const WireWriter result = WriteGraphDef(model);
  if (std::cmp_greater(result.size(), kMaxMessageBytes)) return Error("the result is past 2 GiB");
  return result.Flatten();
} catch (const std::exception& error) {
  return Error(error.what());
}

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
  const absl::StatusOr<std::string> result = Optimize(*setup, FromC(graph), {preserved, count});
  if (!result.ok()) Warn(Concat(result.status().message(), "; the graph is left as it is"));
  if (result.ok() && !result->empty()) deliver(state, ToC(*result));
}
