// Removes nodes that only pass a value or a signal on, and control edges that order nothing.
//
//   Relu(Identity(x))                  ->  Relu(x)       also IdentityN, and StopGradient
//   b(^n),  n = NoOp(^a)               ->  b(^a)
//   b(^e),  e = Exp(read), not read    ->  b(^read)
//   c(b, ^a),  b(a)                    ->  c(b)
//
// Graph::Replace hands the readers whatever effects, branches and loops the old node waited for, so
// every order that can be observed stays. It declines for the Identity that snapshots a reference
// or anchors one side of a Switch. This pass also leaves an Identity that moves a tensor to another
// device, a StopGradient while gradients may be taken, a node whose removal would multiply edges,
// and whatever holds a protected node back.

#include <algorithm>
#include <grapnel/plugin.hpp>

#include "control_edges.h"

namespace grapnel {
namespace {

// Removing nodes exposes implied edges and the reverse, but seldom more than twice.
constexpr int kMaxRounds = 8;

bool StaysOnDevice(Node node) {
  const std::string_view device = node.device();
  for (size_t slot = 0; !device.empty() && slot < node.input_count(); ++slot) {
    if (node.input(slot).node().device() != device) return false;
  }
  return true;
}

// An EnsureShape of any shape checks nothing, and TensorFlow cannot import one whose input has a
// known rank, as it may after inlining.
bool IsIdentity(Node node) {
  return node.is("Identity", "IdentityN") ||
         (node.is("EnsureShape") && node.attr("shape").shape().rank() < 0);
}

// Returns the counter of the rule that removed `node`, or null.
const char* Remove(Node node) {
  if (node.is_kept() || !node.is_pure()) return nullptr;
  const Graph graph = node.graph();
  const std::string_view op = node.op();
  const bool stops_gradient = op == "StopGradient" || op == "PreventGradient";
  if (IsIdentity(node) || (stops_gradient && !Model().is_trainable())) {
    if (!StaysOnDevice(node) || !graph.ReplaceOutputs(node, node.inputs())) return nullptr;
    return stops_gradient ? "gradient stops removed" : "identities removed";
  }
  // To wait for a call is not to wait for all its arguments.
  if (node.calls_functions() && node.is_guarded()) return nullptr;
  // The point of an EnsureShape that is only waited for is the error that it may raise.
  if (node.use_count() > 0 || node.control_reader_count() == 0 || op == "EnsureShape" ||
      !graph.ReplaceOutputs(node, {})) {
    return nullptr;
  }
  return op == "NoOp" ? "NoOps removed" : "unread values removed";
}

// Each edge should move once, or a chain would take quadratic time. So a node with one edge in
// goes on the way down, and hands its readers to a node that stays. A node with few edges out goes
// on the way up, and hands its inputs to nodes that stay.
bool HasOneEdgeIn(Node node) {
  if (node.input_count() == 0) return node.control_inputs().size() <= 1;
  return !node.has_control_inputs() && (node.input_count() == 1 || !node.is_guarded());
}

bool HasFewEdgesOut(Node node) {
  return node.use_count() + node.control_reader_count() <= std::max<size_t>(2, node.input_count());
}

bool RemoveNodes(const std::vector<Node>& order, NodeMap<bool>& triggers, Context context) {
  bool changed = false;
  const auto try_to_remove = [&](Node node) {
    const char* counter = triggers[node] ? nullptr : Remove(node);
    if (counter != nullptr) context.Count(counter);
    changed |= counter != nullptr;
  };
  std::vector<Node> later;
  for (const Node node : order) {
    const bool relays = IsIdentity(node) || node.is("StopGradient", "PreventGradient", "NoOp");
    if (relays && HasOneEdgeIn(node)) {
      try_to_remove(node);
    } else if (relays || node.control_reader_count() > 0) {
      later.push_back(node);
    }
  }
  for (auto node = later.rbegin(); node != later.rend(); ++node) {
    if (HasFewEdgesOut(*node)) try_to_remove(*node);
  }
  return changed;
}

struct DependencySimplification {
  static constexpr auto kName = "dependency_simplification";
  static constexpr auto kSummary =
      "Removes needless Identity, NoOp and StopGradient nodes, and redundant control edges.";

  void Run(Graph graph, Context context) const {
    for (int round = 0; round < kMaxRounds; ++round) {
      const std::vector<Node> order = graph.Nodes().list();
      NodeMap<bool> triggers;
      const bool has_controls = std::ranges::any_of(order, &Node::has_control_inputs);
      bool changed = false;
      if (has_controls) {
        triggers = FindTriggers(order);
        changed = RemoveNeedlessControlEdges(order, triggers, context);
      }
      changed |= RemoveNodes(order, triggers, context);
      if (!changed || !has_controls) return;
    }
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("dependency_simplification", "1.0", grapnel::DependencySimplification)
