// A snapshot of a graph in one order of execution, in arrays that a planner can walk many times.
#ifndef GRAPNEL_SDK_MEMORY_DATAFLOW_HPP_
#define GRAPNEL_SDK_MEMORY_DATAFLOW_HPP_

#include <algorithm>
#include <map>
#include "grapnel/sdk/memory/budget.hpp"

namespace grapnel::memory {

/// An index into the steps, values or buffers of a Dataflow. Steps double as points in time.
using Id = int32_t;
inline constexpr Id kNone = -1;
inline constexpr Id kNever = INT32_MAX;

inline constexpr std::string_view kRecomputeHint = "_recompute_hint";
inline constexpr std::string_view kSwapHint = "_swap_to_host";

/// Kept nodes can be fetched one at a time. If the loss came to wait for an optimizer's update,
/// fetching it would train the model; if it came to wait for another input, it would fail, and so
/// would an initializer that came to read a variable. These are hazards, and a set of them is a bit
/// mask.
struct Hazards {
  /// Those that run when the node does.
  uint64_t brought = 0;
  /// Those that every fetch which needs the node runs anyway.
  uint64_t tolerated = ~uint64_t{0};

  bool MayWaitFor(const Hazards& source) const { return (source.brought & ~tolerated) == 0; }
};

struct Step {
  Node node;
  uint32_t device = 0;
  /// The time that the steps before it take.
  double start = 0;
  double seconds = 0;
  double scratch_bytes = 0;
  /// Values, by slot. The back edge of a loop is kNone.
  std::vector<Id> inputs;
  /// The steps that must precede it, without repeats.
  std::vector<Id> awaited;
  /// The buffers that it reads and that it allocates, without repeats.
  std::vector<Id> reads;
  std::vector<Id> writes;
  /// Its outputs are this value and those that follow.
  Id first_output = 0;
  Hazards hazards;
  bool is_view = false;
  /// Whether output 0 takes over a buffer that is read for the last time.
  bool is_in_place = false;
  /// Whether it may be at either end of a new control edge.
  bool is_orderable = false;
  /// Whether the peak depends on when it runs.
  bool moves_memory = false;
  /// Whether a copy on the same inputs gives the same outputs, and does nothing else.
  bool is_repeatable = false;
};

/// One output of a step.
struct Value {
  Id step = kNone;
  Id buffer = kNone;
  /// The input whose memory it shares, and the first value of such a chain.
  Id viewed = kNone;
  Id storage = kNone;
};

/// An allocation that is worth planning for. Persistent tensors have none, and nor have the
/// smallest, which together take a hundredth of the limit: a plan may keep those alive at will.
struct Buffer {
  Id value = kNone;
  Id step = kNone;
  uint32_t device = 0;
  double bytes = 0;
  /// The steps that read it or a view of it, in order.
  std::vector<Id> readers;
  /// Whether it outlives the run.
  bool is_kept = false;
  /// Whether later readers may be given an equal tensor in its place.
  bool is_replaceable = false;

  Id last_use() const { return is_kept ? kNever : readers.empty() ? step : readers.back(); }
  /// The first reader from `now` on, or kNever.
  Id NextReader(Id now) const {
    const auto next = std::ranges::lower_bound(readers, now);
    return next == readers.end() ? kNever : *next;
  }
  /// The last step before `now` that reads or writes it.
  Id PreviousUse(Id now) const {
    const auto next = std::ranges::lower_bound(readers, now);
    return next == readers.begin() ? step : *std::prev(next);
  }
};

/// The steps are in an order that no edge contradicts, even by way of a feed or a loop's back edge.
/// So edges from earlier steps to later ones never make a cycle.
struct Dataflow {
  /// In the order of the simulated run.
  static Dataflow Of(const Task& task);
  /// The same graph with its steps in `order`, which must respect `Step::awaited`.
  Dataflow Reordered(const Task& task, std::span<const Id> order) const;

  /// The buffer that `step` can take over if it is that buffer's last reader, or kNone.
  template <typename IsLastRead>
  Id TakenOver(const Step& step, IsLastRead is_last_read) const {
    if (!step.is_in_place) return kNone;
    const Buffer& output = buffers[step.writes.front()];
    for (const Id id : step.reads) {
      const Buffer& input = buffers[id];
      if (input.bytes == output.bytes && input.device == output.device && is_last_read(id))
        return id;
    }
    return kNone;
  }
  /// The bytes in use during each step.
  std::vector<double> Curve(uint32_t device) const;
  DeviceBytes Peaks() const;
  Id step_count() const { return static_cast<Id>(steps.size()); }
  Id buffer_count() const { return static_cast<Id>(buffers.size()); }

  std::vector<Step> steps;
  std::vector<Value> values;
  std::vector<Buffer> buffers;
  /// For the storage of a reference variable or of an in-place op, the steps that overwrite it.
  std::map<Id, std::vector<Id>> overwriters;
  size_t device_count = 0;
};

/// The graph of `task` in the order that comes nearest its limits, of three: TensorFlow's with what
/// takes memory put off, depth first, and TensorFlow's as it is.
Dataflow InLeanOrder(const Task& task);

}  // namespace grapnel::memory

#endif  // GRAPNEL_SDK_MEMORY_DATAFLOW_HPP_
