// Finding the Switch/Merge loops whose every node is understood.
#ifndef GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_FRAME_LOOPS_H_
#define GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_FRAME_LOOPS_H_

#include <grapnel/graph.hpp>
#include <vector>

namespace grapnel::flow {

///   enter -> merge -> fork:1 -> ... -> next -> merge
///                     fork:0 -> exits
struct LoopVariable {
  Node enter;
  Node merge;
  /// The Switch. None if only the predicate reads the variable.
  Node fork;
  Node next;
};

/// A loop that lies in no other loop or branch and holds none. So a node in it runs either each
/// time that the predicate does, or on each trip. No effect comes before its predicate.
struct FrameLoop {
  Node condition;
  std::vector<LoopVariable> variables;
  /// The constant Enters.
  std::vector<Node> invariants;
  /// All of its nodes but the Enters and Exits, inputs first.
  std::vector<Node> nodes;
  /// Whether an input comes after an effect that may run for no other reason.
  bool follows_trace = false;
  /// The same, or after a draw that uses up seeded numbers.
  bool follows_trace_or_draw = false;
};

struct FrameLoops {
  std::vector<FrameLoop> loops;
  /// Marks the nodes that come after an effect or may be dead other than on a loop's last round.
  /// Waiting for any other node orders nothing that can be seen.
  NodeMap<bool> is_significant;
};

FrameLoops FindFrameLoops(Graph graph);

}  // namespace grapnel::flow

#endif  // GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_FRAME_LOOPS_H_
