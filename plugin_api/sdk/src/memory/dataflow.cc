#include "grapnel/sdk/memory/dataflow.hpp"

#include <numeric>
#include <set>

#include "grapnel/sdk/effects.hpp"
#include "grapnel/sdk/walks.hpp"
#include "memory/hazards.h"

namespace grapnel::memory {
namespace {

// The share of the limit that the buffers left out of a plan may take together.
constexpr double kNegligibleShare = 0.01;
constexpr uint32_t kViews = GRAPNEL_COST_VIEW | GRAPNEL_COST_VIEW_EACH;
constexpr uint32_t kTransfers = GRAPNEL_COST_TO_HOST | GRAPNEL_COST_FROM_HOST;

void SortUnique(std::vector<Id>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

// What a node must follow. An Exit leaves its loop only once every Enter has fed it, which the back
// edges say and no order can show; so the first Exit of a loop follows the Enters, and the rest it.
class Precedence {
 public:
  explicit Precedence(Graph graph) {
    for (const Node enter : graph.NodesWithOp("Enter", "RefEnter")) {
      loops_[enter.frame()].enters.push_back(enter);
    }
    for (const Node exit : graph.NodesWithOp("Exit", "RefExit")) {
      Loop& loop = loops_[exit.input(0).node().frame()];
      if (!loop.first_exit) loop.first_exit = exit;
    }
  }

  std::vector<Node> Before(Node node) const {
    std::vector<Node> sources = Predecessors(node);
    if (loops_.empty()) return sources;
    std::erase_if(sources,
                  [](Node source) { return source.is("NextIteration", "RefNextIteration"); });
    if (!node.is("Exit", "RefExit")) return sources;
    const Loop& loop = loops_.at(node.input(0).node().frame());
    if (node == loop.first_exit) {
      sources.insert(sources.end(), loop.enters.begin(), loop.enters.end());
    } else {
      sources.push_back(loop.first_exit);
    }
    return sources;
  }

  // The nodes of `run` and all that they follow, as nearly in the order of `run` as may be.
  std::vector<Node> Complete(const Timeline& run) const {
    std::vector<Node> order;
    NodeMap<bool> is_seen;
    std::vector<std::pair<Node, bool>> stack;
    for (const grapnel_step& step : run.steps) {
      stack.emplace_back(Node(step.node), false);
      while (!stack.empty()) {
        const auto [node, is_ready] = stack.back();
        stack.pop_back();
        if (is_ready) order.push_back(node);
        if (is_ready || std::exchange(is_seen[node], true)) continue;
        stack.emplace_back(node, true);
        for (const Node source : Before(node)) stack.emplace_back(source, false);
      }
    }
    return order;
  }

 private:
  struct Loop {
    std::vector<Node> enters;
    Node first_exit;
  };
  std::map<uint32_t, Loop> loops_;
};

// The size from which buffers are planned for.
int64_t LeastPlannedBytes(const Task& task) {
  const double limit = std::min(std::ranges::min(task.limits), std::ranges::max(PeaksOf(task.run)));
  std::vector<int64_t> sizes;
  for (const grapnel_buffer& buffer : task.run.buffers) sizes.push_back(buffer.bytes);
  std::ranges::sort(sizes);
  double total = 0;
  for (const int64_t bytes : sizes) {
    total += static_cast<double>(bytes);
    if (total > kNegligibleShare * limit) return bytes;
  }
  return INT64_MAX;
}

// For each output, whether the user has asked for it to be recomputed or swapped.
std::vector<bool> FindHinted(Node node) {
  std::vector<bool> is_hinted(node.output_count(),
                              static_cast<bool>(node.own_attr(kRecomputeHint)));
  for (const Use& use : node.uses()) {
    if (use.port < is_hinted.size() && use.reader.own_attr(kSwapHint)) is_hinted[use.port] = true;
  }
  return is_hinted;
}

bool IsPlainData(Output tensor) {
  return tensor.type() != DType::kResource && tensor.type() != DType::kVariant;
}

class DataflowBuilder {
 public:
  explicit DataflowBuilder(const Task& task)
      : task_(task),
        precedence_(task.graph),
        is_unconditional_(FindUnconditional(task.graph)),
        hazards_(FindHazards(task.graph, task.run)),
        least_bytes_(LeastPlannedBytes(task)) {
    for (const grapnel_step& step : task.run.steps) records_[Node(step.node)].step = &step;
    for (const grapnel_buffer& buffer : task.run.buffers) {
      records_[Node(buffer.output.node)].buffers.push_back(&buffer);
    }
    flow_.device_count = task.run.devices.size();
  }

  std::vector<Node> SimulatedOrder() const { return precedence_.Complete(task_.run); }

  Dataflow Build(const std::vector<Node>& order) && {
    flow_.steps.reserve(order.size());
    for (const Node node : order) AddStep(node);
    for (const auto& [storage, steps] : flow_.overwriters) Pin(flow_.values[storage].buffer);
    return std::move(flow_);
  }

 private:
  struct Record {
    const grapnel_step* step = nullptr;
    std::vector<const grapnel_buffer*> buffers;
    Id id = kNone;
  };

  void AddStep(Node node) {
    const Id id = flow_.step_count();
    Step& step = flow_.steps.emplace_back();
    step.node = node;
    step.start = clock_;
    step.hazards = hazards_[node];
    for (const Node source : precedence_.Before(node)) {
      if (const Id before = records_[source].id; before != kNone) step.awaited.push_back(before);
    }
    SortUnique(step.awaited);
    step.first_output = static_cast<Id>(flow_.values.size());
    for (size_t port = 0; port < node.output_count(); ++port) {
      flow_.values.push_back({.step = id, .storage = static_cast<Id>(flow_.values.size())});
    }
    // What lies above a feed is here only to be ordered.
    const grapnel_step* simulated = records_[node].step;
    if (simulated != nullptr && node.op() != "_Feed") Describe(id, *simulated);
    records_[node].id = id;
  }

  void Describe(Id id, const grapnel_step& simulated) {
    Step& step = flow_.steps[id];
    const Node node = step.node;
    const uint32_t flags = simulated.flags;
    step.device = simulated.device;
    step.seconds = simulated.finish - simulated.start;
    if ((flags & kTransfers) == 0) clock_ += step.seconds;
    step.is_view = (flags & kViews) != 0;
    // XLA plans its own memory, and an edge into or out of a cluster could close a cycle with it.
    step.is_orderable = !node.is_compiled() && is_unconditional_[node] &&
                        (flags & GRAPNEL_COST_PERSISTENT) == 0 && !node.is("_Retval");
    step.is_repeatable = step.is_orderable && node.is_pure() && (flags & kTransfers) == 0 &&
                         std::ranges::all_of(node.inputs(), IsPlainData);
    AddReads(id);
    AddWrites(id);
    if (step.is_view) AddViews(id, (flags & GRAPNEL_COST_VIEW_EACH) != 0);
    FollowOverwrites(id);
    for (const Output output : node.outputs()) {
      if (output.is_kept()) Keep(flow_.values[step.first_output + output.port()].buffer);
    }
    step.is_in_place = (flags & GRAPNEL_COST_IN_PLACE) != 0 && !step.writes.empty();
    // Shape and its kin run as soon as they can, and TensorFlow folds most of them away.
    const bool only_looks = step.is_view || node.is("Shape", "ShapeN", "Size", "Rank");
    step.moves_memory =
        (flags & kTransfers) == 0 && (!step.writes.empty() || (!step.reads.empty() && !only_looks));
  }

  Id ValueOf(Output tensor) {
    const Id source = records_[tensor.node()].id;
    if (source == kNone || tensor.port() >= tensor.node().output_count()) return kNone;
    return flow_.steps[source].first_output + static_cast<Id>(tensor.port());
  }

  void AddReads(Id id) {
    Step& step = flow_.steps[id];
    for (const Output input : step.node.inputs()) {
      const Id value = step.inputs.emplace_back(ValueOf(input));
      if (value == kNone) {
        step.is_repeatable = false;
      } else if (flow_.values[value].buffer != kNone) {
        step.reads.push_back(flow_.values[value].buffer);
      }
    }
    SortUnique(step.reads);
    for (const Id buffer : step.reads) {
      flow_.buffers[buffer].readers.push_back(id);
      if (step.node.is("_Retval")) Keep(buffer);
    }
  }

  void AddWrites(Id id) {
    Step& step = flow_.steps[id];
    std::optional<std::vector<bool>> hinted;
    const auto is_hinted = [&](int32_t port) -> bool {
      return (hinted ? *hinted : hinted.emplace(FindHinted(step.node)))[port];
    };
    for (const grapnel_buffer* buffer : records_[step.node].buffers) {
      const auto bytes = static_cast<double>(buffer->bytes);
      if (buffer->output.port < 0) {
        step.scratch_bytes = bytes;
      } else if (buffer->bytes >= least_bytes_ || is_hinted(buffer->output.port)) {
        const Id value = step.first_output + buffer->output.port;
        flow_.values[value].buffer = step.writes.emplace_back(flow_.buffer_count());
        flow_.buffers.push_back({value, id, buffer->device, bytes, {}, false, step.is_orderable});
      }
    }
  }

  void AddViews(Id id, bool views_each) {
    const Step& step = flow_.steps[id];
    for (size_t port = 0; port < step.node.output_count(); ++port) {
      const size_t slot = views_each ? port : 0;
      if (slot >= step.inputs.size() || step.inputs[slot] == kNone) continue;
      const Value source = flow_.values[step.inputs[slot]];
      flow_.values[step.first_output + port] = {id, source.buffer, step.inputs[slot],
                                                source.storage};
    }
    // A replacement needs views of its own, which must not depend on another planned buffer.
    if (step.is_repeatable && (step.reads.size() == 1 || step.node.is("IdentityN"))) return;
    for (const Id buffer : step.reads) Pin(buffer);
  }

  void FollowOverwrites(Id id) {
    Step& step = flow_.steps[id];
    const Node node = step.node;
    if (const std::string_view name = node.attr("shared_name").string();
        !name.empty() && node.output_count() == 1) {
      Id& storage = flow_.values[step.first_output].storage;
      storage = shared_storage_.try_emplace(name, storage).first->second;
    }
    std::vector<Id> changing;
    for (size_t slot = 0; slot < step.inputs.size(); ++slot) {
      if (step.inputs[slot] == kNone || !node.input(slot).may_change()) continue;
      const Id storage = flow_.values[step.inputs[slot]].storage;
      // No edge could keep a copy of this step ahead of all that write to what it reads.
      if (uncertain_storage_.contains(storage)) step.is_repeatable = false;
      if (node.changes_input(slot)) {
        flow_.overwriters[storage].push_back(id);
        changing.assign(1, storage);
      } else if (std::ranges::count(changing, storage) == 0 &&
                 !(slot > 0 && node.changes_input(0))) {
        changing.push_back(storage);
      }
    }
    if (changing.empty() || node.has(GRAPNEL_TRAIT_FRESH)) return;
    for (const Output output : node.outputs()) {
      Value& value = flow_.values[step.first_output + output.port()];
      if (value.viewed != kNone) continue;
      if (changing.size() == 1) value.storage = changing[0];
      if (changing.size() > 1) uncertain_storage_.insert(value.storage);
    }
  }

  void Pin(Id buffer) {
    if (buffer != kNone) flow_.buffers[buffer].is_replaceable = false;
  }
  void Keep(Id buffer) {
    Pin(buffer);
    if (buffer != kNone) flow_.buffers[buffer].is_kept = true;
  }

  const Task& task_;
  const Precedence precedence_;
  NodeMap<bool> is_unconditional_;
  NodeMap<Hazards> hazards_;
  const int64_t least_bytes_;
  NodeMap<Record> records_;
  std::map<std::string_view, Id> shared_storage_;
  // It may be any of several that can change.
  std::set<Id> uncertain_storage_;
  double clock_ = 0;
  Dataflow flow_;
};

}  // namespace

Dataflow Dataflow::Of(const Task& task) {
  DataflowBuilder builder(task);
  const std::vector<Node> order = builder.SimulatedOrder();
  return std::move(builder).Build(order);
}

Dataflow Dataflow::Reordered(const Task& task, std::span<const Id> order) const {
  std::vector<Node> nodes;
  for (const Id step : order) nodes.push_back(steps[step].node);
  return DataflowBuilder(task).Build(nodes);
}

std::vector<double> Dataflow::Curve(uint32_t device) const {
  std::vector<double> curve(steps.size() + 1);
  for (const Buffer& buffer : buffers) {
    if (buffer.device != device) continue;
    curve[buffer.step] += buffer.bytes;
    if (!buffer.is_kept) curve[buffer.last_use() + 1] -= buffer.bytes;
  }
  curve.pop_back();
  std::partial_sum(curve.begin(), curve.end(), curve.begin());
  for (Id now = 0; now < step_count(); ++now) {
    const Step& step = steps[now];
    if (step.device != device) continue;
    const Id taken = TakenOver(step, [&](Id buffer) { return buffers[buffer].last_use() == now; });
    curve[now] += step.scratch_bytes - (taken == kNone ? 0 : buffers[taken].bytes);
  }
  return curve;
}

DeviceBytes Dataflow::Peaks() const {
  DeviceBytes peaks(device_count);
  for (uint32_t device = 0; device < device_count; ++device) {
    for (const double bytes : Curve(device)) peaks[device] = std::max(peaks[device], bytes);
  }
  return peaks;
}

}  // namespace grapnel::memory
