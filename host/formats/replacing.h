// Replacing a file or a folder whole, or not at all. All errors name it.
#ifndef GRAPNEL_HOST_FORMATS_REPLACING_H_
#define GRAPNEL_HOST_FORMATS_REPLACING_H_

#include <functional>

#include "host/formats/files.h"

namespace grapnel::host {

// Writes beside `path` and renames, so that `path` is never seen half written.
absl::Status ReplaceFile(const Path& path, std::span<const std::string_view> pieces);
absl::Status ReplaceFile(const Path& path, std::string_view content);

// Has `fill` build a folder beside `path`, then swaps the two in one step and deletes the old one.
absl::Status ReplaceFolder(const Path& path, const std::function<absl::Status(const Path&)>& fill);

// Whether it is one of the folders in which the above work.
bool IsDraft(const Path& path);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_REPLACING_H_
