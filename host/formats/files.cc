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
#include "absl/hash/hash.h"

namespace grapnel::host {

namespace fs = std::filesystem;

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

absl::Status SystemStatus(const Path& path, int number) {
  return number == 0 ? absl::OkStatus() : Error(path.string(), ": ", std::strerror(number));
}

absl::StatusOr<Bytes> MapFile(const Path& path, int64_t max_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return SystemStatus(path, errno);
  const absl::Cleanup closer = [file] { close(file); };
  struct stat info = {};
  if (fstat(file, &info) != 0) return SystemStatus(path, errno);
  if (!S_ISREG(info.st_mode)) return Error(path.string(), ": not a regular file");
  if (info.st_size > max_bytes) {
    return Error(path.string(), ": ", info.st_size, " bytes is past the limit of ", max_bytes);
  }
  const auto size = static_cast<size_t>(info.st_size);
  if (size == 0) return Bytes{""};
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (data == MAP_FAILED) return SystemStatus(path, errno);
  return Bytes{{static_cast<const char*>(data), size},
               std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); })};
}

absl::Status MakeFolderLike(const Path& example, const Path& folder) {
  if (mkdir(folder.c_str(), 0777) != 0) return SystemStatus(folder, errno);
  struct stat info = {};
  if (stat(example.c_str(), &info) == 0) chmod(folder.c_str(), info.st_mode | S_IRWXU);
  return absl::OkStatus();
}

absl::Status CopyTree(const Path& from, const Path& to, const Path& within) {
  std::error_code error;
  if (fs::is_symlink(from, error) && !(fs::is_regular_file(from, error) && Holds(within, from))) {
    const Path target = Resolved(from.parent_path() / fs::read_symlink(from, error));
    const bool is_inner = Holds(within, target);
    fs::create_symlink(is_inner ? target.lexically_relative(Resolved(from.parent_path())) : target,
                       to, error);
  } else if (IsFolder(from)) {
    if (const fs::directory_iterator readable(from, error); error)
      return SystemStatus(from, error.value());
    RETURN_IF_ERROR(MakeFolderLike(from, to));
    for (const Path& entry : ListFolder(from))
      RETURN_IF_ERROR(CopyTree(entry, to / entry.filename(), within));
  } else if (fs::copy_file(from, to, error)) {
    fs::permissions(to, fs::perms::owner_write, fs::perm_options::add, error);
  }
  return error ? Error("cannot copy ", from.string(), ": ", error.message()) : absl::OkStatus();
}

std::vector<Path> LinksOutOf(const Path& folder) {
  std::vector<Path> links;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error); !error && at != fs::end(at);
       at.increment(error)) {
    if (at->is_symlink(error) && !Holds(folder, at->path())) links.push_back(at->path());
  }
  std::ranges::sort(links);
  return links;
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

Path Resolved(const Path& path) {
  std::error_code error;
  const Path whole = fs::absolute(path, error);
  Path resolved = fs::weakly_canonical(whole, error);
  if (error) resolved = whole.lexically_normal();
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

bool Holds(const Path& folder, const Path& path) {
  const Path outer = Resolved(folder);
  const Path inner = Resolved(path);
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

bool IsFolder(const Path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool Exists(const Path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

uint64_t IdentityOf(const Path& path) {
  struct stat info = {};
  if (stat(path.c_str(), &info) != 0) return 0;
  return absl::HashOf(info.st_dev, info.st_ino, info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
}

}  // namespace grapnel::host
