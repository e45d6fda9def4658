#include "host/cli/workspace.h"

#include <nlohmann/json.hpp>

#include "host/analysis/feasibility.h"
#include "host/cli/console.h"

namespace grapnel::host {
namespace {

constexpr char kSetBatchSize[] = "set_batch_size";

// They run before all else, since folding bakes the batch size in.
void RequestEdits(const Arguments& arguments, PipelineRequest& request) {
  if (arguments.clears_devices) request.edits.emplace_back("clear_devices");
  if (arguments.batch) {
    // Pruning turns what is fed in mid-graph into Placeholders.
    request.edits.insert(request.edits.end(), {"prune", kSetBatchSize});
    request.settings.push_back(Concat(kSetBatchSize, ".size=", *arguments.batch));
  }
  if (const Json names = arguments.load.interface.renames; !names.empty()) {
    request.edits.emplace_back("rename");
    request.settings.push_back("rename.names=" +
                               names.dump(-1, ' ', false, Json::error_handler_t::replace));
  }
}

}  // namespace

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
  if (arguments.batch && *arguments.batch < 1 && *arguments.batch != -1)
    return UsageError("--batch ", *arguments.batch, ": expected a size from 1 up, or -1");
  RequestEdits(arguments, request);
  ASSIGN_OR_RETURN(pipeline_, ReadPipeline(request, path_.ConfigFolders("pipelines"), plugins_));
  const std::vector<Path> devices = path_.ConfigFolders("devices");
  if (!pipeline_.devices.empty())
    RETURN_IF_ERROR(At(request.pipeline, Machine::Read("", devices, pipeline_.devices).status()));
  ASSIGN_OR_RETURN(machine_, Machine::Read(arguments.device, devices, pipeline_.devices));
  settings_ = {.in_process = arguments.in_process,
               .bisect = arguments.bisect,
               .explained = arguments.explained,
               .is_trainable = arguments.is_trainable};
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
  if (loaded.meta) loaded.meta->UpdateOutputShapes(InferShapes(*loaded.model));
  return absl::OkStatus();
}

InferShape Workspace::InferShapes(Model& model) const {
  return [analysis = std::shared_ptr(Analyse(model))](const TensorName& name) -> PartialShape {
    analysis->Refresh();
    const Graph& graph = analysis->model().main();
    const Output tensor = FindTensor(graph, name);
    const Facts* facts = tensor.node != kNoNode ? analysis->ShapesOf(graph).Of(tensor) : nullptr;
    if (facts == nullptr || !facts->has_rank) return std::nullopt;
    Dims dims;
    for (const grapnel_dim size : facts->sizes) dims.push_back(IsKnown(size) ? size : -1);
    return dims;
  };
}

absl::StatusOr<std::vector<LoadedModel>> Workspace::LoadOriginals(
    const Source& source, const LoadOptions& options) const {
  ASSIGN_OR_RETURN(std::vector<LoadedModel> originals,
                   LoadModels(source, registry().ops(), options));
  PipelineStep resizing;
  const PipelineStep* previous = nullptr;
  ForEachNamedStep(pipeline_.root, [&](const PipelineStep& step) {
    if (step.name == kSetBatchSize && step.options[0] != step.pass->options[0].default_value) {
      if (previous != nullptr && previous->name == "prune") resizing.steps.push_back(*previous);
      resizing.steps.push_back(step);
    }
    previous = &step;
  });
  if (resizing.steps.empty()) return originals;
  for (const LoadedModel& original : originals)
    RETURN_IF_ERROR(Runner(*Analyse(*original.model), RunSettings()).Run(resizing).status());
  return originals;
}

std::unique_ptr<Analysis> Workspace::Analyse(Model& model) const {
  return std::make_unique<Analysis>(model, registry(), CallHandler, pipeline_.cost_handlers,
                                    machine_);
}

}  // namespace grapnel::host
