// The order in which the nodes that a request needs are run, and when each value is let go.
#ifndef GRAPNEL_HOST_INTERPRETER_PLAN_H_
#define GRAPNEL_HOST_INTERPRETER_PLAN_H_

#include "host/graph/graph.h"
#include "host/values/status.h"

namespace grapnel::host {

using NodeSet = absl::flat_hash_set<NodeId>;

struct Request {
  std::vector<Output> feeds;
  std::vector<Output> fetches;
  // Run for their effects.
  std::vector<NodeId> targets;
  // If set, control inputs from other nodes count as met, and unless it holds a whole Switch/Merge
  // loop, Enter and Exit pass their inputs on. That is how a piece is run apart from its graph.
  const NodeSet* within = nullptr;
};

// Values lie in numbered slots, those of the feeds first. A Switch/Merge loop is a frame: a list of
// items that is run again for as long as a NextIteration in it is alive.
struct Plan {
  using Slot = uint32_t;

  struct Read {
    Slot slot = 0;
    // Nothing reads the slot afterwards, so the value may be moved out of it.
    bool is_last = false;
  };
  struct Step {
    NodeId node = kNoNode;
    absl::InlinedVector<Read, 3> inputs;
    // The steps that it waits for.
    absl::InlinedVector<uint32_t, 2> controls;
    // Its outputs lie from here on.
    Slot outputs = 0;
    uint32_t width = 0;
  };
  struct Item {
    bool is_frame = false;
    // Of a step or of a frame.
    uint32_t index = 0;
    // What is dead weight once it has run, beside what its reads moved out.
    absl::InlinedVector<Slot, 2> releases;
  };
  struct Fetch {
    Output tensor;
    Slot slot = 0;
  };
  struct Frame {
    std::vector<Item> items;
    // Steps. An Enter is an item of the frame that it leaves, and so is an Exit.
    std::vector<uint32_t> first_only_enters;
    std::vector<uint32_t> next_iterations;
    std::vector<uint32_t> exits;
  };

  static absl::StatusOr<Plan> Make(const Graph& graph, const Request& request);

  const Graph* graph = nullptr;
  std::vector<Step> steps;
  // The first is outside all loops.
  std::vector<Frame> frames;
  std::vector<Fetch> fetches;
  size_t feed_count = 0;
  Slot slot_count = 0;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_PLAN_H_
