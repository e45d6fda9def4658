#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "host/cli/arguments.h"
#include "host/cli/console.h"
#include "host/loader/crash_report.h"

namespace grapnel::host {
namespace {

absl::Status Run(int count, const char* const* words) try {
  ASSIGN_OR_RETURN(const Arguments arguments, ParseCommandLine(count, words));
  if (arguments.command != nullptr) RETURN_IF_ERROR(arguments.command(arguments));
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    return Error("cannot write to standard output");
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return Error("out of memory");
} catch (const std::exception& error) {
  return Error(error.what());
}

}  // namespace
}  // namespace grapnel::host

int main(int count, char** words) {
  // Past a quota a write then fails, and its draft is removed, instead of the process being killed.
  std::signal(SIGXFSZ, SIG_IGN);
  grapnel::host::InPlugin::ReportCrashes(STDERR_FILENO, "grapnel: ");
  const absl::Status status = grapnel::host::Run(count, words);
  if (status.ok()) return 0;
  grapnel::host::Say(grapnel::host::ToStd(status.message()));
  return absl::IsInvalidArgument(status) ? 2 : 1;
}
