// The files that people take for a model that grapnel reads or writes.
#ifndef GRAPNEL_HOST_FORMATS_FOREIGN_FORMATS_H_
#define GRAPNEL_HOST_FORMATS_FOREIGN_FORMATS_H_

#include "host/formats/files.h"

namespace grapnel::host {

// For one of those, an error that says what it is and which step gives a usable file.
absl::Status CheckNotForeign(const Path& path, std::string_view content);
// The same for a Git LFS pointer alone, which can stand in the place of any file.
absl::Status CheckNotPointer(const Path& path, std::string_view content);

// Empty unless the name of `out` promises one of those formats.
std::vector<std::string> ForeignNameWarnings(const Path& out);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_FOREIGN_FORMATS_H_
