#include "host/formats/replacing.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/str_replace.h"

namespace grapnel::host {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDraftPrefix = ".grapnel-draft-";

// A private folder beside a target, in which the target's next state is built.
//
// It is locked for as long as its process lives, and filled only once it is locked. So one that has
// something in it and can be locked was left by a run that was killed, and the next run removes it.
class Draft {
 public:
  explicit Draft(const Path& target) {
    const std::string prefix =
        Concat(kDraftPrefix, std::hash<std::string>()(target.filename()), "-");
    std::string folder = target.parent_path() / (prefix + "XXXXXX");
    if (mkdtemp(folder.data()) == nullptr) {
      failure_ = errno;
      return;
    }
    folder_ = folder;
    lock_ = Lock(folder_);
    for (const Path& other : ListFolder(target.parent_path())) {
      if (other != folder_ && other.filename().string().starts_with(prefix)) TakeIfAbandoned(other);
    }
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    std::error_code ignored;
    if (failure_ == 0) fs::remove_all(folder_, ignored);
    if (lock_ >= 0) close(lock_);
  }

  // 0 or an errno.
  int failure() const { return failure_; }
  Path path() const { return folder_ / "draft"; }

 private:
  static int Lock(const Path& folder) {
    const int file = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0 || flock(file, LOCK_EX | LOCK_NB) == 0) return file;
    close(file);
    return -1;
  }

  // Moved in one step, to be removed with this one. Where locks do not reach from one machine to
  // another, a live owner then fails, and does not put half a model in place.
  void TakeIfAbandoned(const Path& other) const {
    const int lock = ListFolder(other).empty() ? -1 : Lock(other);
    if (lock < 0) return;
    std::error_code ignored;
    fs::rename(other, folder_ / other.filename(), ignored);
    close(lock);
  }

  Path folder_;
  int lock_ = -1;
  int failure_ = 0;
};

}  // namespace

absl::Status ReplaceFile(const Path& path, std::span<const std::string_view> pieces) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  // A device or a pipe is written to, never replaced.
  if (exists && !S_ISREG(old.st_mode)) {
    const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    return SystemStatus(path, file < 0 ? errno : WriteAndClose(file, pieces));
  }
  const Path target = Resolved(path);
  const Draft draft(target);
  RETURN_IF_ERROR(SystemStatus(path, draft.failure()));
  const int file = open(draft.path().c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
  if (file < 0) return SystemStatus(path, errno);
  if (exists) fchmod(file, old.st_mode & 0777);
  // Only a hint, which spares the file system from finding room page by page.
  off_t size = 0;
  for (const std::string_view piece : pieces) size += std::ssize(piece);
  fallocate(file, FALLOC_FL_KEEP_SIZE, 0, size);
  RETURN_IF_ERROR(SystemStatus(path, WriteAndClose(file, pieces)));
  return SystemStatus(path, rename(draft.path().c_str(), target.c_str()) == 0 ? 0 : errno);
}

absl::Status ReplaceFile(const Path& path, std::string_view content) {
  return ReplaceFile(path, std::span(&content, 1));
}

absl::Status ReplaceFolder(const Path& path, const std::function<absl::Status(const Path&)>& fill) {
  const Path target = Resolved(path);
  const Draft draft(target);
  RETURN_IF_ERROR(SystemStatus(path, draft.failure()));
  const Path folder = draft.path();
  RETURN_IF_ERROR(At(path.string(), MakeFolderLike(target, folder)));
  if (const absl::Status filled = fill(folder); !filled.ok()) {
    // The user knows nothing of the draft.
    return Error(absl::StrReplaceAll(filled.message(), {{folder.string(), path.string()}}));
  }
  // After an exchange the old folder is the draft, and goes with it.
  const bool is_placed =
      rename(folder.c_str(), target.c_str()) == 0 ||
      renameat2(AT_FDCWD, folder.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) == 0;
  return SystemStatus(path, is_placed ? 0 : errno);
}

bool IsDraft(const Path& path) { return path.filename().string().starts_with(kDraftPrefix); }

}  // namespace grapnel::host
