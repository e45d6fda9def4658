#include "host/cli/evaluation.h"

#include "host/interpreter/error_meter.h"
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

std::function<absl::StatusOr<double>()> ResultErrorOf(const Arguments& arguments,
                                                      const Workspace& workspace,
                                                      const OpenModel& open, size_t index,
                                                      const LoadOptions& options) {
  const auto start = [&, index](const Program& edited) -> absl::StatusOr<ErrorMeter> {
    ASSIGN_OR_RETURN(NamedTensors inputs, ReadInputs(arguments));
    ASSIGN_OR_RETURN(const auto originals, workspace.LoadOriginals(open.source, options));
    ASSIGN_OR_RETURN(const auto original,
                     OpenProgram::Of(workspace, arguments.input, originals[index]));
    return ErrorMeter::Of(original->program(), edited, {options.interface, std::move(inputs)});
  };
  return [&, index, start,
          meter = std::optional<absl::StatusOr<ErrorMeter>>()]() mutable -> absl::StatusOr<double> {
    ASSIGN_OR_RETURN(const auto edited,
                     OpenProgram::Of(workspace, "the result", open.graphs[index]));
    if (!meter) meter = start(edited->program());
    RETURN_IF_ERROR(meter->status());
    return (*meter)->Measure(edited->program());
  };
}

}  // namespace grapnel::host
