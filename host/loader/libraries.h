// Finding plugins and opening them.
#ifndef GRAPNEL_HOST_LOADER_LIBRARIES_H_
#define GRAPNEL_HOST_LOADER_LIBRARIES_H_

#include "host/formats/files.h"
#include "host/registry/registry.h"

namespace grapnel::host {

// Where grapnel's own files are, and where users put theirs.
struct SearchPath {
  // `given` are the folders or files of --plugins. The environment supplies the rest.
  explicit SearchPath(const std::vector<std::string>& given);

  // The folders that hold "pipelines" or "devices", the user's before the bundled.
  std::vector<Path> ConfigFolders(std::string_view kind) const;

  std::vector<Path> given;
  // GRAPNEL_PLUGIN_PATH, then the user's data folder.
  std::vector<Path> from_environment;
  Path user_data;
  Path bundled_plugins;
  Path bundled_data;
};

struct LoadedPlugins {
  // Opens the library of this pass if that was put off. If there is no such pass it opens them all,
  // so that the error can name the nearest.
  absl::Status Require(std::string_view pass);

  Registry registry;
  // Why each library that was passed over could not be loaded.
  std::vector<std::string> failures;
  std::vector<std::string> warnings;
  // Bundled libraries that are not open yet. Each holds just the pass that it is named after.
  std::vector<Path> put_off;
};

struct LoadSettings {
  // Whether a library that is not bundled is first tried in a child, in case it dies while loading.
  bool probes = false;
  // Whether libraries may be put off. Opening them all takes longer than optimizing a small model.
  bool is_lazy = false;
};

// A library stays loaded for the life of the process.
absl::Status LoadPlugins(const SearchPath& path, LoadSettings settings, LoadedPlugins& loaded);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_LOADER_LIBRARIES_H_
