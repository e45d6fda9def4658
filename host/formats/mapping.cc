#include "host/formats/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "absl/cleanup/cleanup.h"

namespace grapnel::host {
namespace {

struct Mapping {
  Path path;
  struct stat info;
};

struct Mappings {
  std::mutex mutex;
  std::map<const char*, Mapping> by_start;
};

// Never destroyed, since static objects may hold mappings.
Mappings& AllMappings() {
  static auto* const mappings = new Mappings();
  return *mappings;
}

}  // namespace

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
  const auto unmap = [size](void* start) {
    const std::scoped_lock lock(AllMappings().mutex);
    AllMappings().by_start.erase(static_cast<const char*>(start));
    munmap(start, size);
  };
  Bytes bytes = {{static_cast<const char*>(data), size}, std::shared_ptr<void>(data, unmap)};
  const std::scoped_lock lock(AllMappings().mutex);
  AllMappings().by_start[bytes.view.data()] = {path, info};
  return bytes;
}

const Path* FileMappedAt(const void* address) {
  const auto* byte = static_cast<const char*>(address);
  const std::scoped_lock lock(AllMappings().mutex);
  auto after = AllMappings().by_start.upper_bound(byte);
  if (after == AllMappings().by_start.begin()) return nullptr;
  const auto& [start, mapping] = *--after;
  return std::less()(byte, start + mapping.info.st_size) ? &mapping.path : nullptr;
}

absl::Status ChangedWhileMapped(const Path& file) {
  return Error(file.string(), " was cut short or changed during this run, so nothing is written");
}

absl::Status CheckMappedFiles() {
  const std::scoped_lock lock(AllMappings().mutex);
  for (const auto& entry : AllMappings().by_start) {
    const auto& [path, then] = entry.second;
    struct stat now = {};
    if (stat(path.c_str(), &now) != 0 || now.st_dev != then.st_dev || now.st_ino != then.st_ino)
      continue;
    if (now.st_size != then.st_size || now.st_mtim.tv_sec != then.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != then.st_mtim.tv_nsec) {
      return ChangedWhileMapped(path);
    }
  }
  return absl::OkStatus();
}

void ReleasePages(std::string_view mapped) {
  // Less is not worth the faults that bring it back.
  constexpr size_t kLeast = 1 << 20;
  if (mapped.size() < kLeast || FileMappedAt(mapped.data()) == nullptr) return;
  const size_t lead = reinterpret_cast<uintptr_t>(mapped.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char*>(mapped.data()) - lead, mapped.size() + lead, MADV_DONTNEED);
}

}  // namespace grapnel::host
