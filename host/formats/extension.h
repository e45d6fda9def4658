// What the extension of a file's name asks for.
#ifndef GRAPNEL_HOST_FORMATS_EXTENSION_H_
#define GRAPNEL_HOST_FORMATS_EXTENSION_H_

#include "absl/strings/match.h"
#include "host/formats/files.h"

namespace grapnel::host {

// In capitals or not.
inline bool HasExtension(const Path& path, std::string_view extension) {
  return absl::EqualsIgnoreCase(path.extension().string(), ToAbsl(extension));
}

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_EXTENSION_H_
