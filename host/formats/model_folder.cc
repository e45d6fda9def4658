#include "host/formats/model_folder.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "host/formats/copying.h"
#include "host/formats/replacing.h"
#include "host/values/wire.h"

namespace grapnel::host {
namespace {

// What a SavedModel's folder holds of the model itself, as against what its owner keeps beside it.
bool IsPartOfModel(const Path& entry) {
  static constexpr std::string_view kParts[] = {
      "variables", "assets", "assets.extra", "fingerprint.pb", "keras_metadata.pb", "debug"};
  return IsModelFile(entry) || std::ranges::count(kParts, entry.filename().string()) > 0;
}

std::optional<Path> ModelFileIn(const Path& folder) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    std::error_code ignored;
    if (Exists(folder / name) || std::filesystem::is_symlink(folder / name, ignored))
      return folder / name;
  }
  return std::nullopt;
}

// As TensorFlow Serving has it, a number that is larger is newer, whatever its length.
std::optional<Path> HighestVersionIn(const Path& folder) {
  std::optional<std::pair<uint64_t, Path>> highest;
  for (const Path& entry : ListFolder(folder)) {
    const std::string name = entry.filename();
    uint64_t number = 0;
    if (!std::ranges::all_of(name, absl::ascii_isdigit) || !absl::SimpleAtoi(name, &number))
      continue;
    if (IsFolder(entry) && (!highest || number > highest->first)) highest = {number, entry};
  }
  return highest ? std::optional(highest->second) : std::nullopt;
}

// A link can lead to any file of the user's, and OUT may be passed on. So such a file is taken in
// only if it proves to be the part of a model that its name says.
const std::set<Path>& ProvenParts(const Source& source) {
  if (source.proven_parts) return *source.proven_parts;
  std::set<Path>& parts = source.proven_parts.emplace();
  for (const char* name : {"fingerprint.pb", "keras_metadata.pb", "tfhub_module.pb"}) {
    const absl::StatusOr<Bytes> content = MapFile(source.folder / name, kMaxMessageBytes);
    if (content.ok() && HasWholeFields(content->view)) parts.insert(Resolved(source.folder / name));
  }
  const Path variables = source.folder / "variables";
  const auto is_inside = [&](const Path& file) { return Holds(source.folder, file); };
  if (std::ranges::all_of(ListFolder(variables), is_inside)) return parts;
  for (const Path& file : CheckpointFiles(variables / "variables").SoundFiles())
    parts.insert({Resolved(file), Resolved(variables)});
  return parts;
}

bool IsOutdated(const Path& entry, const std::vector<Path>& stale) {
  return IsModelFile(entry) || IsDraft(entry) || std::ranges::count(stale, entry.filename()) > 0;
}

std::vector<Path> StayingEntries(const Source& source, const std::vector<Path>& stale,
                                 const Path& folder) {
  std::vector<Path> entries = ListFolder(folder);
  // A lone message brings no variables or assets, so it takes on those that are there.
  std::erase_if(entries, [&](const Path& entry) {
    return IsOutdated(entry, stale) || (IsPartOfModel(entry) && !source.folder.empty());
  });
  return entries;
}

absl::StatusOr<std::vector<CopyStep>> PlanCarrying(const Source& source,
                                                   const std::vector<Path>& stale,
                                                   const Path& folder) {
  if (source.folder.empty()) return std::vector<CopyStep>();
  const std::vector<Path> staying = StayingEntries(source, stale, folder);
  std::vector<Path> carried = ListFolder(source.folder);
  std::erase_if(carried, [&](const Path& entry) {
    const bool holds_out = Holds(source.folder, entry) && Holds(entry, folder);
    return IsOutdated(entry, stale) || holds_out ||
           std::ranges::count(staying, entry.filename(), &Path::filename) > 0;
  });
  return PlanCopy(carried, [&](const Path& place) {
    return source.follows_links || ProvenParts(source).contains(place);
  });
}

// Replacing `folder` would delete what such a link leads to, which may be the only copy.
absl::Status CheckNoLinkInto(std::span<const CopyStep> plan, const Path& folder) {
  std::vector<Path> links;
  for (const CopyStep& step : plan) {
    if (step.kind == CopyStep::kOuterLink) links.push_back(step.from);
  }
  for (std::set<Path> seen; !links.empty();) {
    const Path link = std::move(links.back());
    links.pop_back();
    if (Holds(folder, link)) {
      return Error(link.string(), ": is a link to ", Resolved(link).string(), ", which replacing ",
                   folder.string(), " would delete; choose another OUT, or add --follow-links");
    }
    if (IsFolder(link) && seen.insert(Resolved(link)).second)
      std::ranges::copy(LinksOutOf(link), std::back_inserter(links));
  }
  return absl::OkStatus();
}

}  // namespace

bool IsModelFile(const Path& path) {
  return path.filename() == "saved_model.pb" || path.filename() == "saved_model.pbtxt";
}

absl::StatusOr<Path> FindModelFile(const Path& folder) {
  if (const std::optional<Path> file = ModelFileIn(folder)) return *file;
  const Path place = HighestVersionIn(folder).value_or(folder);
  if (const std::optional<Path> file = ModelFileIn(place)) return *file;
  const char* hint =
      Exists(place / "model.weights.h5") ? "; it is a Keras model, so export a SavedModel from it"
      : Exists(place / "checkpoint") ? "; name a .meta file, and give the folder with --checkpoint"
                                     : "";
  return Error(place.string(), ": the folder holds no saved_model.pb or saved_model.pbtxt", hint);
}

absl::Status CheckModelFolder(const Source& source, const Path& folder) {
  if (!Exists(folder)) return absl::OkStatus();
  if (!IsFolder(folder)) return Error(folder.string(), ": is a file, and a SavedModel is a folder");
  std::error_code unreadable;
  if (const std::filesystem::directory_iterator first(folder, unreadable); unreadable)
    return SystemStatus(folder, unreadable.value());
  // The root of a new file system is not quite empty.
  const auto is_nothing = [](const Path& at) {
    return IsDraft(at) || at.filename() == "lost+found";
  };
  if (!ModelFileIn(folder) && !std::ranges::all_of(ListFolder(folder), is_nothing)) {
    return Error(
        folder.string(), ": the folder is not empty and holds no SavedModel, so it is not replaced",
        HighestVersionIn(folder) ? "; for a new version, name a numbered folder in it" : "");
  }
  ASSIGN_OR_RETURN(const std::vector<CopyStep> plan, PlanCarrying(source, {}, folder));
  return CheckNoLinkInto(plan, folder);
}

absl::Status WriteModelFolder(const Source& source, const std::vector<Path>& stale,
                              const Path& folder,
                              const std::function<absl::Status(const Path&)>& fill) {
  // Listed before the draft exists, since that may lie inside the source.
  ASSIGN_OR_RETURN(const std::vector<CopyStep> plan, PlanCarrying(source, stale, folder));
  RETURN_IF_ERROR(CheckNoLinkInto(plan, folder));
  const auto copy_and_fill = [&](const Path& draft) {
    RETURN_IF_ERROR(Copy(plan, draft));
    return fill(draft);
  };
  return ReplaceFolder(folder, copy_and_fill, StayingEntries(source, stale, folder));
}

std::vector<std::string> LinkWarnings(const Source& source, const Path& out) {
  std::vector<std::string> warnings;
  const Path folder = IsModelFile(out) ? Resolved(out).parent_path() : out;
  for (const Path& link : source.folder.empty() ? std::vector<Path>() : LinksOutOf(folder)) {
    // The others are the owner's, and were there before.
    const Path original = source.folder / link.lexically_relative(folder);
    if (Resolved(original) != Resolved(link)) continue;
    warnings.push_back(
        Concat(original.string(), ": is a link to ", Resolved(link).string(),
               ", outside the model, and stays a link",
               source.follows_links ? "" : "; --follow-links copies what it leads to"));
  }
  return warnings;
}

}  // namespace grapnel::host
