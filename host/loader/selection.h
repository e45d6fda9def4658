// Choosing among the versions of a plugin that lie side by side.
#ifndef GRAPNEL_HOST_LOADER_SELECTION_H_
#define GRAPNEL_HOST_LOADER_SELECTION_H_

#include <deque>
#include <set>

#include "grapnel/c/plugin.h"
#include "host/formats/files.h"
#include "host/registry/version.h"

namespace grapnel::host {

// The name by which a pipeline asks for a version of the program itself.
inline constexpr std::string_view kProgramName = "grapnel";

// A file that holds a plugin.
struct Library {
  Path file;
  bool is_bundled = false;
  // Of its folder in the search order.
  int rank = 0;
  std::string name;
  std::string version;
  // The names of its passes, and of its handlers and ops.
  std::set<std::string> passes;
  std::set<std::string> other_names;
  // Null until it is opened in this process.
  const grapnel_plugin* entry = nullptr;
};

// One entry of a pipeline's `requires`.
struct Requirement {
  std::string plugin;
  VersionRange range;
  // Empty for any file.
  std::string sha256;
  // Where it is written.
  std::string origin;
};

struct Selection {
  struct PassedOver {
    const Library* library;
    std::string why;
  };

  // Those that are not bundled, in the order in which they were found.
  std::vector<Library*> chosen;
  std::vector<PassedOver> passed_over;
};

// Files of one plugin name that have no pass, handler or op in common are parts and not versions of
// it, so all are chosen. The error is a usage error that says what is required and what was found.
absl::StatusOr<Selection> SelectLibraries(std::deque<Library>& libraries,
                                          std::span<const Requirement> requirements);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_LOADER_SELECTION_H_
