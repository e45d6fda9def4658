// A sequence of work, some of it new, and the edits that make TensorFlow follow it.
#ifndef GRAPNEL_PLUGINS_MEMORY_PLANNING_PLAN_H_
#define GRAPNEL_PLUGINS_MEMORY_PLANNING_PLAN_H_

#include "memory_planning/dataflow.h"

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

}  // namespace grapnel::memory

#endif  // GRAPNEL_PLUGINS_MEMORY_PLANNING_PLAN_H_
