// Running code that may crash, hang or eat memory in a forked child. This contains faults. It is no
// sandbox: the child has all the rights of its parent.
#ifndef GRAPNEL_HOST_LOADER_CHILD_H_
#define GRAPNEL_HOST_LOADER_CHILD_H_

#include <functional>

#include "host/values/status.h"
#include "host/values/wire_writer.h"

namespace grapnel::host {

struct ChildLimits {
  double seconds = 300;
  // Beyond what the parent held.
  int64_t memory_bytes = int64_t{8} << 30;
};

// Returns what `work` wrote. No other thread may be running. The error is kAborted if it names the
// plugin at fault already.
absl::StatusOr<std::string> RunInChild(const ChildLimits& limits,
                                       const std::function<WireWriter()>& work);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_LOADER_CHILD_H_
