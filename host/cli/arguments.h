// The command line, parsed.
#ifndef GRAPNEL_HOST_CLI_ARGUMENTS_H_
#define GRAPNEL_HOST_CLI_ARGUMENTS_H_

#include "host/formats/model_file.h"

namespace grapnel::host {

struct Arguments;
using Command = absl::Status (*)(const Arguments&);

struct Arguments {
  // Null if there is nothing more to do, as after --help.
  Command command = nullptr;
  std::string input;
  std::string output;
  // The other operands, for commands that take more.
  std::vector<std::string> operands;
  LoadOptions load;
  std::vector<std::string> plugins;
  std::string device;

  std::string pipeline;
  std::vector<std::string> passes;
  std::vector<std::string> without;
  std::vector<std::string> settings;
  std::string memory_limit;
  std::optional<int64_t> batch;
  bool clears_devices = false;
  bool is_trainable = false;
  std::vector<std::string> reports;
  bool in_process = false;
  bool quiet = false;
  int64_t bisect = -1;
  std::vector<std::string> dump_after;
  std::string dump_folder;
  std::string reproducer;
  std::vector<std::string> explained;
  std::string check;
  bool verify = false;
  std::string inputs;
  std::optional<double> tolerance;
  std::string max_error;
  std::string candidates;

  // The budgets of `check`.
  std::optional<double> max_flops;
  std::optional<double> max_seconds;
  std::string max_size;
  std::string max_memory;
  std::string fail_on = "error";

  bool json = false;
  bool listing = false;
  bool dot = false;
  int max_nodes = 500;
  bool update = false;
  std::string trace;
  int top = 10;
};

// Prints the help or the version if they are asked for.
absl::StatusOr<Arguments> ParseCommandLine(int count, const char* const* words);
// The flags of a test case, which are those of `optimize`.
absl::StatusOr<Arguments> ParseCaseFlags(const std::string& flags);

// One file each.
absl::Status Optimize(const Arguments& arguments);
absl::Status RunModel(const Arguments& arguments);
absl::Status Verify(const Arguments& arguments);
absl::Status Check(const Arguments& arguments);
absl::Status Cost(const Arguments& arguments);
absl::Status Calibrate(const Arguments& arguments);
absl::Status Inspect(const Arguments& arguments);
absl::Status Convert(const Arguments& arguments);
absl::Status Diff(const Arguments& arguments);
absl::Status Pipelines(const Arguments& arguments);
absl::Status Devices(const Arguments& arguments);
absl::Status Plugins(const Arguments& arguments);
absl::Status PluginNew(const Arguments& arguments);
absl::Status PluginCheck(const Arguments& arguments);
absl::Status PluginTest(const Arguments& arguments);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_ARGUMENTS_H_
