#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "host/cli/arguments.h"
#include "host/cli/console.h"
#include "host/formats/protobuf_log.h"
#include "host/formats/signals.h"
#include "host/loader/crash_report.h"

namespace grapnel::host {
namespace {

// Most of a short run goes into faulting in fresh memory. So the heap grows in one large step,
// which costs nothing until it is used, and that stretch asks for huge pages.
void WidenHeap() {
  constexpr int kStretch = 128 << 20;
  constexpr int kUsualStep = 128 << 10;
  constexpr uintptr_t kHugePage = 2 << 20;
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 2 * kStretch);
  mallopt(M_TOP_PAD, kStretch);
  // A huge page cannot go where a small one has been touched. So these two blocks, which are never
  // used, make the heap grow and then take up what lies before the next boundary.
  constexpr size_t kFirstBlock = size_t{2} * kUsualStep;
  static void* volatile blocks[2];
  char* const old_end = static_cast<char*>(sbrk(0));
  blocks[0] = std::malloc(kFirstBlock);
  mallopt(M_TOP_PAD, kUsualStep);
  char* const end = static_cast<char*>(sbrk(0));
  if (end - old_end < kStretch) return;
  char* const next = static_cast<char*>(blocks[0]) + kFirstBlock;
  const size_t gap = -reinterpret_cast<uintptr_t>(next) % kHugePage;
  if (madvise(next + gap, end - next - gap, MADV_HUGEPAGE) == 0) blocks[1] = std::malloc(gap);
}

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
  grapnel::host::WidenHeap();
  grapnel::host::SilenceProtobuf();
  // Past a quota a write then fails, and its draft is removed, instead of the process being killed.
  std::signal(SIGXFSZ, SIG_IGN);
  grapnel::host::InPlugin::ReportCrashes(STDERR_FILENO, "grapnel: ");
  grapnel::host::GuardFilesFromSignals();
  const absl::Status status = grapnel::host::Run(count, words);
  if (status.ok()) return 0;
  grapnel::host::Say(grapnel::host::ToStd(status.message()));
  if (absl::IsUnimplemented(status)) return 3;
  return absl::IsInvalidArgument(status) ? 2 : 1;
}
