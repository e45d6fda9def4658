#include "host/cli/workspace.h"

#include "host/cli/console.h"

namespace grapnel::host {

absl::StatusOr<std::unique_ptr<Workspace>> Workspace::Open(const Arguments& arguments,
                                                           bool is_lazy) {
  auto workspace = std::make_unique<Workspace>(arguments);
  const absl::Status status =
      LoadPlugins(workspace->path_, {!arguments.in_process, is_lazy}, workspace->plugins_);
  for (const std::string& warning : workspace->plugins_.warnings) Warn(warning);
  RETURN_IF_ERROR(status);
  return workspace;
}

absl::Status Workspace::Configure(const Arguments& arguments, std::string_view fallback,
                                  std::string_view before) {
  PipelineReader reader(plugins_, path_.ConfigFolders("pipelines"));
  const std::string_view named =
      arguments.pipeline.empty() && arguments.passes.empty() ? fallback : arguments.pipeline;
  for (const std::string_view name : {before, named}) {
    if (!name.empty()) RETURN_IF_ERROR(reader.AppendPipeline(name));
  }
  for (const std::string& pass : arguments.passes) RETURN_IF_ERROR(reader.AppendPass(pass));
  for (const std::string& setting : arguments.settings) RETURN_IF_ERROR(reader.Set(setting));
  pipeline_ = reader.pipeline();
  ASSIGN_OR_RETURN(machine_, Machine::Read(arguments.device, path_.ConfigFolders("devices")));
  settings_ = {.in_process = arguments.in_process,
               .bisect = arguments.bisect,
               .explained = arguments.explained};
  if (arguments.check == "none") settings_.checked = CheckedPasses::kNone;
  if (arguments.check == "all") settings_.checked = CheckedPasses::kAll;
  if (!arguments.memory_limit.empty()) {
    ASSIGN_OR_RETURN(settings_.memory_limit,
                     At("--memory-limit", ParseSize(arguments.memory_limit)));
  }
  for (const std::string& failure : std::exchange(plugins_.failures, {})) Warn(failure);
  return absl::OkStatus();
}

absl::StatusOr<OpenModel> Workspace::Load(const Path& path, const LoadOptions& options) const {
  ASSIGN_OR_RETURN(Source source, Source::Open(path));
  ASSIGN_OR_RETURN(std::vector<LoadedModel> graphs, LoadModels(source, registry().ops(), options));
  return OpenModel{std::move(source), std::move(graphs)};
}

std::unique_ptr<Analysis> Workspace::Analyse(Model& model) const {
  return std::make_unique<Analysis>(model, registry(), CallHandler, pipeline_.cost_handlers,
                                    machine_);
}

}  // namespace grapnel::host
