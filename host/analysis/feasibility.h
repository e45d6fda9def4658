// Whether a graph can run with the shapes that its inputs have been given.
#ifndef GRAPNEL_HOST_ANALYSIS_FEASIBILITY_H_
#define GRAPNEL_HOST_ANALYSIS_FEASIBILITY_H_

#include "host/analysis/analysis.h"

namespace grapnel::host {

// Names the first node that the fetches are sure to run and whose shape function rejects its
// inputs. A node in a branch or a loop may never run, and is passed over.
absl::Status CheckFeasible(Analysis& analysis);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_ANALYSIS_FEASIBILITY_H_
