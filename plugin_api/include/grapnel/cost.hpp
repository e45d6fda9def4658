// Costs and simulated runs, as passes see them.
#ifndef GRAPNEL_COST_HPP_
#define GRAPNEL_COST_HPP_

#include "grapnel/graph.hpp"

namespace grapnel {

/// The work of one run of one node. <grapnel/c/cost.h> explains the fields and the flags.
struct Work {
  /// Must outlive the callback: use a literal.
  std::string_view family = {};
  double operations = 0;
  double bytes_read = 0;
  double bytes_written = 0;
  double scratch_bytes = 0;
  uint32_t flags = 0;
  double iterations = -1;
};

struct Cost {
  Work work;
  double seconds = 0;
};

/// The predicted cost of one run of `node` on its device.
inline Cost CostOf(Node node) {
  grapnel_work raw = {};
  raw.size = sizeof(raw);
  raw.iterations = -1;
  const double seconds = internal::host->cost->of(internal::session, node.raw(), &raw);
  return {{internal::FromC(raw.family), raw.operations, raw.bytes_read, raw.bytes_written,
           raw.scratch_bytes, raw.flags, raw.iterations},
          seconds};
}

/// The seconds that it takes to copy a tensor of the size of `tensor` between two devices.
template <uint32_t kAbi = internal::kAbi11>
double TransferSeconds(Output tensor, std::string_view from, std::string_view to) {
  internal::Require<kAbi>();
  return internal::host->cost->transfer(internal::session, tensor.raw(), internal::ToC(from),
                                        internal::ToC(to));
}

/// The measured forms of <grapnel/c/cost.h>. `forms::Choose` of the SDK is built on these.
template <uint32_t kAbi = internal::kAbi11>
std::optional<double> MeasuredSeconds(Node node, std::string_view region, std::string_view form) {
  internal::Require<kAbi>();
  const double seconds = internal::host->cost->measured(internal::session, node.raw(),
                                                        internal::ToC(region), internal::ToC(form));
  return seconds >= 0 ? std::optional(seconds) : std::nullopt;
}
template <uint32_t kAbi = internal::kAbi11>
bool WantsCandidates() {
  internal::Require<kAbi>();
  return internal::host->cost->wants_candidates(internal::session) != 0;
}
template <uint32_t kAbi = internal::kAbi11>
void AddCandidate(std::string_view region, std::string_view form, List<Output> inputs,
                  List<Output> outputs) {
  internal::Require<kAbi>();
  const auto from = internal::RawList(inputs);
  const auto to = internal::RawList(outputs);
  internal::host->cost->add_candidate(internal::session, internal::ToC(region), internal::ToC(form),
                                      from.data(), from.size(), to.data(), to.size());
}

/// A simulated run of what the kept nodes of a graph need. It is a copy, so it outlives edits.
struct Timeline {
  double seconds = 0;
  bool inaccurate = false;
  std::vector<grapnel_step> steps;
  std::vector<grapnel_buffer> buffers;
  std::vector<grapnel_device_use> devices;
  std::vector<uint32_t> critical_path;
};

inline Timeline Simulate(Graph graph) {
  grapnel_timeline raw = {};
  raw.size = sizeof(raw);
  internal::CopySized(*internal::host->cost->simulate(internal::session, graph.raw()), raw);
  return {raw.seconds,
          raw.inaccurate != 0,
          {raw.steps, raw.steps + raw.step_count},
          {raw.buffers, raw.buffers + raw.buffer_count},
          {raw.devices, raw.devices + raw.device_count},
          {raw.critical_path, raw.critical_path + raw.critical_path_length}};
}

}  // namespace grapnel

#endif  // GRAPNEL_COST_HPP_
