#include "host/bridge/setup.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace grapnel::host {
namespace {

std::vector<std::string> ListInEnvironment(const char* name, char separator) {
  std::vector<std::string> items =
      absl::StrSplit(ToAbsl(Environment(name)), separator, absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

}  // namespace

absl::Status Setup::Load() {
  const SearchPath path({});
  // TensorFlow has threads, so nothing here may fork.
  RETURN_IF_ERROR(plugins.Find(path, {.probes = false, .is_lazy = true}));
  const std::string_view name = Environment("GRAPNEL_PIPELINE");
  const PipelineRequest request = {.pipeline = std::string(name.empty() ? "default" : name),
                                   .without = ListInEnvironment("GRAPNEL_WITHOUT", ','),
                                   .settings = ListInEnvironment("GRAPNEL_SET", ';'),
                                   .without_label = "GRAPNEL_WITHOUT",
                                   .settings_label = "GRAPNEL_SET"};
  ASSIGN_OR_RETURN(pipeline, ReadPipeline(request, path.ConfigFolders("pipelines"), plugins));
  ASSIGN_OR_RETURN(machine, Machine::Read(Environment("GRAPNEL_DEVICE"),
                                          path.ConfigFolders("devices"), pipeline.devices));
  if (const std::string_view limit = Environment("GRAPNEL_MEMORY_LIMIT"); !limit.empty()) {
    ASSIGN_OR_RETURN(pipeline.memory_limit, At("GRAPNEL_MEMORY_LIMIT", ParseSize(limit)));
  }
  if (const std::string_view folder = Environment("GRAPNEL_REPORT_DIR"); !folder.empty())
    pipeline.report_folder = Resolved(folder);
  return absl::OkStatus();
}

}  // namespace grapnel::host
