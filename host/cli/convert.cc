#include "host/cli/workspace.h"

namespace grapnel::host {

absl::Status Convert(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments));
  RETURN_IF_ERROR(workspace->Configure(arguments));
  ASSIGN_OR_RETURN(const Source source, Source::Open(arguments.input));
  return ConvertSource(source, workspace->registry().ops(), arguments.output);
}

}  // namespace grapnel::host
