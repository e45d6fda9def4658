// The aids of `optimize` for finding out what a pass did: dumps, bisection, reproducers, remarks.
#ifndef GRAPNEL_HOST_CLI_DEBUGGING_H_
#define GRAPNEL_HOST_CLI_DEBUGGING_H_

#include "host/cli/workspace.h"

namespace grapnel::host {

// Fails if --dump-after names a pass that does not exist.
absl::Status CheckDebugFlags(const Arguments& arguments, const Registry& registry);

// Sets the hooks for a run over graph `index` of `open`. All three must outlive the settings.
void AddDebugHooks(const Arguments& arguments, const OpenModel& open, size_t index,
                   RunSettings& settings);

// Prints what the passes said about the nodes of --explain.
void PrintExplanations(const Arguments& arguments, const OpenModel& open,
                       std::span<const StepRecord> records);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_DEBUGGING_H_
