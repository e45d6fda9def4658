#include "host/formats/replacing.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "host/formats/copying.h"
#include "host/formats/mapping.h"
#include "host/formats/signals.h"
#include "host/formats/streams.h"

namespace grapnel::host {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDraftPrefix = ".grapnel-draft-";
// Holds what a target held, while that is replaced in several steps. No later run removes it.
constexpr std::string_view kBackupPattern = "grapnel-backup-XXXXXX";

// A private folder in `home`, in which a target's next state is built.
//
// It is locked for as long as its process lives, and filled only once it is locked. So one that has
// something in it and can be locked was left by a run that was killed, and the next run removes it.
class Draft {
 public:
  Draft(const Path& target, const Path& home) {
    for (Path parent = home; !Exists(parent) && parent.has_relative_path();
         parent = parent.parent_path()) {
      new_parents_.push_back(parent);
    }
    std::error_code error;
    fs::create_directories(home, error);
    const std::string prefix =
        Concat(kDraftPrefix, std::hash<std::string>()(target.filename()), "-");
    std::string folder = home / (prefix + "XXXXXX");
    if (error || mkdtemp(folder.data()) == nullptr) {
      failure_ = error ? error.value() : errno;
      return;
    }
    folder_ = folder;
    lock_ = Lock(folder_);
    for (const Path& other : ListFolder(home)) {
      if (other != folder_ && other.filename().string().starts_with(prefix)) TakeIfAbandoned(other);
    }
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    std::error_code ignored;
    if (failure_ == 0) fs::remove_all(folder_, ignored);
    if (lock_ >= 0) close(lock_);
    // They are empty only if nothing was put in place.
    for (const Path& parent : new_parents_) rmdir(parent.c_str());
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
  CleanUpFirst clean_up_{folder_};
  // From the innermost.
  std::vector<Path> new_parents_;
  int lock_ = -1;
  int failure_ = 0;
};

// Returns 0 or an errno.
int Rename(const Path& from, const Path& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
}

// Whether the draft is still wanted, and was made from files that held still. A write from a
// mapping that was cut short fails too, for a reason that says less.
absl::Status CheckDraft(const Path& path, const absl::Status& written) {
  RETURN_IF_ERROR(CheckMappedFiles());
  RETURN_IF_ERROR(written);
  return SystemStatus(path, IsInterrupted() ? EINTR : 0);
}

absl::StatusOr<Path> MakeBackupFolder(const Path& home) {
  std::string folder = home / kBackupPattern;
  if (mkdtemp(folder.data()) == nullptr) return SystemStatus(home, errno);
  return Path(folder);
}

// Removes the backup, unless it has become the only copy.
absl::Status EndBackup(const Path& backup, const absl::Status& outcome, bool is_whole) {
  if (!is_whole) return Error(outcome.message(), "; what it held is in ", backup.string());
  std::error_code ignored;
  fs::remove_all(backup, ignored);
  return outcome;
}

// For a file that is a mount point, which nothing can be renamed over.
absl::Status Overwrite(const Path& draft, const Path& target) {
  ASSIGN_OR_RETURN(const Path backup, MakeBackupFolder(target.parent_path()));
  const Path old = backup / target.filename();
  if (const absl::Status saved = CopyFile(target, old); !saved.ok())
    return EndBackup(backup, saved, true);
  const absl::Status written = CopyFile(draft, target);
  return EndBackup(backup, written, written.ok() || CopyFile(old, target).ok());
}

// The kernel compares the mounts of a rename before it looks for the file. Unlike the numbers of
// devices, that also tells a bind mount.
bool IsMountPoint(const Path& folder) {
  const std::string absent = Concat(kDraftPrefix, "absent");
  return Rename(folder / absent, folder.parent_path() / absent) == EXDEV;
}

std::vector<Path> MountsUnder(const Path& folder) {
  std::vector<Path> mounts;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, fs::directory_options::skip_permission_denied,
                                           error);
       !error && at != fs::end(at); at.increment(error)) {
    if (at->is_symlink(error) || !IsFolder(*at) || !IsMountPoint(*at)) continue;
    mounts.push_back(*at);
    at.disable_recursion_pending();
  }
  return mounts;
}

// The files of a folder say that it holds a model, so they leave first and arrive last.
absl::Status SwapEntries(const Path& draft, const Path& target, std::span<const Path> staying) {
  const int lock = open(target.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const absl::Cleanup closer = [lock] { close(lock); };
  flock(lock, LOCK_EX);
  const auto moving = [&](const Path& folder) {
    std::vector<Path> entries = ListFolder(folder);
    std::erase_if(entries, [&](const Path& entry) {
      return IsDraft(entry) || std::ranges::count(staying, entry.filename(), &Path::filename) > 0;
    });
    std::stable_partition(entries.begin(), entries.end(), IsFolder);
    return entries;
  };
  std::vector<Path> leaving = moving(target);
  std::ranges::reverse(leaving);
  ASSIGN_OR_RETURN(const Path backup, MakeBackupFolder(target));
  std::vector<std::pair<Path, Path>> moves;
  moves.reserve(leaving.size());
  for (const Path& entry : leaving) moves.emplace_back(entry, backup / entry.filename());
  for (const Path& entry : moving(draft)) moves.emplace_back(entry, target / entry.filename());
  for (size_t done = 0; done < moves.size(); ++done) {
    const int failure = Rename(moves[done].first, moves[done].second);
    if (failure == 0) continue;
    while (done > 0 && Rename(moves[done - 1].second, moves[done - 1].first) == 0) --done;
    return EndBackup(backup, SystemStatus(target, failure), done == 0);
  }
  return EndBackup(backup, absl::OkStatus(), true);
}

// After an exchange the old folder is the draft, and goes with it.
absl::StatusOr<bool> SwapWhole(const Path& draft, const Path& target,
                               std::span<const Path> staying) {
  ASSIGN_OR_RETURN(const auto plan, PlanCopy(staying, [](const Path&) { return false; }));
  RETURN_IF_ERROR(Copy(plan, draft));
  const int failure = Rename(draft, target);
  if (failure != 0 && !IsFolder(target)) return SystemStatus(target, failure);
  return failure == 0 ||
         renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, target.c_str(), RENAME_EXCHANGE) == 0;
}

}  // namespace

absl::Status ReplaceFile(const Path& path, std::span<const std::string_view> pieces) {
  if (IsSink(path)) return CheckDraft(path, WriteToSink(path, pieces));
  return ReplaceFile(path, pieces, [](const Path&, const Commit& commit) { return commit(); });
}

absl::Status ReplaceFile(const Path& path, std::span<const std::string_view> pieces,
                         const std::function<absl::Status(const Path&, const Commit&)>& finish) {
  const Path target = Resolved(path);
  const Draft draft(target, target.parent_path());
  RETURN_IF_ERROR(SystemStatus(path, draft.failure()));
  const int file = open(draft.path().c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
  if (file < 0) return SystemStatus(path, errno);
  if (struct stat old = {}; stat(path.c_str(), &old) == 0) fchmod(file, old.st_mode & 0777);
  // Only a hint, which spares the file system from finding room page by page.
  off_t size = 0;
  for (const std::string_view piece : pieces) size += std::ssize(piece);
  fallocate(file, FALLOC_FL_KEEP_SIZE, 0, size);
  RETURN_IF_ERROR(CheckDraft(path, SystemStatus(path, WriteAndClose(file, pieces))));
  return finish(draft.path().parent_path(), [&] {
    const int failure = Rename(draft.path(), target);
    if (failure == EBUSY) return At(path.string(), Overwrite(draft.path(), target));
    return SystemStatus(path, failure);
  });
}

absl::Status ReplaceFile(const Path& path, std::string_view content) {
  return ReplaceFile(path, std::span(&content, 1));
}

absl::Status ReplaceFolder(const Path& path, const std::function<absl::Status(const Path&)>& fill,
                           std::span<const Path> staying) {
  const Path target = Resolved(path);
  const std::vector<Path> mounts = MountsUnder(target);
  for (const Path& mount : mounts) {
    if (std::ranges::any_of(staying, [&](const Path& entry) { return Holds(entry, mount); }))
      continue;
    return Error(mount.string(), ": is a mount point, which replacing ", path.string(),
                 " would empty; choose another OUT");
  }
  const bool is_fixed = IsFolder(target) && (!mounts.empty() || IsMountPoint(target) ||
                                             access(target.parent_path().c_str(), W_OK) != 0);
  const Draft draft(target, is_fixed ? target : target.parent_path());
  RETURN_IF_ERROR(SystemStatus(path, draft.failure()));
  const Path folder = draft.path();
  RETURN_IF_ERROR(At(path.string(), MakeFolderLike(target, folder)));
  if (const absl::Status filled = CheckDraft(path, fill(folder)); !filled.ok()) {
    // The user knows nothing of the draft.
    return Error(absl::StrReplaceAll(filled.message(), {{folder.string(), path.string()}}));
  }
  ASSIGN_OR_RETURN(const bool is_placed, is_fixed ? false : SwapWhole(folder, target, staying));
  return is_placed ? absl::OkStatus() : SwapEntries(folder, target, staying);
}

bool IsDraft(const Path& path) { return path.filename().string().starts_with(kDraftPrefix); }

}  // namespace grapnel::host
