// Reading files in place, and replacing them whole or not at all.
#ifndef GRAPNEL_HOST_FORMATS_FILES_H_
#define GRAPNEL_HOST_FORMATS_FILES_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <span>

#include "host/values/status.h"

namespace grapnel::host {

using Path = std::filesystem::path;

// Bytes, and what keeps them in memory.
struct Bytes {
  static Bytes Of(std::string text);

  std::string_view view;
  std::shared_ptr<const void> owner;
};

// Returns 0 or an errno.
int WriteAndClose(int file, std::span<const std::string_view> pieces);

// All errors below name the file.

absl::StatusOr<Bytes> MapFile(const Path& path, int64_t max_bytes);

// Writes beside `path` and renames, so that `path` is never seen half written.
absl::Status ReplaceFile(const Path& path, std::span<const std::string_view> pieces);
absl::Status ReplaceFile(const Path& path, std::string_view content);

// Has `fill` build a folder beside `path`, then swaps the two in one step and deletes the old one.
absl::Status ReplaceFolder(const Path& path, const std::function<absl::Status(const Path&)>& fill);

// Copies a file or a tree, following links. The copy is writable even if the original is not.
absl::Status CopyTree(const Path& from, const Path& to);

// Sorted. Empty if it is no folder.
std::vector<Path> ListFolder(const Path& folder);

bool IsFolder(const Path& path);
bool Exists(const Path& path);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_FILES_H_
