// The paths of a SavedModel's assets, in a graph that no loader will feed them to.
#ifndef GRAPNEL_HOST_FORMATS_ASSET_PATHS_H_
#define GRAPNEL_HOST_FORMATS_ASSET_PATHS_H_

#include "host/formats/model_file.h"

namespace grapnel::host {

// The constants hold the paths from before the export, where other files may lie by now. This gives
// them those of the model's own copies.
void PointAtOwnAssets(const Source& source, LoadedModel& loaded);

// One for each constant that still holds such a path.
std::vector<std::string> AssetPathWarnings(const Source& source, const Model& model);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_ASSET_PATHS_H_
