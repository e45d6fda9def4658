#include "host/formats/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <utility>

#include "host/formats/mapping.h"

namespace grapnel::host {
namespace {

std::atomic<int> open_clean_ups = 0;
std::atomic<int> deferred_signal = 0;
thread_local const CleanUpFirst* innermost_clean_up = nullptr;
struct sigaction other_bus_action;

void TakeDefaultAction(int number) {
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void OnInterrupt(int number) {
  deferred_signal = number;
  if (open_clean_ups == 0) TakeDefaultAction(number);
}

// The C library holds no lock while it reads a mapped file, so for that fault this may allocate.
void OnBusError(int number, siginfo_t* info, void* /*context*/) {
  const Path* file = info->si_code == BUS_ADRERR ? FileMappedAt(info->si_addr) : nullptr;
  if (file == nullptr) {
    sigaction(number, &other_bus_action, nullptr);
    std::raise(number);
    return;
  }
  CleanUpFirst::RemoveAllScratch();
  const std::string line = Concat("grapnel: ", ChangedWhileMapped(*file).message(), "\n");
  WriteAndClose(STDERR_FILENO, {{line}});
  _exit(1);
}

}  // namespace

void GuardFilesFromSignals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // As under nohup, one that is ignored stays so.
    if (std::signal(number, OnInterrupt) == SIG_IGN) std::signal(number, SIG_IGN);
  }
  struct sigaction action = {};
  action.sa_sigaction = OnBusError;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGBUS, &action, &other_bus_action);
}

CleanUpFirst::CleanUpFirst(const Path& scratch)
    : scratch_(scratch), outer_(std::exchange(innermost_clean_up, this)) {
  ++open_clean_ups;
}

CleanUpFirst::~CleanUpFirst() {
  innermost_clean_up = outer_;
  if (--open_clean_ups == 0 && IsInterrupted()) TakeDefaultAction(deferred_signal);
}

void CleanUpFirst::RemoveAllScratch() {
  std::error_code ignored;
  for (const CleanUpFirst* each = innermost_clean_up; each != nullptr; each = each->outer_)
    std::filesystem::remove_all(each->scratch_, ignored);
}

bool IsInterrupted() { return deferred_signal != 0; }

}  // namespace grapnel::host
