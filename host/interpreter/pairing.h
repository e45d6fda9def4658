// A graph before and after a step, and which of their tensors are taken to be equal.
#ifndef GRAPNEL_HOST_INTERPRETER_PAIRING_H_
#define GRAPNEL_HOST_INTERPRETER_PAIRING_H_

#include <map>
#include <set>

#include "host/interpreter/interpreter.h"

namespace grapnel::host {

struct TensorPair {
  Output before;
  Output after;

  friend auto operator<=>(const TensorPair&, const TensorPair&) = default;
};

// One of the two graphs, with what follows from its edges.
struct GraphView {
  GraphView(const Graph& graph, Interpreter& interpreter);

  const Node& operator[](NodeId id) const { return graph[id]; }

  struct Place {
    uint32_t position = 0;
    // It can be run apart from its graph, given its inputs. No part of a loop's frame can.
    bool is_runnable = false;
    // And its outputs depend on nothing else.
    bool is_function_of_inputs = false;
    bool is_constant = false;
    // It lies between a Switch and its Merge.
    bool is_in_branch = false;
  };

  const Graph& graph;
  std::vector<NodeId> order;
  std::vector<Place> places;
};

// Whether whoever runs the graph may give this node any value.
bool IsInput(const Node& node);
// Whether its outputs may depend on anything but its inputs, or it may change anything else. What
// the functions that it calls do shows when they are run.
inline bool HasState(const Node& node) {
  return node.has(GRAPNEL_TRAIT_READS | GRAPNEL_TRAIT_WRITES | GRAPNEL_TRAIT_DRAWS |
                  GRAPNEL_TRAIT_VARIABLE | GRAPNEL_TRAIT_REFERENCE);
}
// Whether the two compute the same from equal inputs. Hints, such as devices, do not count.
bool IsSameOp(const Node& a, const Node& b);

class Pairing {
 public:
  Pairing(const GraphView& before, const GraphView& after)
      : before(before),
        after(after),
        twins_(after.graph.capacity(), kNoNode),
        has_twin_(before.graph.capacity()) {}

  // The node from before that has this one's place, whatever it now computes. May be no node.
  NodeId PredecessorOf(NodeId node) const;

  // All their outputs are equal.
  void AddTwins(NodeId old_node, NodeId new_node);
  void AddEqual(TensorPair pair);
  // Takes back what was said of a node from after.
  void Forget(NodeId new_node);

  NodeId TwinOf(NodeId new_node) const { return twins_[new_node]; }
  std::optional<Output> EqualOf(Output new_tensor) const;
  bool IsShared(Output old_tensor) const {
    return has_twin_[old_tensor.node] || shared_.contains(old_tensor);
  }

  // Whether the two are the same ops on equal tensors, which needs no evaluator.
  bool AreCongruent(TensorPair pair) const;

  const GraphView& before;
  const GraphView& after;

 private:
  std::vector<NodeId> twins_;
  std::vector<bool> has_twin_;
  std::map<Output, Output> equals_;
  std::set<Output> shared_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_PAIRING_H_
