// The many ways in which people name a checkpoint.

#include <fnmatch.h>
#include <google/protobuf/text_format.h>

#include <set>

#include "absl/strings/str_join.h"
#include "host/formats/checkpoint.h"
#include "host/formats/message.h"
#include "proto/checkpoint.pb.h"

namespace grapnel::host {
namespace {

// The prefix that a file of a checkpoint has, else nothing.
std::optional<Path> PrefixOfFile(const Path& file) {
  const std::string name = file;
  for (const std::string_view ending :
       {".index", ".meta", R"(.data-?????-of-?????)", R"(-?????-of-?????)"}) {
    if (fnmatch(Concat("*", ending).c_str(), name.c_str(), 0) == 0)
      return name.substr(0, name.size() - ending.size());
  }
  return std::nullopt;
}

// What the file `checkpoint` calls the latest. It is looked for in this folder, since the path in
// that file is often one of the machine that trained.
absl::StatusOr<Path> LatestIn(const Path& folder) {
  constexpr int64_t kMaxStateBytes = 16 << 20;
  const Path path = folder / "checkpoint";
  ASSIGN_OR_RETURN(const Bytes text, MapFile(path, kMaxStateBytes));
  tensorflow::CheckpointState state;
  if (!google::protobuf::TextFormat::ParseFromString(std::string(WithoutByteOrderMark(text.view)),
                                                     &state) ||
      state.model_checkpoint_path().empty()) {
    return Error(path.string(), ": it does not say which checkpoint is the latest");
  }
  const std::string& latest = state.model_checkpoint_path();
  const Path name = folder / latest.substr(latest.find_last_of("/\\") + 1);
  return PrefixOfFile(name).value_or(name);
}

absl::StatusOr<Path> CheckpointIn(const Path& folder) {
  if (Exists(folder / "checkpoint") && !IsFolder(folder / "checkpoint")) return LatestIn(folder);
  if (IsFolder(folder / "variables")) return folder / "variables" / "variables";
  std::set<std::string> prefixes;
  for (const Path& file : ListFolder(folder)) {
    if (const std::optional<Path> prefix = PrefixOfFile(file)) prefixes.insert(*prefix);
  }
  if (prefixes.size() == 1) return Path(*prefixes.begin());
  if (prefixes.empty()) return Error(folder.string(), ": the folder holds no checkpoint");
  return UsageError("--checkpoint: say which of ", absl::StrJoin(prefixes, ", "));
}

}  // namespace

absl::StatusOr<Path> FindCheckpoint(const Path& name) {
  if (Exists(IndexPath(name))) return name;
  if (IsFolder(name)) return CheckpointIn(name);
  if (name.filename() == "checkpoint" && Exists(name)) return LatestIn(name.parent_path());
  return PrefixOfFile(name).value_or(name);
}

}  // namespace grapnel::host
