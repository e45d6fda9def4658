#include <algorithm>

#include "host/cli/console.h"
#include "host/cli/workspace.h"

namespace grapnel::host {

absl::Status Convert(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments));
  RETURN_IF_ERROR(workspace->Configure(arguments));
  ASSIGN_OR_RETURN(const Source source, Source::Open(arguments.input));
  RETURN_IF_ERROR(ConvertSource(source, workspace->registry().ops(), arguments.output));
  if (!AsksForFrozenGraph(source, {}, arguments.output))
    std::ranges::for_each(LinkWarnings(source), Warn);
  return absl::OkStatus();
}

}  // namespace grapnel::host
