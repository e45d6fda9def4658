#include "host/formats/copying.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "host/formats/signals.h"

namespace grapnel::host {
namespace {

namespace fs = std::filesystem;

// Also of a link that leads nowhere.
Path Destination(const Path& path) {
  std::error_code no_link;
  const Path target = fs::read_symlink(path, no_link);
  return Resolved(no_link ? path : path.parent_path() / target);
}

class CopyPlanner {
 public:
  CopyPlanner(const Path& root, const FollowsLink& follows)
      : open_{Resolved(root)}, follows_(follows) {}

  absl::Status Add(const Path& from, const Path& to) {
    const Path place = Destination(from);
    const CopyStep::Kind kind = KindOf(from, place);
    plan_.push_back({kind, from, to});
    if (kind != CopyStep::kFolder) return absl::OkStatus();
    std::error_code error;
    if (const fs::directory_iterator readable(from, error); error)
      return SystemStatus(from, error.value());
    open_.push_back(place);
    for (const Path& entry : ListFolder(from)) RETURN_IF_ERROR(Add(entry, to / entry.filename()));
    open_.pop_back();
    return absl::OkStatus();
  }

  std::vector<CopyStep> plan() && { return std::move(plan_); }

 private:
  CopyStep::Kind KindOf(const Path& from, const Path& place) const {
    std::error_code ignored;
    const bool is_file = fs::is_regular_file(from, ignored);
    if (Holds(open_.front(), place)) {
      if (!is_file && fs::is_symlink(from, ignored)) return CopyStep::kInnerLink;
      return IsFolder(from) ? CopyStep::kFolder : CopyStep::kFile;
    }
    if (!follows_(place)) return CopyStep::kOuterLink;
    if (is_file) return CopyStep::kFile;
    const bool loops = std::ranges::any_of(open_, [&](const Path& at) { return Holds(place, at); });
    return IsFolder(from) && !loops ? CopyStep::kFolder : CopyStep::kOuterLink;
  }

  // The root, and the folders that are being listed.
  std::vector<Path> open_;
  const FollowsLink& follows_;
  std::vector<CopyStep> plan_;
};

absl::Status CopyLink(const CopyStep& step, const Path& to) {
  Path target = Destination(step.from);
  if (step.kind == CopyStep::kInnerLink) {
    Path root = step.from;
    for ([[maybe_unused]] const Path& level : step.to) root = root.parent_path();
    target = target.lexically_relative(Resolved(root) / step.to.parent_path());
  }
  return SystemStatus(to, symlink(target.c_str(), to.c_str()) == 0 ? 0 : errno);
}

// Returns 0 or an errno.
int CopyContent(const Path& from, const Path& to) {
  const int source = open(from.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (source < 0) return errno;
  const absl::Cleanup closer = [source] { close(source); };
  struct stat info = {};
  if (fstat(source, &info) != 0) return errno;
  if (!S_ISREG(info.st_mode)) return ENOTSUP;
  const bool is_new = !Exists(to);
  const int copy = open(to.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_TRUNC, 0600);
  if (copy < 0) return errno;
  if (is_new) fchmod(copy, (info.st_mode & 0777) | S_IWUSR);
  int failure = 0;
  for (off_t done = 0; done < info.st_size && failure == 0;) {
    const ssize_t step = sendfile(copy, source, &done, kBytesBetweenInterrupts);
    if (step == 0) failure = ENODATA;
    if (step < 0 && errno != EINTR) failure = errno;
    // An old file must not be left half written.
    if (is_new && IsInterrupted()) failure = EINTR;
  }
  return close(copy) != 0 && failure == 0 ? errno : failure;
}

}  // namespace

absl::StatusOr<std::vector<CopyStep>> PlanCopy(std::span<const Path> entries,
                                               const FollowsLink& follows) {
  if (entries.empty()) return std::vector<CopyStep>();
  CopyPlanner planner(entries.front().parent_path(), follows);
  for (const Path& entry : entries) RETURN_IF_ERROR(planner.Add(entry, entry.filename()));
  return std::move(planner).plan();
}

absl::Status Copy(std::span<const CopyStep> plan, const Path& folder) {
  for (const CopyStep& step : plan) {
    const Path to = folder / step.to;
    RETURN_IF_ERROR(step.kind == CopyStep::kFolder ? MakeFolderLike(step.from, to)
                    : step.kind == CopyStep::kFile ? CopyFile(step.from, to)
                                                   : CopyLink(step, to));
  }
  return absl::OkStatus();
}

absl::Status CopyFile(const Path& from, const Path& to) {
  return SystemStatus("cannot copy " + from.string(), CopyContent(from, to));
}

absl::Status MakeFolderLike(const Path& example, const Path& folder) {
  if (mkdir(folder.c_str(), 0777) != 0) return SystemStatus(folder, errno);
  struct stat info = {};
  if (stat(example.c_str(), &info) == 0) chmod(folder.c_str(), info.st_mode | S_IRWXU);
  return absl::OkStatus();
}

}  // namespace grapnel::host
