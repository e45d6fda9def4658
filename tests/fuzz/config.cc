// Pipelines and devices. A device that is read must be written as one that is read again.

#include <nlohmann/json.hpp>

#include "tests/fuzz/harness.h"

namespace grapnel::host::fuzz {
namespace {

constexpr std::string_view kEveryKey = R"(// A comment.
{"version": 1, "description": "", "cost_handlers": [], "devices": ["gpu"], "memory_limit": "1GiB",
  "requires": {"grapnel": ">=0.1, <99", "prune": {"version": ">=1"}}, "passes": [
  {"pipeline": "bundled:default", "without": ["prune"], "before": {"fold_padding": ["prune"]},
   "after": {"fold_padding": [{"passes": []}]}, "replace": {"constant_folding": ["prune"]}},
  "estimate_costs",
  {"repeat": ["prune", {"pipeline": "cpu", "on_error": "skip"}], "max_rounds": 3},
  {"pass": "recomputation", "options": {"max_slowdown": 1.5, "warn": false}, "keep_if": "faster",
   "timeout_seconds": 2.5, "memory_cap": "1.5GiB"},
  {"pass": "map_vectorization", "options": {"max_values": 64}, "memory_cap": 4096}]})";

constexpr std::string_view kFamilies = R"({"operations_per_second": 1e9, "bytes_per_second": 2,
  "families": {"convolution": {"operations_per_second": 5e10, "seconds_per_node": 1e-6}}})";

constexpr std::string_view kMeasured = R"({"operations_per_second": 1e9, "bytes_per_second": 2,
  "kind": "cpu", "rewrites": "on", "measured": [
  {"region": "Conv2D float<1,8,8,3>", "seconds": {"plain": 1e-4, "patches": 0.5}},
  {"region": "other", "seconds": {}}]})";

bool RunDevice(const Json& json) {
  const absl::StatusOr<Device> device = Device::FromJson(json);
  if (!device.ok()) return false;
  const Json written = Must(ParseJson(DumpJson(device->ToJson())), "a device was written wrongly");
  const Device again = Must(Device::FromJson(written), "a device that was written cannot be read");
  Require(again.measured == device->measured, "measured times were lost in writing");
  return true;
}

bool RunConfig(std::string_view input) {
  const absl::StatusOr<Json> json = ParseJson(input);
  if (!json.ok()) return false;
  const PipelineRequest request = {.pipeline = WriteScratch("ours.json", input).string()};
  const absl::Status status = ReadPipeline(request, ConfigFolders("pipelines"), Plugins()).status();
  Require(status.ok() || absl::IsInvalidArgument(status), "an error is no usage error");
  return RunDevice(*json) || status.ok();
}

Seeds ConfigSeeds() {
  Seeds seeds = {std::string(kEveryKey), std::string(kFamilies), std::string(kMeasured)};
  for (const char* folder : {"configs/pipelines", "configs/devices"}) {
    std::ranges::move(ReadAll(folder, ".json"), std::back_inserter(seeds));
  }
  return seeds;
}

}  // namespace

const Target kConfig = {"config", RunConfig, ConfigSeeds, /*is_text=*/true};

}  // namespace grapnel::host::fuzz
