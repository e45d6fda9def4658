#include "host/formats/files.h"

#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "absl/hash/hash.h"
#include "host/formats/signals.h"

namespace grapnel::host {

namespace fs = std::filesystem;

int WriteAll(int file, std::span<const std::string_view> pieces) {
  std::vector<iovec> parts;
  for (const std::string_view piece : pieces) {
    for (size_t start = 0; start < piece.size(); start += kBytesBetweenInterrupts) {
      const std::string_view part = piece.substr(start, kBytesBetweenInterrupts);
      parts.push_back({const_cast<char*>(part.data()), part.size()});
    }
  }
  for (std::span<iovec> rest = parts; !rest.empty();) {
    int count = 0;
    for (size_t size = 0; count < std::min<int64_t>(std::ssize(rest), IOV_MAX); ++count) {
      if (size >= kBytesBetweenInterrupts) break;
      size += rest[count].iov_len;
    }
    ssize_t done = writev(file, rest.data(), count);
    if (done < 0 && errno != EINTR) return errno;
    if (IsInterrupted()) return EINTR;
    while (done > 0) {
      const size_t step = std::min<size_t>(done, rest[0].iov_len);
      rest[0] = {static_cast<char*>(rest[0].iov_base) + step, rest[0].iov_len - step};
      if (rest[0].iov_len == 0) rest = rest.subspan(1);
      done -= static_cast<ssize_t>(step);
    }
  }
  return 0;
}

int WriteAndClose(int file, std::span<const std::string_view> pieces) {
  const int failure = WriteAll(file, pieces);
  return close(file) != 0 && failure == 0 ? errno : failure;
}

Bytes Bytes::Of(std::string text) {
  const auto owner = std::make_shared<const std::string>(std::move(text));
  return {*owner, owner};
}

absl::Status SystemStatus(const Path& path, int number) {
  return number == 0 ? absl::OkStatus() : Error(path.string(), ": ", std::strerror(number));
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
  // They differ only in their last parts, and strings compare faster than paths.
  std::ranges::sort(entries, {}, &Path::native);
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
