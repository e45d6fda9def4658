// Reading, writing and listing files.
#ifndef GRAPNEL_HOST_FORMATS_FILES_H_
#define GRAPNEL_HOST_FORMATS_FILES_H_

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "host/values/status.h"

namespace grapnel::host {

using Path = std::filesystem::path;

// Bytes, and what keeps them in memory.
struct Bytes {
  static Bytes Of(std::string text);

  std::string_view view;
  std::shared_ptr<const void> owner;
};

// Long writes and copies stop this often to see whether the user has pressed Ctrl-C.
inline constexpr size_t kBytesBetweenInterrupts = 32 << 20;

// These return 0 or an errno.
int WriteAll(int file, std::span<const std::string_view> pieces);
int WriteAndClose(int file, std::span<const std::string_view> pieces);

// All errors below name the file.

// OK for an errno of 0.
absl::Status SystemStatus(const Path& path, int number);

absl::StatusOr<Bytes> MapFile(const Path& path, int64_t max_bytes);

// The links under `folder` that lead out of it.
std::vector<Path> LinksOutOf(const Path& folder);

// Sorted. Empty if it is no folder.
std::vector<Path> ListFolder(const Path& folder);

// Where `path` is, or would be: absolute, and without links or a final slash.
Path Resolved(const Path& path);
bool Holds(const Path& folder, const Path& path);
bool IsFolder(const Path& path);
bool Exists(const Path& path);
// Differs once another file or folder has taken the place of this one. 0 if there is none.
uint64_t IdentityOf(const Path& path);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_FILES_H_
