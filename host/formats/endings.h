// What the ending of a file's name asks for.
#ifndef GRAPNEL_HOST_FORMATS_ENDINGS_H_
#define GRAPNEL_HOST_FORMATS_ENDINGS_H_

#include "absl/strings/match.h"
#include "host/formats/files.h"

namespace grapnel::host {

// In capitals or not.
inline bool HasEnding(const Path& path, std::string_view ending) {
  return absl::EqualsIgnoreCase(path.extension().string(), ToAbsl(ending));
}

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_ENDINGS_H_
