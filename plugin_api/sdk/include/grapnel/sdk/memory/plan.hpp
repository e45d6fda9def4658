// A sequence of work, some of it new, and the edits that make TensorFlow follow it.
#ifndef GRAPNEL_SDK_MEMORY_PLAN_HPP_
#define GRAPNEL_SDK_MEMORY_PLAN_HPP_

#include "grapnel/sdk/memory/dataflow.hpp"

namespace grapnel::memory {

struct Action {
  enum Kind : uint8_t {
    /// Of a step. Each runs once, in order, and reads the newest version of each buffer.
    kRun,
    /// Of a step that has run: a copy makes new versions of its replaceable buffers.
    kRecompute,
    /// Of a buffer: its copy to the host starts, and has ended before the next step runs.
    kSwapOut,
    kAwaitSwapOut,
    /// Of a buffer: a new version comes back from the host.
    kSwapIn,
  };
  Kind kind;
  Id subject;
};
using Plan = std::vector<Action>;

enum class Ordering : uint8_t {
  /// New nodes wait for their turn, and the others run when TensorFlow sees fit.
  kLoose,
  /// All that moves memory waits for its turn, so the peak holds under any executor.
  kStrict,
};

struct Edits {
  /// The first node that was added or given an edge, or none.
  Node first;
  int64_t ordering_edges = 0;
  int64_t recomputed_nodes = 0;
  int64_t swapped_tensors = 0;

  void Count(Context context) const;
};

/// Edits the graph that `flow` was taken from. Every new edge leads forward in the plan and joins
/// nodes outside loops and branches, and new nodes and the targets of ordering edges are protected.
Edits Apply(const Dataflow& flow, const Plan& plan, Ordering ordering);

/// Tensors that are no larger, or that live no longer, stay on the device.
struct SwapThresholds {
  int64_t bytes = 1024;
  double seconds = 1e-5;
};

/// Swaps what `_swap_to_host` names, and what it takes for each accelerator to meet its limit or to
/// come as near as it can.
Edits SwapToFit(const Task& task, const SwapThresholds& thresholds);

inline constexpr std::string_view kSumsCounter = "sums accumulated in steps";

/// AddN(a, b, c, d)  ->  AddN(AddN(AddN(a, b), c), d), with the terms in the order in which they
/// are made, so that each can be freed at once. Rewrites the sums that hold more than
/// `share_of_limit` in terms that could be freed, brings `task.run` up to date, and counts them.
int64_t AccumulateInSteps(Task& task, double share_of_limit);

}  // namespace grapnel::memory

#endif  // GRAPNEL_SDK_MEMORY_PLAN_HPP_
