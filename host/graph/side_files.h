// Side files: what passes make beside the graph, such as an engine for an accelerator.
//
// They are held as the attributes of the main graph, which has no others. So the journal undoes
// them, and carries them out of a child, along with the edits that they belong to.
#ifndef GRAPNEL_HOST_GRAPH_SIDE_FILES_H_
#define GRAPNEL_HOST_GRAPH_SIDE_FILES_H_

#include <map>

#include "host/graph/model.h"

namespace grapnel::host {

// The content of each by its name. The views hold until the next edit.
using SideFiles = std::map<std::string_view, std::string_view>;

// Fails unless it is a plain name, which can lead nowhere else.
absl::Status CheckSideFileName(std::string_view name);

// To set what is there already is no edit.
absl::Status SetSideFile(Model& model, std::string_view name, std::string_view content);
SideFiles SideFilesOf(const Model& model);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_SIDE_FILES_H_
