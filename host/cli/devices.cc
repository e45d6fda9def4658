// `grapnel devices`.

#include <nlohmann/json.hpp>

#include "host/cli/console.h"
#include "host/cli/workspace.h"

namespace grapnel::host {

absl::Status Devices(const Arguments& arguments) {
  const std::vector<Path> folders = SearchPath(arguments.plugins).ConfigFolders("devices");
  if (!arguments.device.empty()) {
    ASSIGN_OR_RETURN(const Path file, FindConfig("device", arguments.device, folders));
    ASSIGN_OR_RETURN(const Device device, Device::Read(file));
    Write(DumpJson(device.ToJson()));
    return absl::OkStatus();
  }
  std::map<std::string, Path> files;
  for (const Path& folder : folders) {
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
      const Path& file = entry.path();
      if (file.extension() == ".json") files.emplace(file.stem(), file);
    }
  }
  Table table("ll");
  for (const auto& [name, file] : files) {
    const absl::StatusOr<Device> device = Device::Read(file);
    table.Row(name, device.ok() ? device->description : Concat(device.status().message()));
  }
  table.Print("");
  return absl::OkStatus();
}

}  // namespace grapnel::host
