// The names that OUT's user sees. Passes ask for them, and they are given only when all have run.
//
// Until then they are the attribute "/" of the main graph, so the journal undoes them and carries
// them out of a child. No replaced variable has that name, since no checkpoint has an empty key.
#ifndef GRAPNEL_HOST_FORMATS_RENAMING_H_
#define GRAPNEL_HOST_FORMATS_RENAMING_H_

#include "host/formats/model_file.h"

namespace grapnel::host {

// A key or a tensor, and what it is to be called. The views hold until the next edit.
using Renames = std::map<std::string_view, std::string_view>;

// To ask again for what is recorded is no edit.
void RecordRename(Model& model, std::string_view name, std::string_view new_name);
Renames RenamesOf(const Model& model);

// Checks the words of --rename before any pass has run, and keeps the tensors that they name.
absl::Status KeepRenamedTensors(const LoadedModel& loaded);

// The names that tensors had, as "node:0", and those that they have now.
struct RenamedTensors {
  std::string NameOf(const std::string& old_name) const;

  std::map<std::string, std::string> names;
};

// For a GraphDef. The roots keep the old names, so no pass may run afterwards.
absl::StatusOr<RenamedTensors> RenameNodes(const LoadedModel& loaded);
// For a model with signatures.
absl::Status RenameKeys(LoadedModel& loaded);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_RENAMING_H_
