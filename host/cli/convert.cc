#include <algorithm>

#include "host/cli/console.h"
#include "host/cli/workspace.h"
#include "host/formats/foreign_formats.h"
#include "host/formats/streams.h"

namespace grapnel::host {

absl::Status Convert(const Arguments& arguments) {
  RETURN_IF_ERROR(ReserveStandardOutput(arguments.output));
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments));
  RETURN_IF_ERROR(workspace->Configure(arguments));
  ASSIGN_OR_RETURN(Source source, Source::Open(arguments.input));
  source.follows_links = arguments.load.follows_links;
  RETURN_IF_ERROR(ConvertSource(source, workspace->registry().ops(), arguments.output));
  if (!AsksForFrozenGraph(source, {}, arguments.output))
    std::ranges::for_each(LinkWarnings(source, arguments.output), Warn);
  std::ranges::for_each(ForeignNameWarnings(arguments.output), Warn);
  return absl::OkStatus();
}

}  // namespace grapnel::host
