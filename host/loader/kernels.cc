#include "host/loader/kernels.h"

#include "host/loader/libraries.h"

namespace grapnel::host {
namespace {

absl::Status OpenKernels(LoadedPlugins& loaded) {
  SearchPath path(std::vector<std::string>{});
  path.from_environment.clear();
  path.bundled_plugins.replace_filename("interpreter");
  RETURN_IF_ERROR(loaded.Find(path, {}));
  return loaded.failures.empty() ? absl::OkStatus() : Error(loaded.failures[0]);
}

}  // namespace

absl::StatusOr<std::vector<const Handler*>> LoadKernels() {
  static auto& loaded = *new LoadedPlugins;
  static const absl::Status status = OpenKernels(loaded);
  RETURN_IF_ERROR(status);
  std::vector<const Handler*> handlers;
  for (const Handler& handler : loaded.registry.handlers()) handlers.push_back(&handler);
  return handlers;
}

}  // namespace grapnel::host
