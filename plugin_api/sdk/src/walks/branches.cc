#include "grapnel/sdk/walks.hpp"

#include <map>

namespace grapnel {
namespace {

// Branches form a tree, whose root is the graph itself.
using Branch = uint32_t;
constexpr Branch kRoot = 0;
constexpr Branch kUnknown = 1;

class BranchTree {
 public:
  // Its inputs must have been placed.
  Branch Place(Node node) {
    const bool joins = node.is("Merge", "RefMerge") && node.frame() == 0;
    const Branch branch = joins ? Join(node) : Innermost(node);
    if (node.is("Switch", "RefSwitch", "Identity")) {
      const Output predicate = node.input(node.is("Identity") ? 0 : 1);
      const Output source = predicates_[predicate.node()];
      predicates_[node] = source && predicate.node().is("Identity") ? source : predicate;
    }
    return branches_[node] = node.op() == "_SwitchN" ? kUnknown : branch;
  }

 private:
  struct Side {
    Branch parent = kRoot;
    Output predicate;
    size_t port = 0;
    friend auto operator<=>(const Side&, const Side&) = default;
  };

  // The branches inside a loop do not matter: no node there is unconditional, and what leaves the
  // loop is as conditional as what entered it.
  Branch Of(Output tensor) {
    const Node source = tensor.node();
    const Branch outer = branches_[source];
    if (outer == kUnknown || !source.is("Switch", "RefSwitch") || source.frame() != 0) return outer;
    const Side side = {outer, predicates_[source], tensor.port()};
    const auto [entry, is_new] = numbers_.try_emplace(side, sides_.size());
    if (is_new) sides_.push_back(side);
    return entry->second;
  }

  Branch Innermost(Node node) {
    Branch branch = kRoot;
    for (const Output input : node.inputs()) branch = Inner(branch, Of(input));
    for (const Node source : node.control_inputs()) branch = Inner(branch, branches_[source]);
    return branch;
  }

  Branch Inner(Branch a, Branch b) const {
    if (a == kUnknown || b == kUnknown) return kUnknown;
    if (a > b) std::swap(a, b);
    return a == kRoot || a == b || sides_[b].parent == a ? b : kUnknown;
  }

  Branch Join(Node merge) {
    if (merge.input_count() != 2 || merge.has_control_inputs()) return Innermost(merge);
    const Branch a = Of(merge.input(0));
    const Branch b = Of(merge.input(1));
    if (a <= kUnknown || b <= kUnknown || a == b) return Inner(a, b);
    const bool are_opposite =
        sides_[a].parent == sides_[b].parent && sides_[a].predicate == sides_[b].predicate;
    return are_opposite ? sides_[a].parent : kUnknown;
  }

  NodeMap<Branch> branches_;
  // What a Switch tests or an Identity forwards, seen through Identity nodes.
  NodeMap<Output> predicates_;
  std::vector<Side> sides_ = std::vector<Side>(kUnknown + 1);
  std::map<Side, Branch> numbers_;
};

}  // namespace

NodeMap<bool> FindUnconditional(Graph graph) {
  NodeMap<bool> is_unconditional;
  BranchTree tree;
  for (const Node node : graph.Nodes()) {
    const Branch branch = tree.Place(node);
    is_unconditional[node] = branch == kRoot && node.frame() == 0 && !node.is_control_flow();
  }
  return is_unconditional;
}

}  // namespace grapnel
