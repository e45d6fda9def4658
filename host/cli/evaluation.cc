#include "host/cli/evaluation.h"

#include "host/loader/kernels.h"

namespace grapnel::host {

absl::StatusOr<std::unique_ptr<OpenProgram>> OpenProgram::Of(const Workspace& workspace,
                                                             std::string name,
                                                             const LoadedModel& loaded) {
  ASSIGN_OR_RETURN(std::vector<const Handler*> kernels, LoadKernels());
  return std::make_unique<OpenProgram>(workspace, std::move(name), loaded, std::move(kernels));
}

OpenProgram::OpenProgram(const Workspace& workspace, std::string name, const LoadedModel& loaded,
                         std::vector<const Handler*> kernels)
    : analysis_(workspace.Analyse(*loaded.model)),
      evaluators_(*analysis_, analysis_->handlers(), std::move(kernels)),
      program_(std::move(name), loaded, evaluators_) {}

absl::StatusOr<OpenModel> LoadToRun(const Workspace& workspace, const Path& path,
                                    LoadOptions options) {
  ASSIGN_OR_RETURN(OpenModel open, workspace.Load(path, options));
  if (open.graphs.size() == 1) return open;
  options.tags = {"serve"};
  return workspace.Load(path, options);
}

absl::StatusOr<NamedTensors> ReadInputs(const Arguments& arguments) {
  return arguments.inputs.empty() ? NamedTensors() : ReadNpz(arguments.inputs);
}

}  // namespace grapnel::host
