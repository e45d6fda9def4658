// Writing the side files of a model so that they appear with it, or not at all.
#ifndef GRAPNEL_HOST_FORMATS_SIDE_FILE_WRITING_H_
#define GRAPNEL_HOST_FORMATS_SIDE_FILE_WRITING_H_

#include "host/formats/model_file.h"
#include "host/graph/side_files.h"

namespace grapnel::host {

// Those of all the graphs of a file. Fails if two of one name differ.
absl::StatusOr<SideFiles> SideFilesOfAll(const std::vector<LoadedModel>& models);

// Into the assets of a SavedModel's folder that is still a draft.
absl::Status AddAssets(const SideFiles& files, const Path& draft);

// Replaces the file `out`, and the files of these names in the folder OUT.assets. Others there
// stay. Nothing moves before all is written, and `out` moves last.
absl::Status ReplaceWithSideFiles(const Path& out, std::span<const std::string_view> pieces,
                                  const SideFiles& files);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_SIDE_FILE_WRITING_H_
