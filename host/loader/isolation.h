// Running a pass in a child, which sends its journal back.
#ifndef GRAPNEL_HOST_LOADER_ISOLATION_H_
#define GRAPNEL_HOST_LOADER_ISOLATION_H_

#include "host/loader/child.h"
#include "host/loader/pass_call.h"

namespace grapnel::host {

// As CallPass, but a pass that dies, hangs or eats memory is an error like any other.
absl::StatusOr<bool> CallPassInChild(Analysis& analysis, PassCall& call, const ChildLimits& limits);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_LOADER_ISOLATION_H_
