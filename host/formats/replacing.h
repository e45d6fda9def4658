// Replacing a file or a folder whole, or not at all. All errors name it.
#ifndef GRAPNEL_HOST_FORMATS_REPLACING_H_
#define GRAPNEL_HOST_FORMATS_REPLACING_H_

#include <functional>

#include "host/formats/files.h"

namespace grapnel::host {

// Both make the folders that lead to `path`, and fail if a file that is mapped has changed.

// Writes beside `path` and renames, so that `path` is never seen half written. Standard output, a
// pipe or a device is written to.
absl::Status ReplaceFile(const Path& path, std::span<const std::string_view> pieces);
absl::Status ReplaceFile(const Path& path, std::string_view content);

// Puts a file that is written in its place.
using Commit = std::function<absl::Status()>;
// For a file that others must change with. `finish` is called once it is written, with a private
// folder beside it that is removed afterwards, and must end by committing.
absl::Status ReplaceFile(const Path& path, std::span<const std::string_view> pieces,
                         const std::function<absl::Status(const Path&, const Commit&)>& finish);

// Has `fill` build a new folder, which takes the place of `path` but for the `staying` entries of
// that. It is one step where the file system can exchange two folders, else one for each entry.
absl::Status ReplaceFolder(const Path& path, const std::function<absl::Status(const Path&)>& fill,
                           std::span<const Path> staying = {});

// Whether it is one of the folders in which the above work.
bool IsDraft(const Path& path);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_REPLACING_H_
