// What the commands that evaluate models share.
#ifndef GRAPNEL_HOST_CLI_EVALUATION_H_
#define GRAPNEL_HOST_CLI_EVALUATION_H_

#include "host/cli/workspace.h"
#include "host/interpreter/equivalence.h"

namespace grapnel::host {

// A model that is ready to run. The arguments must outlive it.
class OpenProgram {
 public:
  static absl::StatusOr<std::unique_ptr<OpenProgram>> Of(const Workspace& workspace,
                                                         std::string name,
                                                         const LoadedModel& loaded);
  OpenProgram(const Workspace& workspace, std::string name, const LoadedModel& loaded,
              std::vector<const Handler*> kernels);

  const Program& program() const { return program_; }

 private:
  std::unique_ptr<Analysis> analysis_;
  Handlers evaluators_;
  Program program_;
};

// With just one of its MetaGraphs: the one for serving, unless --tags names another.
absl::StatusOr<OpenModel> LoadToRun(const Workspace& workspace, const Path& path,
                                    LoadOptions options);

// The arrays of --inputs. None without the flag.
absl::StatusOr<NamedTensors> ReadInputs(const Arguments& arguments);

// PassServices::result_error, for graph `index` of `open`, which was loaded with `options`. The
// arguments must outlive it.
std::function<absl::StatusOr<double>()> ResultErrorOf(const Arguments& arguments,
                                                      const Workspace& workspace,
                                                      const OpenModel& open, size_t index,
                                                      const LoadOptions& options);

// For `optimize --verify`, once the pipeline has run over `optimized`, which was loaded with
// `options`. Returns a line that says how close they are. An error names the step that is to blame.
absl::StatusOr<std::string> VerifyOptimized(const Arguments& arguments, const Workspace& workspace,
                                            const OpenModel& optimized, const LoadOptions& options);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_EVALUATION_H_
