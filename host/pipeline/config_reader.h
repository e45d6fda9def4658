// Reading a pipeline's config and those that it includes. No plugin is asked, since the configs say
// which versions to load.
#ifndef GRAPNEL_HOST_PIPELINE_CONFIG_READER_H_
#define GRAPNEL_HOST_PIPELINE_CONFIG_READER_H_

#include "host/pipeline/patch.h"

namespace grapnel::host {

// Before a name, it skips the folders of the user, for what that pipeline includes too.
inline constexpr std::string_view kBundledPrefix = "bundled:";

// Without options.
PipelineStep NamedStep(std::string_view name, std::string origin);

// All errors are usage errors that give the place, and the nearest valid word if there is one.
class ConfigReader {
 public:
  struct Mention {
    std::string name;
    std::string origin;
  };

  // The last of `folders` is the bundled one. What holds for a whole run goes into `pipeline`.
  ConfigReader(std::vector<Path> folders, Pipeline& pipeline)
      : folders_(std::move(folders)), pipeline_(pipeline) {}

  // Its steps, as a group.
  absl::StatusOr<PipelineStep> Read(std::string_view name_or_file);

  const std::vector<Mention>& cost_handlers() const { return cost_handlers_; }

 private:
  struct OpenFile {
    Path path;
    // What origins call it.
    std::string label;
    // Whether it was reached through kBundledPrefix.
    bool sees_only_bundled = false;
  };

  absl::StatusOr<OpenFile> Locate(std::string_view name_or_file);
  absl::Status ReadHeader(const Json& config);
  absl::Status ReadRequirements(const Json& object);
  absl::StatusOr<std::vector<PipelineStep>> ReadSteps(const Json& list, const std::string& origin);
  absl::StatusOr<PipelineStep> ReadStep(const Json& json, const std::string& origin);
  absl::StatusOr<PipelineStep> ReadOwnKeys(const Json& json);
  absl::StatusOr<PipelineStep> ReadPass(const Json& json) const;
  absl::Status PatchIncluded(const Json& json, PipelineStep& included);
  absl::Status Charge(size_t steps);

  std::vector<Path> folders_;
  Pipeline& pipeline_;
  std::vector<Mention> cost_handlers_;
  // Outermost first.
  std::vector<OpenFile> open_;
  size_t step_count_ = 0;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_PIPELINE_CONFIG_READER_H_
