#include "frame_rules.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <grapnel/sdk/effects.hpp>
#include "frame_loops.h"
#include "loop_values.h"

namespace grapnel::flow {
namespace {

void MoveUses(Output from, Output to) {
  for (const Use& use : from.uses()) use.reader.SetInput(use.slot, to);
}

bool NeverChanges(const LoopVariable& variable) {
  const Output next = variable.next.input(0);
  return variable.fork &&
         (next == variable.fork.output(1) || AreEqualConstants(next, variable.enter.input(0)));
}

// Makes each Exit of the variable give its initial value.
void ShortCircuit(const LoopVariable& variable) {
  for (const Use& use : variable.fork.output(0).uses()) {
    use.reader.Mutate("Identity", {variable.enter.input(0)});
    for (const Node wait : variable.enter.control_inputs()) use.reader.AddControlInput(wait);
  }
}

Output EntryValueOf(Node node) {
  if (node.is("Merge")) node = node.input(node.input(0).node().is("Enter") ? 0 : 1).node();
  return node.is("Enter") ? node.input(0) : Output();
}

// Whether constants make the predicate false when it is asked for the second time.
bool StopsAfterOneTrip(const FrameLoop& loop) {
  const GivenValue first = [](Node node) {
    const Output outside = EntryValueOf(node.is("Switch") ? node.input(0).node() : node);
    return outside ? std::optional(outside.constant()) : std::nullopt;
  };
  const GivenValue second = [&](Node node) {
    if (!node.is("Merge")) return first(node);
    const Node next = node.input(node.input(0).node().is("Enter") ? 1 : 0).node();
    return std::optional(ValueFrom(next.input(0), first));
  };
  return ScalarOf(ValueFrom(loop.condition.input(0), second)) == 0;
}

void HandOn(Node node, Output value) { node.Mutate("Identity", {value}); }

class LoopRules {
 public:
  LoopRules(const FrameLoop& loop, NodeMap<bool>& is_significant, Context context)
      : loop_(loop), is_significant_(is_significant), context_(context) {}

  bool Run() {
    if (!FindPhases()) return false;
    const std::optional<bool> enters = FirstPredicate(loop_.condition.input(0), EntryValueOf);
    if (enters == false && RemoveLoop()) return true;
    if (enters == true && StopsAfterOneTrip(loop_) && InlineLoop()) return true;
    if (!ChoosePivot()) return false;
    // Each step works on the loop as it was found, so the first that edits ends the turn.
    Retie();
    RemoveIdleNodes();
    if (!changed_) SimplifyVariables();
    if (!changed_) SinkConstants();
    if (!changed_) Hoist(enters == true);
    return changed_;
  }

 private:
  // Whether `tensor` is dead after the last trip, going by `in_body`.
  static bool IsInBody(Output tensor, const std::set<Node>& in_body) {
    return tensor.node().is("Switch") || in_body.contains(tensor.node());
  }

  static bool ReadsBody(Node node, const std::set<Node>& in_body) {
    return std::ranges::any_of(node.inputs(), [&](Output x) { return IsInBody(x, in_body); }) ||
           std::ranges::any_of(node.control_inputs(), [&](Node x) { return in_body.contains(x); });
  }

  // False for a loop that would go on after its predicate has said no.
  bool FindPhases() {
    for (const Node node : loop_.nodes) {
      if (!node.is("Merge") && ReadsBody(node, in_body_)) in_body_.insert(node);
    }
    return !in_body_.contains(loop_.condition) &&
           std::ranges::all_of(loop_.variables, [&](const LoopVariable& variable) {
             return in_body_.contains(variable.next);
           });
  }

  bool RemoveLoop() {
    const auto runs_an_effect = [&](Node node) {
      return !in_body_.contains(node) && functions::HasEffects(node);
    };
    if (loop_.follows_trace || std::ranges::any_of(loop_.nodes, runs_an_effect)) return false;
    for (const LoopVariable& variable : loop_.variables) {
      if (variable.fork) ShortCircuit(variable);
      variable.enter.Remove();
    }
    for (const Node node : loop_.invariants) node.Remove();
    for (const Node node : loop_.nodes) node.Remove();
    Count("loops that never run removed");
    return true;
  }

  // Each node stays where it is, with its control edges, and runs as it did on the first trip. An
  // Exit no longer reaches what only later trips would read, so none of that may have to run.
  bool InlineLoop() {
    if (loop_.follows_trace_or_draw || std::ranges::any_of(loop_.nodes, functions::HasEffects)) {
      return context_.Decline(loop_.condition,
                              "its loop makes one trip, but holds or comes after an effect");
    }
    for (const auto& [enter, merge, fork, next] : loop_.variables) {
      HandOn(merge, enter);
      HandOn(enter, enter.input(0));
      HandOn(next, next.input(0));
      if (!fork) continue;
      for (const Use& use : fork.output(0).uses()) HandOn(use.reader, next);
      MoveUses(fork.output(1), fork.output(0));
      HandOn(fork, merge);
    }
    for (const Node enter : loop_.invariants) HandOn(enter, enter.input(0));
    HandOn(loop_.condition, loop_.condition.input(0));
    Count("loops of one trip inlined");
    return true;
  }

  // The choice goes by name, so that it is the same when the graph is read back.
  bool ChoosePivot() {
    std::set<Node> read = {loop_.condition};
    for (const Node node : Reversed(loop_.nodes)) {
      if (!read.contains(node) || node.is("Merge")) continue;
      for (const Output input : node.inputs()) read.insert(input.node());
    }
    for (const LoopVariable& variable : loop_.variables) {
      if (!variable.fork || !read.contains(variable.merge) || NeverChanges(variable)) continue;
      if (!pivot_.merge || variable.merge.name() < pivot_.merge.name()) pivot_ = variable;
    }
    return static_cast<bool>(pivot_.merge);
  }

  // A node that runs on each trip, and not after the last.
  Node BodyAnchor() {
    if (!anchor_) anchor_ = pivot_.fork.output(1).Anchor();
    return anchor_;
  }

  // TFLite's converter makes a function of the body, which must not reach a Merge.
  bool ServesOnlyBody(Node node) const {
    return node.is("Const") && std::ranges::all_of(Successors(node), [&](Node reader) {
             return in_body_.contains(reader);
           });
  }

  void Retie() {
    std::set<Node> still_in_body;
    for (const Node node : loop_.nodes) {
      if (node.is("Merge")) continue;
      std::vector<Node> loose;
      bool is_held = node.input_count() > 0;
      bool is_in_body = std::ranges::any_of(
          node.inputs(), [&](Output input) { return IsInBody(input, still_in_body); });
      for (const Node wait : node.control_inputs()) {
        if (!is_significant_[wait]) {
          loose.push_back(wait);
          continue;
        }
        is_held = true;
        is_in_body |= still_in_body.contains(wait);
      }
      Node tie = is_held ? Node() : pivot_.merge;
      if (!is_in_body && (in_body_.contains(node) || (!is_held && ServesOnlyBody(node)))) {
        tie = BodyAnchor();
        is_in_body = true;
      }
      if (is_in_body) still_in_body.insert(node);
      if (tie ? loose == std::vector{tie} : loose.empty()) continue;
      for (const Node wait : loose) node.RemoveControlInput(wait);
      if (tie) node.AddControlInput(tie);
      Count("loop nodes retied");
    }
  }

  void RemoveIdleNodes() {
    for (const Node node : loop_.nodes) {
      if (!node.is("Identity") || node.has_control_inputs() || node.use_count() == 0 ||
          node.device() != node.input(0).node().device() ||
          node.input(0).type() != node.output().type() ||
          !node.shares_cluster(node.input(0).node())) {
        continue;
      }
      MoveUses(node, node.input(0));
      Count("loop Identities bypassed");
    }
    for (const Node node : Reversed(loop_.nodes)) {
      RemoveIfUnread(node);
      changed_ |= !node.alive();
    }
  }

  // Whether the variable's own nodes keep no order.
  bool IsBare(const LoopVariable& variable) {
    const auto matters = [&](Node node) { return is_significant_[node]; };
    return variable.fork && variable.fork.control_reader_count() == 0 &&
           !variable.enter.has_control_inputs() &&
           std::ranges::none_of(variable.next.control_inputs(), matters) &&
           !(variable.next.input(0).constant() && matters(variable.next));
  }

  void SimplifyVariables() {
    std::map<Counter, LoopVariable> counters;
    for (const LoopVariable& variable : loop_.variables) {
      if (!IsBare(variable)) continue;
      if (NeverChanges(variable)) {
        MakeInvariant(variable);
        continue;
      }
      const std::optional<Counter> counter =
          CounterOf(variable.enter.input(0), variable.fork.output(1), variable.next.input(0));
      if (!counter || is_significant_[variable.merge]) continue;
      // The pivot must outlive the turn, so it is never the one to go.
      auto [first, is_new] = counters.try_emplace(*counter, variable);
      if (is_new) continue;
      const bool is_pivot = variable.merge == pivot_.merge;
      const LoopVariable twin = is_pivot ? std::exchange(first->second, variable) : variable;
      MergeInto(twin, first->second);
    }
  }

  void MakeInvariant(const LoopVariable& variable) {
    if (variable.merge.control_reader_count() > 0) return;
    ShortCircuit(variable);
    variable.enter.SetAttr("is_constant", Attr::Bool(true));
    for (const Use& use : variable.fork.output(1).uses()) use.reader.AddControlInput(BodyAnchor());
    MoveUses(variable.fork.output(1), variable.enter);
    MoveUses(variable.merge, variable.enter);
    for (const Node node : {variable.merge, variable.fork, variable.next}) node.Remove();
    Count("unchanging loop variables found");
  }

  void MergeInto(const LoopVariable& twin, const LoopVariable& survivor) {
    if (twin.merge.control_reader_count() > 0) return;
    for (const size_t port : {0, 1}) MoveUses(twin.fork.output(port), survivor.fork.output(port));
    MoveUses(twin.merge, survivor.merge);
    for (const Node node : {twin.enter, twin.merge, twin.fork, twin.next}) node.Remove();
    Count("loop counters merged");
  }

  void SinkConstants() {
    for (const Node enter : loop_.invariants) {
      const Node constant = enter.input(0).node();
      if (!IsPortableConstant(enter.input(0), enter) || is_significant_[enter] ||
          enter.control_reader_count() > 0 || enter.use_count() == 0) {
        continue;
      }
      // One for the predicate and one for the body.
      std::array<Node, 2> copies;
      for (const Use& use : enter.uses()) {
        const bool is_in_body = in_body_.contains(use.reader);
        Node& copy = copies[is_in_body ? 1 : 0];
        if (!copy) {
          copy = enter.graph().Copy(constant.name(), constant, {});
          copy.AddControlInput(is_in_body ? BodyAnchor() : pivot_.merge);
        }
        use.reader.SetInput(use.slot, copy);
      }
      enter.Remove();
      RemoveIfUnread(constant);
      Count("constants moved into bodies");
    }
  }

  static bool IsInvariant(Output tensor) {
    const Node enter = tensor.node();
    return enter.is("Enter") && enter.attr("is_constant").boolean() && !enter.has_control_inputs();
  }

  void Hoist(bool has_a_trip) {
    for (const Node node : loop_.nodes) {
      std::vector<Output> inputs = node.inputs();
      const auto invariant = std::ranges::find_if(inputs, IsInvariant);
      const auto is_at_hand = [&](Output input) {
        return IsInvariant(input) ||
               (IsPortableConstant(input, node) && !is_significant_[input.node()]);
      };
      const auto matters = [&](Node wait) { return is_significant_[wait]; };
      // Without a tie of its own, a node of invariants runs each time that the predicate does.
      if (invariant == inputs.end() || !std::ranges::all_of(inputs, is_at_hand) ||
          std::ranges::any_of(node.control_inputs(), matters) ||
          !IsHoistable(node, has_a_trip || !in_body_.contains(node))) {
        continue;
      }
      const Node model = invariant->node();
      const Graph graph = node.graph();
      for (Output& input : inputs) {
        const Node source = input.node();
        input = source.is("Enter") ? source.input(0) : graph.Copy(source.name(), source, {});
      }
      const Node hoisted = graph.Copy(node.name(), node, inputs);
      const Node enter = graph.Copy(std::string(node.name()) + "/Enter", model, {hoisted},
                                    {{"T", Attr::Type(node.output().type())}, {"_class", {}}});
      enter.SetDevice(node.device());
      if (in_body_.contains(node)) {
        for (const Use& use : node.uses()) use.reader.AddControlInput(BodyAnchor());
      }
      MoveUses(node, enter);
      node.Remove();
      Count("loop invariants hoisted");
    }
  }

  void Count(std::string_view counter) {
    context_.Count(counter);
    changed_ = true;
  }

  const FrameLoop& loop_;
  NodeMap<bool>& is_significant_;
  Context context_;
  // The nodes that run on each trip, as opposed to each time that the predicate does.
  std::set<Node> in_body_;
  LoopVariable pivot_;
  Node anchor_;
  bool changed_ = false;
};

// Lowering also makes each Enter wait for all the loop's inputs, and other nodes for all its Exits.
bool UntieOutside(Graph graph, NodeMap<bool>& is_significant, Context context) {
  const NodeRange nodes = graph.Nodes();
  // Any of the edges may be there to hold a protected node back.
  if (std::ranges::any_of(nodes.list(), &Node::is_protected)) return false;
  bool changed = false;
  for (const Node node : nodes) {
    if (is_significant[node] || (node.is("NoOp") && node.is_kept())) continue;
    for (const Node wait : node.control_inputs()) {
      if (wait.frame() != 0) break;
      node.RemoveControlInput(wait);
      RemoveIfUnread(wait);
      context.Count("waits around loops removed");
      changed = true;
    }
  }
  return changed;
}

}  // namespace

bool SimplifyFrameLoops(Graph graph, Context context) {
  FrameLoops found = FindFrameLoops(graph);
  if (found.loops.empty()) return false;
  bool changed = UntieOutside(graph, found.is_significant, context);
  for (const FrameLoop& loop : found.loops) {
    changed |= LoopRules(loop, found.is_significant, context).Run();
  }
  return changed;
}

}  // namespace grapnel::flow
