// Changing the steps of a pipeline that another includes, by the names of their passes.
#ifndef GRAPNEL_HOST_PIPELINE_PATCH_H_
#define GRAPNEL_HOST_PIPELINE_PATCH_H_

#include "host/pipeline/pipeline.h"

namespace grapnel::host {

inline constexpr size_t kMaxSteps = 10'000;

// What happens at every step that runs one pass.
struct PatchEntry {
  std::vector<PipelineStep> before;
  // Nothing keeps the step, and no steps drop it.
  std::optional<std::vector<PipelineStep>> replacement;
  std::vector<PipelineStep> after;
};

using Patch = std::map<std::string, PatchEntry, std::less<>>;

// The passes under `step`, at any depth.
std::set<std::string_view> NamesIn(const PipelineStep& step);

// A usage error unless some step under `step` runs the pass.
absl::Status CheckIsIn(const PipelineStep& step, std::string_view pass);

// All at once: what it puts in is not patched in turn. Fails past kMaxSteps.
absl::Status ApplyPatch(const Patch& patch, PipelineStep& group);

// It, and all under it.
size_t CountSteps(const PipelineStep& step);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_PIPELINE_PATCH_H_
