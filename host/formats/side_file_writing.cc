#include "host/formats/side_file_writing.h"

#include <fcntl.h>

#include "host/formats/replacing.h"
#include "host/formats/signals.h"
#include "host/formats/streams.h"

namespace grapnel::host {
namespace {

// A name that came from a child process has been checked only there. Errors name `shown`.
absl::Status WriteSideFiles(const SideFiles& files, const Path& folder, const Path& shown) {
  std::error_code error;
  std::filesystem::create_directory(folder, error);
  RETURN_IF_ERROR(SystemStatus(shown, error.value()));
  for (const auto& [name, content] : files) {
    RETURN_IF_ERROR(CheckSideFileName(name));
    // An asset of that name may be a link, which must not be written through.
    std::filesystem::remove(folder / name, error);
    const int file = open((folder / name).c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
    RETURN_IF_ERROR(
        SystemStatus(shown / name, file < 0 ? errno : WriteAndClose(file, {&content, 1})));
  }
  return SystemStatus(shown, IsInterrupted() ? EINTR : 0);
}

// Makes the moves and then commits. If any of that fails, it takes back those that it made.
absl::Status MoveThenCommit(std::span<const std::pair<Path, Path>> moves, const Path& shown,
                            const Commit& commit) {
  std::error_code error;
  size_t done = 0;
  for (; done < moves.size() && !error; done += !error)
    std::filesystem::rename(moves[done].first, moves[done].second, error);
  absl::Status status = error ? SystemStatus(shown, error.value()) : commit();
  for (; !status.ok() && done > 0; --done)
    std::filesystem::rename(moves[done - 1].second, moves[done - 1].first, error);
  return status;
}

}  // namespace

absl::StatusOr<SideFiles> SideFilesOfAll(const std::vector<LoadedModel>& models) {
  SideFiles all;
  for (const LoadedModel& loaded : models) {
    for (const auto& [name, content] : SideFilesOf(*loaded.model)) {
      if (all.emplace(name, content).first->second == content) continue;
      return Error("two MetaGraphs have different side files named ", Quoted(name),
                   "; --tags keeps one of them");
    }
  }
  return all;
}

absl::Status AddAssets(const SideFiles& files, const Path& draft) {
  if (files.empty()) return absl::OkStatus();
  const Path assets = draft / "assets";
  if (std::error_code ignored; std::filesystem::is_symlink(assets, ignored))
    return Error(assets.string(),
                 ": would be a link, so no side file can go in; add --follow-links");
  return WriteSideFiles(files, assets, assets);
}

absl::Status ReplaceWithSideFiles(const Path& out, std::span<const std::string_view> pieces,
                                  const SideFiles& files) {
  if (files.empty()) return ReplaceFile(out, pieces);
  if (IsSink(out)) {
    return Error(out.string(), ": is a stream, so there is no place for the side file ",
                 Quoted(files.begin()->first));
  }
  const Path folder = Resolved(out).concat(".assets");
  if (Exists(folder) && !IsFolder(folder))
    return Error(folder.string(), ": is a file, and side files go in a folder of that name");
  return ReplaceFile(out, pieces, [&](const Path& scratch, const Commit& commit) {
    const Path fresh = scratch / "side-files";
    RETURN_IF_ERROR(WriteSideFiles(files, fresh, folder));
    if (!Exists(folder)) return MoveThenCommit({{{fresh, folder}}}, folder, commit);
    std::vector<std::pair<Path, Path>> moves;
    for (const auto& entry : files) {
      const Path place = folder / entry.first;
      if (IsFolder(place)) return Error(place.string(), ": is a folder, so it is not replaced");
      if (Exists(place)) moves.emplace_back(place, scratch / Concat("old-", entry.first));
      moves.emplace_back(fresh / entry.first, place);
    }
    return MoveThenCommit(moves, folder, commit);
  });
}

}  // namespace grapnel::host
