#include "host/formats/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "absl/cleanup/cleanup.h"

namespace grapnel::host {
namespace {

namespace fs = std::filesystem;

absl::Status SystemError(const Path& path, int number = errno) {
  return Error(path.string(), ": ", std::strerror(number));
}

// Where `path` really is, so that a link is written through and not replaced.
Path Resolved(const Path& path) {
  std::error_code ignored;
  const Path resolved = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

// A hidden name in the same folder. No two live processes share it.
Path Beside(const Path& target) {
  return target.parent_path() /
         Concat(".grapnel-", getpid(), "-", std::hash<std::string>()(target), ".tmp");
}

}  // namespace

int WriteAndClose(int file, std::span<const std::string_view> pieces) {
  std::vector<iovec> parts;
  for (const std::string_view piece : pieces) {
    if (!piece.empty()) parts.push_back({const_cast<char*>(piece.data()), piece.size()});
  }
  int failure = 0;
  for (std::span<iovec> rest = parts; !rest.empty() && failure == 0;) {
    ssize_t done =
        writev(file, rest.data(), static_cast<int>(std::min<size_t>(rest.size(), IOV_MAX)));
    if (done < 0 && errno != EINTR) failure = errno;
    while (done > 0) {
      const size_t step = std::min<size_t>(done, rest[0].iov_len);
      rest[0] = {static_cast<char*>(rest[0].iov_base) + step, rest[0].iov_len - step};
      if (rest[0].iov_len == 0) rest = rest.subspan(1);
      done -= static_cast<ssize_t>(step);
    }
  }
  return close(file) != 0 && failure == 0 ? errno : failure;
}

Bytes Bytes::Of(std::string text) {
  const auto owner = std::make_shared<const std::string>(std::move(text));
  return {*owner, owner};
}

absl::StatusOr<Bytes> MapFile(const Path& path, int64_t max_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return SystemError(path);
  const absl::Cleanup closer = [file] { close(file); };
  struct stat info = {};
  if (fstat(file, &info) != 0) return SystemError(path);
  if (!S_ISREG(info.st_mode)) return Error(path.string(), ": not a regular file");
  if (info.st_size > max_bytes) {
    return Error(path.string(), ": ", info.st_size, " bytes is past the limit of ", max_bytes);
  }
  const auto size = static_cast<size_t>(info.st_size);
  if (size == 0) return Bytes{""};
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (data == MAP_FAILED) return SystemError(path);
  return Bytes{{static_cast<const char*>(data), size},
               std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); })};
}

absl::Status ReplaceFile(const Path& path, std::span<const std::string_view> pieces) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  // A device or a pipe is written to, never replaced.
  const bool in_place = exists && !S_ISREG(old.st_mode);
  const Path target = in_place ? path : Resolved(path);
  const Path draft = in_place ? path : Beside(target);
  if (!in_place) unlink(draft.c_str());
  const int file =
      open(draft.c_str(), O_WRONLY | O_CLOEXEC | (in_place ? 0 : O_CREAT | O_EXCL), 0666);
  if (file < 0) return SystemError(path);
  if (exists && !in_place) fchmod(file, old.st_mode & 0777);
  // Only a hint, which spares the file system from finding room page by page.
  off_t size = 0;
  for (const std::string_view piece : pieces) size += std::ssize(piece);
  if (!in_place) fallocate(file, FALLOC_FL_KEEP_SIZE, 0, size);
  int failure = WriteAndClose(file, pieces);
  if (!in_place && failure == 0 && rename(draft.c_str(), target.c_str()) != 0) failure = errno;
  if (!in_place && failure != 0) unlink(draft.c_str());
  return failure == 0 ? absl::OkStatus() : SystemError(path, failure);
}

absl::Status ReplaceFile(const Path& path, std::string_view content) {
  return ReplaceFile(path, std::span(&content, 1));
}

absl::Status ReplaceFolder(const Path& path, const std::function<absl::Status(const Path&)>& fill) {
  const Path target = Resolved(path);
  const Path draft = Beside(target);
  std::error_code ignored;
  fs::remove_all(draft, ignored);
  if (mkdir(draft.c_str(), 0777) != 0) return SystemError(path);
  // After the swap, this name is the old folder's.
  const absl::Cleanup remover = [&] { fs::remove_all(draft, ignored); };
  RETURN_IF_ERROR(At(path.string(), fill(draft)));
  if (rename(draft.c_str(), target.c_str()) == 0 ||
      renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) == 0) {
    return absl::OkStatus();
  }
  return SystemError(path);
}

absl::Status CopyTree(const Path& from, const Path& to) {
  std::error_code error;
  if (IsFolder(from)) {
    if (const fs::directory_iterator readable(from, error); error)
      return SystemError(from, error.value());
    const std::vector<Path> entries = ListFolder(from);
    if (mkdir(to.c_str(), 0777) != 0) return SystemError(to);
    for (const Path& entry : entries) RETURN_IF_ERROR(CopyTree(entry, to / entry.filename()));
    return absl::OkStatus();
  }
  fs::copy_file(from, to, error);
  if (!error) fs::permissions(to, fs::perms::owner_write, fs::perm_options::add, error);
  return error ? Error("cannot copy ", from.string(), ": ", error.message()) : absl::OkStatus();
}

std::vector<Path> ListFolder(const Path& folder) {
  std::vector<Path> entries;
  std::error_code error;
  for (fs::directory_iterator at(folder, error); !error && at != fs::directory_iterator();
       at.increment(error)) {
    entries.push_back(at->path());
  }
  std::ranges::sort(entries);
  return entries;
}

bool IsFolder(const Path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool Exists(const Path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

}  // namespace grapnel::host
