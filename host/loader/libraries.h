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
  Registry registry;
  // Why each library that was passed over could not be loaded.
  std::vector<std::string> failures;
  std::vector<std::string> warnings;
};

// A library stays loaded for the life of the process. With `probe`, one that is not bundled is
// first tried in a child, in case it dies while loading.
absl::Status LoadPlugins(const SearchPath& path, bool probe, LoadedPlugins& loaded);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_LOADER_LIBRARIES_H_
