// Predicting a run: what each node costs, when it runs, and what memory is held meanwhile.
#ifndef GRAPNEL_HOST_ANALYSIS_SIMULATOR_H_
#define GRAPNEL_HOST_ANALYSIS_SIMULATOR_H_

#include "host/analysis/analysis.h"

namespace grapnel::host {

// Of one run of a node, with the functions that it calls.
struct NodeCost {
  const Handler* handler = nullptr;
  Symbol family;
  uint32_t flags = 0;
  // The node's own operations and bytes rest on no guess, though its outputs' sizes may.
  bool is_work_known = false;
  double operations = 0;
  double bytes_read = 0;
  double bytes_written = 0;
  double scratch_bytes = 0;
  double iterations = -1;
  double seconds = 0;

  double bytes() const { return bytes_read + bytes_written; }
  bool is_inaccurate() const { return (flags & GRAPNEL_COST_INACCURATE) != 0; }
};

struct Step {
  NodeId node = kNoNode;
  uint32_t device = 0;
  NodeCost cost;
  // More than one inside a loop.
  double runs = 1;
  double start = 0;
  double finish = 0;

  // Of all its runs.
  double seconds() const { return runs * cost.seconds; }
  double operations() const { return runs * cost.operations; }
  double bytes() const { return runs * cost.bytes(); }
};

// As grapnel_buffer.
struct Buffer {
  Output tensor;
  int64_t bytes = 0;
  uint32_t device = 0;
  uint32_t first_step = 0;
  uint32_t last_step = 0;
  bool is_taken_over = false;

  bool IsLiveAt(uint32_t step) const {
    return first_step <= step && step + is_taken_over <= last_step;
  }
};

struct DeviceUse {
  std::string name;
  const Device* device = nullptr;
  int64_t peak_bytes = 0;
  uint32_t peak_step = 0;
  int64_t persistent_bytes = 0;
};

struct Timeline {
  // What is held on `device` during each step.
  std::vector<int64_t> MemoryCurve(uint32_t device) const;
  // The device with the highest peak.
  uint32_t FullestDevice() const;
  int64_t peak_bytes() const { return devices[FullestDevice()].peak_bytes; }

  LargeVector<Step> steps;
  std::vector<Buffer> buffers;
  // Never empty.
  std::vector<DeviceUse> devices;
  // The chain of dependent steps that takes longest: no number of cores makes a run shorter.
  std::vector<uint32_t> critical_path;
  double seconds = 0;
  double operations = 0;
  double bytes = 0;
  bool is_inaccurate = false;
};

// The steps of one graph that do work of their own, with their runs over all its calls.
struct Leaves {
  const Graph* graph;
  std::vector<Step> steps;
};

// Short-lived: it remembers the cost of functions, which an edit would change.
class Simulator {
 public:
  explicit Simulator(Analysis& analysis) : analysis_(analysis) {}

  NodeCost CostOf(Inference& shapes, NodeId id);
  // Runs what the graph's results need, or in the main graph what is served.
  Timeline Run(Inference& shapes);
  // The same, with the shapes brought up to date.
  Timeline Run(const Graph& graph);
  // A run that this simulator made, with each call replaced by the steps of its function.
  std::vector<Leaves> Flatten(const Inference& shapes, const Timeline& run) const;

 private:
  // A graph with the shapes that it runs on, and the device of its nodes that name none: that of
  // the call which runs it.
  using Instance = std::pair<const Inference*, std::string_view>;

  Symbol DeviceOf(const Node& node) const { return node.device.empty() ? inherited_ : node.device; }
  const Placement& PlacementOf(const Node& node);
  void ChargeAll(const OpCall& call, NodeCost& cost);
  // Returns the function as it was run, or nothing if it could not be.
  std::optional<Instance> Charge(const FunctionCharge& charge, Symbol device, NodeCost& cost);
  void CountRuns(const Graph& graph, Timeline& timeline);
  void AssignTimes(Inference& shapes, const std::vector<uint32_t>& step_of, Timeline& timeline);

  Analysis& analysis_;
  absl::flat_hash_map<Symbol, Placement> placements_;
  std::map<Instance, NodeCost> function_costs_;
  // Callees come before their callers.
  std::vector<std::pair<Instance, LargeVector<Step>>> function_runs_;
  std::multimap<std::pair<Instance, NodeId>, std::pair<Instance, double>> calls_;
  Symbol inherited_;
  int depth_ = 0;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_ANALYSIS_SIMULATOR_H_
