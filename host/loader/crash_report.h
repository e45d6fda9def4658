// Naming the plugin that the process dies in.
#ifndef GRAPNEL_HOST_LOADER_CRASH_REPORT_H_
#define GRAPNEL_HOST_LOADER_CRASH_REPORT_H_

#include "host/registry/registry.h"

namespace grapnel::host {

// Marks that control is inside a plugin for as long as it lives. The strings must outlive it.
class InPlugin {
 public:
  InPlugin(std::string_view kind, std::string_view name, const Plugin& plugin)
      : kind_(kind), name_(name), file_(plugin.file), outer_(std::exchange(innermost_, this)) {}
  InPlugin(const InPlugin&) = delete;
  InPlugin& operator=(const InPlugin&) = delete;
  ~InPlugin() { innermost_ = outer_; }

  // From now on, a fault or a call of exit inside a plugin writes one line to `file` after
  // `prefix`, naming the plugin, and ends the process with status 1.
  static void ReportCrashes(int file, const char* prefix);

 private:
  static void Report(std::string_view how);
  static void OnSignal(int number);

  static inline const InPlugin* innermost_ = nullptr;
  std::string_view kind_;
  std::string_view name_;
  std::string_view file_;
  const InPlugin* outer_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_LOADER_CRASH_REPORT_H_
