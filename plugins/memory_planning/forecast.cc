#include "memory_planning/forecast.h"

#include <algorithm>
#include <cmath>

namespace grapnel::memory {
namespace {

constexpr double kMaxBytes = 0x1p62;

// The gradient of a filter unfolds the patches of as many images as fill a cache of 30 MiB,
// however few the batch holds.
double WorkspaceOnCpu(Node node) {
  constexpr double kCacheBytes = 30 << 20;
  if (!node.is("Conv2DBackpropFilter") || node.attr("data_format").string() != "NHWC") return 0;
  const Shape filter = node.output().shape();
  const Shape gradient = node.input(2).shape();
  const auto size = [](Dim dim) { return static_cast<double>(dim.value_or(1)); };
  const double element = grapnel_dtype_size(static_cast<grapnel_dtype>(node.output().type()));
  const double patch = size(filter[0]) * size(filter[1]) * size(filter[2]);
  const double pixels = size(gradient[1]) * size(gradient[2]);
  const double unfolded = element * pixels * patch;
  const double image = unfolded + element * (pixels + patch) * size(filter[3]);
  return unfolded > 0 ? std::min(std::ceil(kCacheBytes / image) * unfolded, kMaxBytes) : 0;
}

void FindPeak(Timeline& run, uint32_t device) {
  std::vector<double> changes(run.steps.size() + 1);
  for (const grapnel_buffer& buffer : run.buffers) {
    if (buffer.device != device) continue;
    changes[buffer.first_step] += buffer.bytes;
    changes[buffer.last_step + (buffer.is_taken_over != 0 ? 0 : 1)] -= buffer.bytes;
  }
  grapnel_device_use& use = run.devices[device];
  double held = 0;
  for (uint32_t step = 0; step < run.steps.size(); ++step) {
    held += changes[step];
    const auto bytes = static_cast<int64_t>(std::clamp(held, 0.0, kMaxBytes));
    if (bytes <= use.peak_bytes) continue;
    use.peak_bytes = bytes;
    use.peak_step = step;
  }
}

}  // namespace

Timeline Forecast(Graph graph) {
  Timeline run = Simulate(graph);
  const size_t simulated = run.buffers.size();
  for (uint32_t i = 0; i < run.steps.size(); ++i) {
    const grapnel_step& step = run.steps[i];
    if (run.devices[step.device].is_accelerator != 0) continue;
    const auto bytes = static_cast<int64_t>(WorkspaceOnCpu(Node(step.node)));
    if (bytes == 0 || CostOf(Node(step.node)).work.scratch_bytes > 0) continue;
    run.buffers.push_back({{step.node, GRAPNEL_CONTROL}, bytes, step.device, i, i, 0});
  }
  if (run.buffers.size() == simulated) return run;
  for (uint32_t device = 0; device < run.devices.size(); ++device) FindPeak(run, device);
  return run;
}

}  // namespace grapnel::memory
