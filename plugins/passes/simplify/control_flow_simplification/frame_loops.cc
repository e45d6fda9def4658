#include "frame_loops.h"

#include <algorithm>
#include <map>

#include <grapnel/sdk/effects.hpp>
#include <grapnel/sdk/walks.hpp>

namespace grapnel::flow {
namespace {

// The nodes that take their inputs in one frame, and the Enters that lead there.
struct Frame {
  std::vector<Node> enters;
  std::vector<Node> nodes;
  bool has_exit = false;
  // Whether an Enter comes after an Exit in the graph's order.
  bool has_late_enter = false;
};

bool IsExitOf(const Use& use) {
  return use.reader.is("Exit") && use.reader.is_rewritable() && !use.reader.has_control_inputs();
}

bool AddVariable(Node merge, FrameLoop& loop) {
  if (merge.input_count() != 2 || merge.output(1).use_count() > 0) return false;
  const size_t back = merge.input(0).node().is("NextIteration") ? 0 : 1;
  LoopVariable variable = {merge.input(1 - back).node(), merge, {}, merge.input(back).node()};
  if (!variable.enter.is("Enter") || variable.enter.attr("is_constant").boolean() ||
      !variable.next.is("NextIteration") || merge.has_control_inputs()) {
    return false;
  }
  for (const Node end : {variable.enter, variable.next}) {
    if (end.use_count() != 1 || end.control_reader_count() > 0) return false;
  }
  for (const Use& use : merge.uses()) {
    if (use.reader.is("Switch") && std::exchange(variable.fork, use.reader)) return false;
  }
  loop.variables.push_back(variable);
  return true;
}

bool IsVariableSwitch(Node fork) {
  return fork.input(0).node().is("Merge") && fork.input(1).node().is("LoopCond") &&
         !fork.has_control_inputs() && std::ranges::all_of(fork.output(0).uses(), IsExitOf);
}

bool AddNode(Node node, FrameLoop& loop) {
  if (node.is("Exit")) return node.input(0).node().is("Switch") && node.input(0).port() == 0;
  if (!node.is_removable()) return false;
  loop.nodes.push_back(node);
  if (node.is("LoopCond")) return !std::exchange(loop.condition, node);
  if (node.is("Merge")) return AddVariable(node, loop);
  if (node.is("Switch")) return IsVariableSwitch(node);
  if (node.is("NextIteration")) return node.output().sole_reader().is("Merge");
  return !node.is_control_flow();
}

std::optional<FrameLoop> Recognize(const Frame& frame) {
  FrameLoop loop;
  for (const Node node : frame.nodes) {
    if (!AddNode(node, loop)) return {};
  }
  for (const Node enter : frame.enters) {
    if (!enter.is("Enter") || !enter.is_removable() || enter.input(0).node().frame() != 0 ||
        enter.input(0).type() != enter.output().type()) {
      return {};
    }
    if (enter.attr("is_constant").boolean()) loop.invariants.push_back(enter);
  }
  if (!loop.condition || loop.variables.size() + loop.invariants.size() != frame.enters.size()) {
    return {};
  }
  return loop;
}

// A file may join frames by other edges than Enter and Exit, though TensorFlow would not run it.
bool IsClosed(const Frame& frame, uint32_t number) {
  const auto is_inside = [&](Node node) { return node.frame() == number; };
  const auto reads_inside = [&](Node node) {
    return std::ranges::all_of(Predecessors(node), is_inside);
  };
  const auto is_read_inside = [&](Node node) {
    return node.is("Exit") || std::ranges::all_of(Successors(node), [&](Node reader) {
             return reader.is("Exit") || is_inside(reader);
           });
  };
  return std::ranges::all_of(frame.nodes, reads_inside) &&
         std::ranges::all_of(frame.nodes, is_read_inside) &&
         std::ranges::all_of(frame.enters, is_read_inside);
}

// Whether an input of the loop needs one of its results. Only a back edge then keeps that from
// being a cycle. Each such cycle has a late Enter, which spares other loops the walk.
bool FeedsItself(const Frame& frame, Node condition) {
  if (!frame.has_late_enter) return false;
  const NodeSet after = Descendants({condition});
  return std::ranges::any_of(frame.enters, [&](Node enter) { return after.contains(enter); });
}

std::map<uint32_t, Frame> SplitIntoFrames(Graph graph) {
  std::map<uint32_t, Frame> frames;
  for (const Node node : graph.Nodes()) {
    const bool is_enter = node.is("Enter", "RefEnter");
    if (is_enter) {
      Frame& inner = frames[node.frame()];
      inner.enters.push_back(node);
      inner.has_late_enter = inner.has_exit;
    }
    const bool is_exit = node.is("Exit", "RefExit");
    const uint32_t number = (is_enter || is_exit ? node.input(0).node() : node).frame();
    if (number == 0) continue;
    frames[number].nodes.push_back(node);
    frames[number].has_exit |= is_exit;
  }
  return frames;
}

}  // namespace

FrameLoops FindFrameLoops(Graph graph) {
  FrameLoops found;
  if (graph.NodesWithOp("LoopCond").empty()) return found;
  NodeMap<bool> is_understood;
  NodeMap<bool> is_after_trace = FindAfter(graph, functions::LeavesTrace);
  NodeMap<bool> is_after_trace_or_draw = FindAfter(graph, functions::MattersIfRun);
  for (const auto& [number, frame] : SplitIntoFrames(graph)) {
    std::optional<FrameLoop> loop = Recognize(frame);
    if (!loop || !IsClosed(frame, number) || FeedsItself(frame, loop->condition)) continue;
    loop->follows_trace =
        std::ranges::any_of(frame.enters, [&](Node enter) { return is_after_trace[enter]; });
    loop->follows_trace_or_draw = std::ranges::any_of(
        frame.enters, [&](Node enter) { return is_after_trace_or_draw[enter]; });
    for (const Node node : loop->nodes) is_understood[node] = true;
    found.loops.push_back(*std::move(loop));
  }

  std::vector<Node> forks = graph.NodesWithOp("Switch", "RefSwitch", "_SwitchN", "_Recv").list();
  std::erase_if(forks, [&](Node fork) { return is_understood[fork]; });
  NodeMap<bool> may_be_dead;
  MarkDescendants(forks, may_be_dead);
  found.is_significant = FindAfter(graph, functions::HasEffects);
  MarkDescendants(forks, found.is_significant);
  std::erase_if(found.loops, [&](const FrameLoop& loop) {
    return found.is_significant[loop.condition] ||
           std::ranges::any_of(loop.nodes, [&](Node node) { return may_be_dead[node]; });
  });
  return found;
}

}  // namespace grapnel::flow
