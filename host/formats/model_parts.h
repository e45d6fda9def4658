// The files that a model on disk consists of, and their hashes.
#ifndef GRAPNEL_HOST_FORMATS_MODEL_PARTS_H_
#define GRAPNEL_HOST_FORMATS_MODEL_PARTS_H_

#include <map>

#include "host/formats/files.h"

namespace grapnel::host {

// What a SavedModel's folder holds under `part`, such as "variables", relative to the folder.
// Links to files count as files. Links to folders are followed only as `part` itself.
std::vector<Path> FilesOfPart(const Path& folder, std::string_view part);

struct ModelHash {
  // Of a file, its own. Of a SavedModel, that of what `sha256sum` prints for `files`. Empty for a
  // stream, which cannot be read again.
  std::string sha256;
  // A SavedModel's graph, variables and assets, by their paths in its folder.
  std::map<std::string, std::string> files;
};

// `path` is a file, a SavedModel's folder, or the saved_model.pb in one.
absl::StatusOr<ModelHash> HashModel(const Path& path);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_MODEL_PARTS_H_
