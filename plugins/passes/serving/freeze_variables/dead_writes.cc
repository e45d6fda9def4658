#include "dead_writes.h"

#include <algorithm>
#include <grapnel/sdk/effects.hpp>
#include <grapnel/sdk/walks.hpp>

#include "retyping.h"

namespace grapnel {
namespace {

// All that these do is to change the variable at input 0, and perhaps hand it on.
bool IsUpdate(Node node) {
  return node.is("Assign", "AssignAdd", "AssignSub", "ScatterAdd", "ScatterSub", "ScatterUpdate",
                 "AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp",
                 "ResourceScatterAdd", "ResourceScatterSub", "ResourceScatterUpdate");
}

// Marks what a result or another effect depends on by value. A variable is live once one of its
// nodes is, and then so are its updates.
class Liveness {
 public:
  Liveness(Graph main, const std::vector<Node>& roots, const Reach& used, const Reach& saver)
      : todo_(roots) {
    // An op without outputs is fetched for the sake of what it does.
    std::vector<Node> targets = roots;
    std::erase_if(targets, [](Node node) { return node.output_count() > 0; });
    const NodeSet wanted = Ancestors(targets);
    NodeMap<bool> is_after_assignment =
        FindAfter(main, [](Node node) { return node.is("Assign", "AssignVariableOp"); });
    NodeMap<Node> origins;
    for (const Node node : main.Nodes()) {
      if (!used.contains(node)) continue;
      const bool passes_on = Forwards(node) || IsUpdate(node);
      const Node origin = IsVariable(node) ? node
                          : passes_on      ? origins[node.input(0).node()]
                                           : Node();
      origins[node] = origin;
      // A read that is only waited for still runs, and fails unless something fills its variable.
      const bool may_read = !origin || (Forwards(node) && IsRef(node.input(0).type()));
      if (may_read && is_after_assignment[node]) {
        for (const Output input : node.inputs()) {
          const Node variable = origins[input.node()];
          if (variable && !saver.Touches(variable)) todo_.push_back(variable);
        }
      }
      if (origin && IsUpdate(node)) {
        updates_[StateNameOf(origin)].push_back(node);
        const auto is_inner = [](Node other) { return other.graph().is_function(); };
        if (wanted.contains(node) || std::ranges::any_of(used.NodesOf(origin), is_inner))
          todo_.push_back(node);
      } else if (node.is("Switch", "RefSwitch", "_SwitchN")) {
        // A predicate acts through control edges too.
        todo_.push_back(node.input(1).node());
      } else if (functions::LeavesTrace(node) && !Forwards(node)) {
        todo_.push_back(node);
      }
    }
  }

  std::vector<Node> DeadUpdates() {
    while (!todo_.empty() && !updates_.empty()) {
      const Node node = todo_.back();
      todo_.pop_back();
      if (std::exchange(is_live_[node], true)) continue;
      for (const Output input : node.inputs()) todo_.push_back(input.node());
      if (!IsVariable(node)) continue;
      if (auto own = updates_.extract(StateNameOf(node)))
        std::ranges::copy(own.mapped(), std::back_inserter(todo_));
    }
    std::vector<Node> dead;
    for (const auto& entry : updates_) std::ranges::copy(entry.second, std::back_inserter(dead));
    return dead;
  }

 private:
  std::vector<Node> todo_;
  NodeMap<bool> is_live_;
  // Of the variables that are not known to be live.
  std::map<StateName, std::vector<Node>> updates_;
};

// What is left keeps the node's place among branches, loops and effects.
void Disarm(Node update) {
  for (const Output input : update.inputs()) {
    if (functions::IsWorthWaitingFor(input)) update.AddControlInput(input.Anchor());
  }
  if (update.use_count() == 0 && !update.is_kept()) return update.Mutate("NoOp", {});
  update.Mutate("Identity", {update.input(0)});
}

}  // namespace

int64_t RemoveDeadWrites(Graph main, const std::vector<Node>& roots, const Reach& used,
                         const Reach& saver) {
  const std::vector<Node> dead = Liveness(main, roots, used, saver).DeadUpdates();
  std::ranges::for_each(dead, Disarm);
  // A reference that came out of an update is a value now.
  for (std::vector<Node> todo = dead; !todo.empty();) {
    const Node node = todo.back();
    todo.pop_back();
    for (const Use use : node.uses()) {
      if (use.slot != 0 || !Forwards(use.reader) || !IsRef(use.reader.output().type())) continue;
      RetypeForwarder(use.reader);
      todo.push_back(use.reader);
    }
  }
  return std::ssize(dead);
}

}  // namespace grapnel
