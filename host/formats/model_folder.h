// The folder of a SavedModel: what a new one takes from the source, and what from the old one.
#ifndef GRAPNEL_HOST_FORMATS_MODEL_FOLDER_H_
#define GRAPNEL_HOST_FORMATS_MODEL_FOLDER_H_

#include <functional>

#include "host/formats/model_file.h"

namespace grapnel::host {

// saved_model.pb or saved_model.pbtxt.
bool IsModelFile(const Path& path);

// The folder itself, or under TensorFlow Serving's layout its version with the highest number.
absl::StatusOr<Path> FindModelFile(const Path& folder);

// Fails if `folder` holds something other than a SavedModel, or what a link of the source needs.
absl::Status CheckModelFolder(const Source& source, const Path& folder);

// Replaces `folder` by what `fill` writes, and the rest of the source's folder. `stale` names the
// entries of that which no longer match the model.
absl::Status WriteModelFolder(const Source& source, const std::vector<Path>& stale,
                              const Path& folder,
                              const std::function<absl::Status(const Path&)>& fill);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_MODEL_FOLDER_H_
