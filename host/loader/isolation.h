// Running a pass in a child, which sends its journal back.
#ifndef GRAPNEL_HOST_LOADER_ISOLATION_H_
#define GRAPNEL_HOST_LOADER_ISOLATION_H_

#include "host/loader/child.h"
#include "host/loader/pass_call.h"

namespace grapnel::host {

// As CallPass, but a pass that dies, hangs or eats memory is an error like any other.
absl::StatusOr<bool> CallPassInChild(Analysis& analysis, PassCall& call, const ChildLimits& limits);

// Its two halves. The child calls the pass and encodes its edits and what it said.
WireWriter CallAndEncode(Analysis& analysis, PassCall& call);
// The parent takes them in, within an open transaction. `received` may be anything: verify the
// model after, and roll back on an error.
absl::StatusOr<bool> TakeResult(std::string received, Model& model, PassNotes& notes);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_LOADER_ISOLATION_H_
