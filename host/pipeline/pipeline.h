// A pipeline, read from its configs and checked whole before any pass runs.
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
  // Whether the values of this step and of those in it are checked, if the config says.
  std::optional<bool> is_checked;

  // The pass and its options as they are written, and the folder that paths in those start from.
  // Which plugin the name means is known only when every config has been read.
  std::string name;
  std::shared_ptr<const Json> given_options;
  Path folder;
  // Such as "bundled:default: passes[0]: repeat[3]".
  std::string origin;
};

struct Pipeline {
  PipelineStep root;
  std::vector<const Handler*> cost_handlers;
  std::vector<Requirement> requirements;
  // Names or files, for the nodes that are placed on their kinds.
  std::vector<std::string> devices;
  // For when neither a flag nor the environment gives one. The outermost config that has one wins.
  int64_t memory_limit = 0;
  Path report_folder;
  // One for each name that led to a file which hides a bundled one.
  std::vector<std::string> notes;
};

// What a command line or the environment asks for. The steps run in the order of these members.
struct PipelineRequest {
  // The passes that flags such as --batch stand for.
  std::vector<std::string> edits;
  // A pipeline that the command itself needs, so that `without` spares it. Empty for none.
  std::string before;
  // A name or a file. Empty for none.
  std::string pipeline;
  std::vector<std::string> passes;
  // A pass that ends the pipeline unless that runs it anyway. Empty for none.
  std::string last_pass;
  std::vector<std::string> without;
  // PASS.OPTION=VALUE, for every step that runs the pass.
  std::vector<std::string> settings;

  // What errors call the last two.
  std::string_view without_label = "--without";
  std::string_view settings_label = "--set";
};

// Also selects the versions of `plugins`. The last of `folders` is the bundled one. An error gives
// the place, and the nearest valid word if there is one.
absl::StatusOr<Pipeline> ReadPipeline(const PipelineRequest& request,
                                      const std::vector<Path>& folders, LoadedPlugins& plugins);

// Calls `use` for each step under `step` that names a pass or `estimate_costs`.
template <typename Step, typename Use>
void ForEachNamedStep(Step& step, const Use& use) {
  if (step.kind == PipelineStep::kPass || step.kind == PipelineStep::kEstimate) use(step);
  for (Step& inner : step.steps) ForEachNamedStep(inner, use);
}

// Those that can have a say in a run: what the pipeline names, and all that bring handlers or ops.
std::vector<const Plugin*> PluginsUsed(const Pipeline& pipeline, const Registry& registry);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_PIPELINE_PIPELINE_H_
