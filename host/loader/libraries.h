// Finding plugins and opening them.
#ifndef GRAPNEL_HOST_LOADER_LIBRARIES_H_
#define GRAPNEL_HOST_LOADER_LIBRARIES_H_

#include "host/loader/selection.h"
#include "host/registry/registry.h"

namespace grapnel::host {

// The value of a variable, or nothing.
std::string_view Environment(const char* name);

// Where grapnel's own files are, and where users put theirs.
struct SearchPath {
  // `given` are the folders or files of --plugins. The environment supplies the rest.
  explicit SearchPath(const std::vector<std::string>& given);

  // Fails if a place that was given does not exist.
  absl::Status Check() const;

  // The folders that hold "pipelines" or "devices", the user's first and the bundled last.
  std::vector<Path> ConfigFolders(std::string_view kind) const;

  std::vector<Path> given;
  // GRAPNEL_PLUGIN_PATH, then the user's data folder.
  std::vector<Path> from_environment;
  Path user_data;
  Path bundled_plugins;
  Path bundled_data;
};

struct LoadSettings {
  // Whether a library that is not bundled is first tried in a child. One that dies while loading is
  // then passed over, and a version that is not chosen never enters this process.
  bool probes = false;
  // Whether libraries may be put off. Opening them all takes longer than optimizing a small model.
  bool is_lazy = false;
};

// A library that is opened stays loaded for the life of the process.
class LoadedPlugins {
 public:
  // Registers the bundled plugins, and finds the others.
  absl::Status Find(const SearchPath& path, LoadSettings settings);
  // Registers one version of each of the others. If those are not the ones that an earlier call
  // chose, the registry is built anew and nothing that pointed into it holds.
  absl::Status Select(std::span<const Requirement> requirements);
  // Opens the library of this pass if that was put off. If there is no such pass it opens them all,
  // so that the error can name the nearest.
  void Require(std::string_view pass);

  const std::vector<Selection::PassedOver>& passed_over() const { return selection_.passed_over; }

  Registry registry;
  // Why each library that is left out could not be loaded.
  std::vector<std::string> failures;
  std::vector<std::string> warnings;

 private:
  std::vector<Path> LibrariesIn(const Path& place);
  void Consider(const Path& file, int rank, bool probes);
  void AddBundled(const Path& file);
  void Register(Library& library);
  // Opens all that were put off, or just the one for a pass.
  void CatchUp(std::optional<std::string_view> pass = std::nullopt);
  bool Note(const Path& file, const absl::Status& status);

  std::deque<Library> libraries_;
  // Bundled libraries that are not open yet. Each holds just the pass that it is named after.
  std::vector<Path> put_off_;
  std::set<std::string> seen_;
  Selection selection_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_LOADER_LIBRARIES_H_
