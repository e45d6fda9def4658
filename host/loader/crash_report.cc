#include "host/loader/crash_report.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace grapnel::host {
namespace {

constexpr std::pair<int, std::string_view> kFaults[] = {
    {SIGSEGV, "crashed with a segmentation fault"},
    {SIGBUS, "crashed with a bus error"},
    {SIGFPE, "crashed with an arithmetic fault"},
    {SIGILL, "crashed on an illegal instruction"},
    {SIGABRT, "aborted"}};

int report_file = -1;
const char* report_prefix = "";

}  // namespace

// Runs in a signal handler, so it allocates nothing.
void InPlugin::Report(std::string_view how) {
  if (innermost_ == nullptr) return;
  const std::string_view parts[] = {report_prefix, innermost_->kind_, " \"", innermost_->name_,
                                    "\" (",        innermost_->file_, "): ", how,
                                    "\n"};
  for (const std::string_view part : parts) {
    if (write(report_file, part.data(), part.size()) < 0) break;
  }
  _exit(1);
}

void InPlugin::OnSignal(int number) {
  for (const auto& [fault, how] : kFaults) {
    if (fault == number) Report(how);
  }
  // The fault is the host's own, and is left to take its course.
  std::raise(number);
}

void InPlugin::ReportCrashes(int file, const char* prefix) {
  report_prefix = prefix;
  if (std::exchange(report_file, file) >= 0) return;
  // A stack of its own, since the fault may be that the plugin filled the usual one.
  static char memory[1 << 16];
  const stack_t stack = {.ss_sp = memory, .ss_size = sizeof(memory)};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_ONSTACK | SA_RESETHAND | SA_NODEFER;
  for (const auto& fault : kFaults) sigaction(fault.first, &action, nullptr);
  std::atexit([] { Report("called exit"); });
}

}  // namespace grapnel::host
