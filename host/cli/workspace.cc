#include "host/cli/workspace.h"

#include "host/analysis/feasibility.h"
#include "host/cli/console.h"

namespace grapnel::host {

absl::StatusOr<std::unique_ptr<Workspace>> Workspace::Open(const Arguments& arguments,
                                                           bool is_lazy) {
  auto workspace = std::make_unique<Workspace>(arguments);
  const absl::Status status =
      workspace->plugins_.Find(workspace->path_, {!arguments.in_process, is_lazy});
  for (const std::string& warning : workspace->plugins_.warnings) Warn(warning);
  RETURN_IF_ERROR(status);
  return workspace;
}

absl::Status Workspace::Configure(const Arguments& arguments, std::string_view fallback,
                                  std::string_view before, std::string_view last_pass) {
  const bool names_none = arguments.pipeline.empty() && arguments.passes.empty();
  PipelineRequest request = {.before = std::string(before),
                             .pipeline = names_none ? std::string(fallback) : arguments.pipeline,
                             .passes = arguments.passes,
                             .last_pass = std::string(last_pass),
                             .without = arguments.without,
                             .settings = arguments.settings};
  if (!arguments.max_error.empty()) {
    if (request.settings.empty()) request.settings_label = "--max-error, as";
    request.settings.push_back("compress_weights.max_error=" + arguments.max_error);
  }
  ASSIGN_OR_RETURN(pipeline_, ReadPipeline(request, path_.ConfigFolders("pipelines"), plugins_));
  ASSIGN_OR_RETURN(
      machine_, Machine::Read(arguments.device, path_.ConfigFolders("devices"), pipeline_.devices));
  settings_ = {.in_process = arguments.in_process,
               .bisect = arguments.bisect,
               .explained = arguments.explained};
  if (arguments.check == "none") settings_.checked = CheckedPasses::kNone;
  if (arguments.check == "all") settings_.checked = CheckedPasses::kAll;
  if (!arguments.memory_limit.empty()) {
    ASSIGN_OR_RETURN(pipeline_.memory_limit,
                     At("--memory-limit", ParseSize(arguments.memory_limit)));
  }
  settings_.memory_limit = pipeline_.memory_limit;
  for (const std::string& failure : std::exchange(plugins_.failures, {})) Warn(failure);
  for (const Clash& clash : registry().clashes()) {
    if (clashes_said_.insert(clash.Message()).second)
      Warn(clash.Message() + ", so no pipeline can name it");
  }
  return absl::OkStatus();
}

std::vector<std::string> Workspace::Notes() const {
  std::vector<std::string> notes = pipeline_.notes;
  if (plugins_.passed_over().empty()) return notes;
  const std::vector<const Plugin*> used = PluginsUsed(pipeline_, registry());
  for (const auto& [library, why] : plugins_.passed_over()) {
    if (std::ranges::count(used, library->name, &Plugin::name) == 0) continue;
    notes.push_back(Concat("passed over ", library->name, " ", library->version, " in ",
                           library->file.string(), ": ", why));
  }
  return notes;
}

absl::StatusOr<OpenModel> Workspace::Load(const Path& path, const LoadOptions& options) const {
  ASSIGN_OR_RETURN(Source source, Source::Open(path));
  ASSIGN_OR_RETURN(std::vector<LoadedModel> graphs, LoadModels(source, registry().ops(), options));
  for (const LoadedModel& graph : graphs) std::ranges::for_each(graph.warnings, Warn);
  return OpenModel{std::move(source), std::move(graphs)};
}

absl::Status Workspace::SettleShapes(LoadedModel& loaded) const {
  if (loaded.interface.shapes.empty()) return absl::OkStatus();
  const std::unique_ptr<Analysis> analysis = Analyse(*loaded.model);
  const absl::Status status = At("--shape", CheckFeasible(*analysis));
  // Nothing says that the node is one which will be run.
  if (!status.ok() && loaded.keeps_unread) Warn(std::string(status.message()));
  if (!loaded.keeps_unread) RETURN_IF_ERROR(status);
  if (!loaded.meta) return absl::OkStatus();
  const Graph& graph = loaded.model->main();
  loaded.meta->UpdateOutputShapes([&](const TensorName& name) -> PartialShape {
    const Output tensor = FindTensor(graph, name);
    const Facts* facts = tensor.node != kNoNode ? analysis->ShapesOf(graph).Of(tensor) : nullptr;
    if (facts == nullptr || !facts->has_rank) return std::nullopt;
    Dims dims;
    for (const grapnel_dim size : facts->sizes) dims.push_back(IsKnown(size) ? size : -1);
    return dims;
  });
  return absl::OkStatus();
}

std::unique_ptr<Analysis> Workspace::Analyse(Model& model) const {
  return std::make_unique<Analysis>(model, registry(), CallHandler, pipeline_.cost_handlers,
                                    machine_);
}

}  // namespace grapnel::host
