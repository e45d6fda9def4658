// A model drawn by where its time goes.
#ifndef GRAPNEL_HOST_CLI_TIME_DRAWING_H_
#define GRAPNEL_HOST_CLI_TIME_DRAWING_H_

#include "host/analysis/analysis.h"
#include "host/cli/drawing.h"

namespace grapnel::host {

// The graphs that a run enters, without their constants. Of more than `most` nodes, the costliest.
absl::StatusOr<Drawing> DrawTimes(Analysis& analysis, size_t most);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_TIME_DRAWING_H_
