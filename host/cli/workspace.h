// What every command sets up from its flags: plugins, the pipeline, the devices, and models.
#ifndef GRAPNEL_HOST_CLI_WORKSPACE_H_
#define GRAPNEL_HOST_CLI_WORKSPACE_H_

#include "host/cli/arguments.h"
#include "host/pipeline/runner.h"

namespace grapnel::host {

struct OpenModel {
  Source source;
  std::vector<LoadedModel> graphs;

  Model& first() const { return *graphs.front().model; }
};

class Workspace {
 public:
  // Finds the plugins. If `is_lazy`, a bundled pass may be registered only once a pipeline names
  // it.
  static absl::StatusOr<std::unique_ptr<Workspace>> Open(const Arguments& arguments,
                                                         bool is_lazy = false);
  explicit Workspace(const Arguments& arguments) : path_(arguments.plugins) {}

  // Reads the pipeline and the devices, and loads the versions of the plugins that it asks for.
  // `fallback` is the pipeline to run if the flags name none. The rest is as in PipelineRequest.
  // Then warns of libraries that did not load, and of names that clash.
  absl::Status Configure(const Arguments& arguments, std::string_view fallback = "",
                         std::string_view before = "", std::string_view last_pass = "");
  // Which bundled pipelines are hidden, and which versions of the plugins in use are passed over.
  std::vector<std::string> Notes() const;

  // Puts a handler ahead of the bundled ones, until the next Configure.
  void AskFirst(const Handler& handler) { pipeline_.cost_handlers.push_back(&handler); }

  absl::StatusOr<OpenModel> Load(const Path& path, const LoadOptions& options) const;
  // After --shape: fails if a graph cannot run, and tells its signatures their outputs' shapes.
  absl::Status SettleShapes(LoadedModel& loaded) const;
  std::unique_ptr<Analysis> Analyse(Model& model) const;
  // For the tensors of the main graph.
  InferShape InferShapes(Model& model) const;
  // The models that results of the pipeline are held against: those of the source, at the batch
  // size that the pipeline fixes, since no other input fits both.
  absl::StatusOr<std::vector<LoadedModel>> LoadOriginals(const Source& source,
                                                         const LoadOptions& options) const;

  const SearchPath& path() const { return path_; }
  const LoadedPlugins& plugins() const { return plugins_; }
  const Registry& registry() const { return plugins_.registry; }
  const Pipeline& pipeline() const { return pipeline_; }
  const RunSettings& settings() const { return settings_; }
  // The device that nodes without one are placed on.
  const Device& device() const { return machine_.OfKind(machine_.default_kind); }

 private:
  SearchPath path_;
  LoadedPlugins plugins_;
  Pipeline pipeline_;
  Machine machine_;
  RunSettings settings_;
  std::set<std::string> clashes_said_;
};

// What one library registers, as `grapnel plugins` shows it.
void PrintPlugin(const Registry& registry, const Plugin& plugin);

// Keeps an object to the end of the process. Freeing a million nodes one by one takes real time.
template <typename T>
T& KeepUntilExit(T object) {
  static auto& kept = *new std::deque<T>;
  return kept.emplace_back(std::move(object));
}

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_WORKSPACE_H_
