#include "host/formats/model_parts.h"

#include "host/formats/model_folder.h"
#include "host/formats/sha256.h"
#include "host/formats/streams.h"

namespace grapnel::host {

std::vector<Path> FilesOfPart(const Path& folder, std::string_view part) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::is_regular_file(folder / part, error)) return {part};
  std::vector<Path> files;
  for (fs::recursive_directory_iterator at(folder / part, error); !error && at != fs::end(at);
       at.increment(error)) {
    std::error_code dangles;
    if (at->is_regular_file(dangles)) files.push_back(at->path().lexically_relative(folder));
  }
  return files;
}

absl::StatusOr<ModelHash> HashModel(const Path& path) {
  ModelHash hash;
  if (IsStream(path) || IsSink(path)) return hash;
  if (!IsFolder(path) && !IsModelFile(path)) {
    ASSIGN_OR_RETURN(hash.sha256, Sha256OfFile(path));
    return hash;
  }
  const Path folder = Resolved(IsFolder(path) ? path : path.parent_path() / ".");
  for (const char* part :
       {"saved_model.pb", "saved_model.pbtxt", "variables", "assets", "assets.extra"}) {
    for (const Path& file : FilesOfPart(folder, part)) {
      ASSIGN_OR_RETURN(hash.files[file], Sha256OfFile(folder / file));
    }
  }
  std::string listing;
  for (const auto& [name, sha256] : hash.files) listing += Concat(sha256, "  ", name, "\n");
  hash.sha256 = Sha256(listing);
  return hash;
}

}  // namespace grapnel::host
