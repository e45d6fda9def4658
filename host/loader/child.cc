#include "host/loader/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "host/formats/files.h"
#include "host/loader/crash_report.h"
#include "host/values/units.h"

namespace grapnel::host {
namespace {

// The first byte that the child sends.
constexpr char kResult[] = "R";
constexpr char kCrash[] = "C";
constexpr int kWatchMilliseconds = 10;

// What the process holds, not counting files that it has mapped.
int64_t HeldBytes(pid_t process) {
  int64_t size = 0;
  int64_t resident = 0;
  int64_t shared = 0;
  std::ifstream(Concat("/proc/", process, "/statm")) >> size >> resident >> shared;
  return (resident - shared) * sysconf(_SC_PAGESIZE);
}

[[noreturn]] void BeChild(int pipe, const std::function<WireWriter()>& work) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // What a plugin prints must not end up among the results.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  InPlugin::ReportCrashes(pipe, kCrash);
  const WireWriter result = work();
  std::fflush(nullptr);
  std::vector<std::string_view> pieces = result.Pieces();
  pieces.insert(pieces.begin(), kResult);
  _exit(WriteAndClose(pipe, pieces) == 0 ? 0 : 1);
}

// Reads until the child closes the pipe or passes a limit.
absl::Status Collect(pid_t child, int pipe, const ChildLimits& limits, std::string& received) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  const int64_t held_before = HeldBytes(getpid());
  for (double watched = 0;;) {
    pollfd watch = {pipe, POLLIN};
    if (poll(&watch, 1, kWatchMilliseconds) > 0) {
      char buffer[1 << 16];
      const ssize_t size = read(pipe, buffer, sizeof(buffer));
      if (size == 0 || (size < 0 && errno != EINTR)) return absl::OkStatus();
      if (size > 0) received.append(buffer, size);
    }
    const double elapsed = std::chrono::duration<double>(Clock::now() - start).count();
    if (elapsed > limits.seconds) return Error("ran past its timeout of ", limits.seconds, " s");
    if (elapsed - watched < kWatchMilliseconds * 1e-3) continue;
    watched = elapsed;
    if (HeldBytes(child) - held_before > limits.memory_bytes) {
      return Error("took more than its memory cap of ",
                   FormatBytes(static_cast<double>(limits.memory_bytes)));
    }
  }
}

}  // namespace

absl::StatusOr<std::string> RunInChild(const ChildLimits& limits,
                                       const std::function<WireWriter()>& work) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return Error("cannot make a pipe: ", std::strerror(errno));
  const absl::Cleanup closer = [&] { close(ends[0]); };
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) BeChild(ends[1], work);
  const int cause = errno;
  close(ends[1]);
  if (child < 0)
    return Error("cannot start a child process: ", std::strerror(cause),
                 "; --in-process needs none");

  std::string received;
  const absl::Status watched = Collect(child, ends[0], limits, received);
  // One that is ending keeps its own status. One that only closed the pipe must not be waited for.
  if (!received.starts_with(kResult) || !watched.ok()) kill(child, SIGKILL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  RETURN_IF_ERROR(watched);
  if (received.starts_with(kCrash))
    return absl::AbortedError(received.substr(1, received.size() - 2));
  if (WIFSIGNALED(status)) return Error("was killed: ", strsignal(WTERMSIG(status)));
  if (!received.starts_with(kResult) || WEXITSTATUS(status) != 0)
    return Error("exited with status ", WEXITSTATUS(status));
  return received.erase(0, 1);
}

}  // namespace grapnel::host
