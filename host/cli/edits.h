// The host's part in the edits that deployment needs: what OUT's interface becomes.
#ifndef GRAPNEL_HOST_CLI_EDITS_H_
#define GRAPNEL_HOST_CLI_EDITS_H_

#include "host/cli/workspace.h"
#include "host/formats/renaming.h"

namespace grapnel::host {

// The shapes that the Placeholders of a model's signatures declare, by tensor name.
using DeclaredInputs = std::map<std::string, Dims>;
DeclaredInputs DeclaredInputsOf(const LoadedModel& loaded);

// Where passes have given a Placeholder another shape than `before`, the signatures follow.
void FollowInputs(const Workspace& workspace, const DeclaredInputs& before, LoadedModel& loaded);

// The last step before OUT is written: the signature of a new SavedModel, and the new names.
// `is_graph_def` tells what OUT is otherwise.
absl::StatusOr<RenamedTensors> FinishInterface(const Workspace& workspace, OpenModel& open,
                                               bool is_new_saved_model, bool is_graph_def);

// Whoever runs OUT needs these names.
void PrintInterface(const LoadedModel& graph, const RenamedTensors& renamed, bool is_graph_def);

void WarnOfStaleObjects(const OpenModel& open);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_EDITS_H_
