// The hashes of the models that a report is about.
#ifndef GRAPNEL_HOST_CLI_PROVENANCE_H_
#define GRAPNEL_HOST_CLI_PROVENANCE_H_

#include "host/cli/workspace.h"

namespace grapnel::host {

// Each adds keys to `report`, and reads the whole model to do so.
absl::Status AddInputHashes(const Arguments& arguments, const OpenModel& open, Json& report);
// Once OUT is written.
absl::Status AddOutputHashes(const Arguments& arguments, const OpenModel& open, Json& report);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_PROVENANCE_H_
