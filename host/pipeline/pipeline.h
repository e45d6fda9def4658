// A pipeline, read from its config and checked whole before any pass runs.
#ifndef GRAPNEL_HOST_PIPELINE_PIPELINE_H_
#define GRAPNEL_HOST_PIPELINE_PIPELINE_H_

#include "host/formats/json_file.h"
#include "host/loader/child.h"
#include "host/loader/libraries.h"

namespace grapnel::host {

// The one step that is the host's own: it records the predicted cost, and edits nothing.
inline constexpr std::string_view kEstimateCosts = "estimate_costs";

struct PipelineStep {
  enum Kind { kPass, kEstimate, kGroup, kRepeat };
  enum KeepIf { kAlways, kFaster, kLessMemory };

  Kind kind = kGroup;
  const Pass* pass = nullptr;
  // One for each option of the pass.
  std::vector<OptionValue> options;
  // Set if the config asks for any, and then even a bundled pass runs in a child.
  std::optional<ChildLimits> limits;
  std::vector<PipelineStep> steps;
  int max_rounds = 1;
  KeepIf keep_if = kAlways;
  bool skips_errors = false;
};

struct Pipeline {
  PipelineStep root;
  std::vector<const Handler*> cost_handlers;
};

// All errors are usage errors that give the place, and the nearest valid word if there is one.
class PipelineReader {
 public:
  PipelineReader(LoadedPlugins& plugins, std::vector<Path> folders)
      : plugins_(plugins), folders_(std::move(folders)) {}

  // Each adds steps at the end.
  absl::Status AppendPipeline(std::string_view name_or_file);
  absl::Status AppendPass(std::string_view name);
  // PASS.OPTION=VALUE, for every step that runs the pass.
  absl::Status Set(std::string_view assignment);

  const Pipeline& pipeline() const { return pipeline_; }

 private:
  absl::StatusOr<PipelineStep> ReadFile(std::string_view name_or_file);
  absl::StatusOr<PipelineStep> ReadConfig(const Json& config);
  absl::Status ReadCostHandlers(const Json& names);
  absl::Status ReadSteps(const Json& object, const char* key, PipelineStep& parent);
  absl::StatusOr<PipelineStep> ReadStep(const Json& json);
  absl::StatusOr<PipelineStep> ReadStepBody(const Json& json);
  absl::StatusOr<PipelineStep> StepForPass(std::string_view name);
  absl::Status NoSuch(std::string_view what, std::string_view name,
                      const std::vector<std::string_view>& known) const;

  LoadedPlugins& plugins_;
  std::vector<Path> folders_;
  Pipeline pipeline_;
  // The files that are being read, outermost first.
  std::vector<Path> open_;
  int step_count_ = 0;
};

Json OptionToJson(const OptionValue& value);
// "bool", "int", "float" or "string".
std::string_view OptionTypeName(const OptionValue& value);
// A config that runs just this step of a pass.
Json OneStepConfig(const PipelineStep& step);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_PIPELINE_PIPELINE_H_
