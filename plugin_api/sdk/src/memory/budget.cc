#include "grapnel/sdk/memory/budget.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <map>
#include <span>

namespace grapnel::memory {
namespace {

// By Technique. The value is the limit that was planned for.
constexpr std::array<std::string_view, 3> kMarks = {
    "_grapnel_scheduled_for", "_grapnel_recomputed_for", "_grapnel_swapped_for"};
constexpr size_t kCulpritsNamed = 5;
// The simulator follows calls no deeper, so what lies beyond adds nothing to the predicted peak.
constexpr int kMaxCallDepth = 48;

std::string Figure(double value, std::string_view unit) {
  std::array<char, 32> digits = {};
  std::snprintf(digits.data(), digits.size(), "%.4g ", value);
  return std::string(digits.data()).append(unit);
}

std::string Size(double bytes) {
  for (const std::string_view unit : {"B", "KiB", "MiB", "GiB"}) {
    if (bytes < 1024) return Figure(bytes, unit);
    bytes /= 1024;
  }
  return Figure(bytes, "TiB");
}

std::string NameOf(const grapnel_device_use& device) {
  return {device.name.data, device.name.size};
}

// --memory-limit is for the accelerators, or for the host of a graph that uses none. A device's own
// memory must hold the persistent tensors too.
DeviceBytes LimitsOf(const Timeline& run, Context context) {
  const bool is_accelerated = std::ranges::any_of(
      run.devices, [](const grapnel_device_use& device) { return device.is_accelerator != 0; });
  DeviceBytes limits;
  for (const grapnel_device_use& device : run.devices) {
    double limit = kUnlimited;
    if (context.memory_limit() > 0) {
      if (device.is_accelerator != 0 || !is_accelerated) limit = context.memory_limit();
    } else if (device.is_accelerator != 0 && device.memory_bytes > 0) {
      limit = std::max<int64_t>(device.memory_bytes - device.persistent_bytes, 0);
    }
    limits.push_back(limit);
  }
  return limits;
}

// The limit as the user gave it, which edits do not move.
int64_t NominalLimit(const Timeline& run, Context context) {
  if (context.memory_limit() > 0) return context.memory_limit();
  for (const grapnel_device_use& device : run.devices) {
    if (device.is_accelerator != 0 && device.memory_bytes > 0) return device.memory_bytes;
  }
  return INT64_MAX;
}

bool HasAttr(Graph graph, std::string_view name) {
  return !name.empty() && std::ranges::any_of(graph.Nodes().list(), [&](Node node) {
    return static_cast<bool>(node.own_attr(name));
  });
}

// Whether this technique or a later one has been through the graph for as low a limit.
bool IsPlanned(Graph graph, Technique technique, int64_t limit) {
  for (const Node node : graph.Nodes()) {
    if (!node.is_protected()) continue;
    for (const std::string_view name : std::span(kMarks).subspan(static_cast<size_t>(technique))) {
      if (const Attr mark = node.own_attr(name); mark && mark.integer() <= limit) return true;
    }
  }
  return false;
}

// A graph, and the bytes that its callers hold while it runs.
struct Callee {
  Graph graph;
  double reserved = 0;
  int depth = 0;
};

// For each step, the bytes that other steps made on its device and that are alive during it.
std::vector<double> HeldDuring(const Timeline& run) {
  std::vector<std::vector<std::pair<uint32_t, double>>> changes(run.steps.size() + 1);
  for (const grapnel_buffer& buffer : run.buffers) {
    const auto bytes = static_cast<double>(buffer.bytes);
    changes[buffer.first_step + 1].emplace_back(buffer.device, bytes);
    changes[buffer.last_step + 1].emplace_back(buffer.device, -bytes);
  }
  DeviceBytes held(run.devices.size());
  std::vector<double> during;
  for (size_t step = 0; step < run.steps.size(); ++step) {
    for (const auto& [device, bytes] : changes[step]) held[device] += bytes;
    during.push_back(held[run.steps[step].device]);
  }
  return during;
}

// The main graph and the functions that it runs, breadth first.
std::vector<Callee> FindCallees(Model model) {
  std::vector<Callee> callees = {{model.main()}};
  if (model.functions().empty()) return callees;
  std::map<Graph, size_t> places;
  for (size_t next = 0; next < callees.size(); ++next) {
    const Callee caller = callees[next];
    if (caller.depth == kMaxCallDepth) continue;
    const Timeline run = Simulate(caller.graph);
    const std::vector<double> held = HeldDuring(run);
    for (size_t step = 0; step < run.steps.size(); ++step) {
      for (const Graph function : Node(run.steps[step].node).callees()) {
        if (function.is_opaque()) continue;
        const auto [place, is_new] = places.try_emplace(function, callees.size());
        if (is_new) callees.push_back({function, 0, caller.depth + 1});
        double& reserved = callees[place->second].reserved;
        reserved = std::max(reserved, caller.reserved + held[step]);
      }
    }
  }
  return callees;
}

void ReportChange(const Timeline& before, const Timeline& after, Context context) {
  const double added = after.seconds - before.seconds;
  for (size_t i = 0; i < std::min(before.devices.size(), after.devices.size()); ++i) {
    const int64_t saved = before.devices[i].peak_bytes - after.devices[i].peak_bytes;
    if (saved <= 0) continue;
    context.Count("peak bytes saved", saved);
    context.Remark({}, "the predicted peak on " + NameOf(after.devices[i]) + " falls from " +
                           Size(before.devices[i].peak_bytes) + " to " +
                           Size(after.devices[i].peak_bytes) + ", adding " +
                           Figure(added > 1e-9 ? added * 1e3 : 0, "ms") + " to " +
                           Figure(before.seconds * 1e3, "ms"));
  }
}

std::string NameCulprits(const Timeline& run, uint32_t device) {
  const uint32_t peak = run.devices[device].peak_step;
  std::vector<grapnel_buffer> live;
  for (const grapnel_buffer& buffer : run.buffers) {
    const uint32_t end = buffer.last_step + (buffer.is_taken_over != 0 ? 0 : 1);
    if (buffer.device == device && buffer.first_step <= peak && peak < end) live.push_back(buffer);
  }
  std::ranges::stable_sort(live, std::greater(), &grapnel_buffer::bytes);
  std::string text;
  for (size_t i = 0; i < std::min(live.size(), kCulpritsNamed); ++i) {
    const grapnel_output tensor = live[i].output;
    text.append(i > 0 ? ", " : "").append(Node(tensor.node).name());
    text += tensor.port < 0 ? "'s scratch memory" : ":" + std::to_string(tensor.port);
    text += " (" + Size(live[i].bytes) + ")";
  }
  if (live.size() <= kCulpritsNamed) return text;
  return text + " and " + std::to_string(live.size() - kCulpritsNamed) + " more";
}

void WarnOfShortfalls(const Timeline& run, Context context) {
  const DeviceBytes limits = LimitsOf(run, context);
  for (uint32_t i = 0; i < limits.size(); ++i) {
    const auto peak = static_cast<double>(run.devices[i].peak_bytes);
    if (peak <= limits[i]) continue;
    context.Warn("the predicted peak on " + NameOf(run.devices[i]) + " is " + Size(peak) + ", " +
                 Size(peak - limits[i]) + " over the limit of " + Size(limits[i]) + "; at " +
                 std::string(Node(run.steps[run.devices[i].peak_step].node).name()) + " it holds " +
                 NameCulprits(run, i));
  }
  if (run.inaccurate) {
    context.Warn(
        "some sizes or costs are unknown, so the true peak may be higher than predicted; "
        "give the shapes of the inputs with --shape");
  }
}

}  // namespace

DeviceBytes PeaksOf(const Timeline& run) {
  DeviceBytes peaks;
  for (const grapnel_device_use& device : run.devices) peaks.push_back(device.peak_bytes);
  return peaks;
}

double Excess(const DeviceBytes& peaks, const DeviceBytes& limits) {
  double excess = 0;
  for (size_t i = 0; i < std::min(peaks.size(), limits.size()); ++i) {
    excess += std::max(peaks[i] - limits[i], 0.0);
  }
  return excess;
}

bool IsNearer(const DeviceBytes& peaks, const DeviceBytes& rival, const DeviceBytes& limits) {
  return Excess(peaks, limits) < Excess(rival, limits) &&
         Excess(peaks, Loosened(limits, rival, 1)) == 0;
}

DeviceBytes Loosened(DeviceBytes limits, const DeviceBytes& peaks, double share) {
  for (size_t i = 0; i < std::min(peaks.size(), limits.size()); ++i) {
    if (peaks[i] > limits[i]) limits[i] = std::round(std::lerp(limits[i], peaks[i], share));
  }
  return limits;
}

void FittingPass::Describe(Options& options) {
  options.Add("warn", warn, "Whether to warn if the graph still exceeds the limit.");
}

void FittingPass::FitModel(Model model, Context context, Technique technique, std::string_view hint,
                           const Fitter& fit) const {
  const Timeline before = Simulate(model.main());
  const int64_t nominal = NominalLimit(before, context);
  const bool fits = Excess(PeaksOf(before), LimitsOf(before, context)) == 0;
  const std::vector<Callee> callees = FindCallees(model);
  // A plan for one graph changes what the others may hold, so a mark speaks for the whole model.
  const bool is_planned = std::ranges::any_of(
      callees, [&](const Callee& callee) { return IsPlanned(callee.graph, technique, nominal); });
  bool is_changed = false;
  for (size_t i = callees.size(); i-- > 0;) {
    const auto [graph, reserved, depth] = callees[i];
    const bool has_hints = HasAttr(graph, hint);
    if ((fits && !has_hints) || is_planned) continue;
    Task task = {graph, i == 0 && !is_changed ? before : Simulate(graph), {}};
    task.limits = LimitsOf(task.run, context);
    // Where the callers alone exceed the limit, it is they that must give way.
    for (double& limit : task.limits) limit -= reserved < limit && !fits ? reserved : 0;
    if (task.excess() == 0 && !has_hints) continue;
    if (const Node edited = fit(task)) {
      edited.Protect();
      edited.SetAttr(kMarks[static_cast<size_t>(technique)], Attr::Int(nominal));
      is_changed = true;
    }
  }
  const Timeline after = is_changed ? Simulate(model.main()) : before;
  if (is_changed) ReportChange(before, after, context);
  if (!warn) return;
  if (nominal != INT64_MAX) {
    WarnOfShortfalls(after, context);
  } else if (!is_changed) {
    context.Warn("there is no limit to meet; give --memory-limit, or a GPU with --device");
  }
}

}  // namespace grapnel::memory
