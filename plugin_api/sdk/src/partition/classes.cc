// One node runs whole or not at all: when all its inputs are there and alive, and whenever any of
// its outputs is needed. So two nodes may become one only if they agree in two things.
//
// - What they come after: the branches that can leave them dead, the loops that they are in or
//   behind, and the effects that they wait for.
// - The guards that are sure to run whenever they do. A guard is an input, a read of state or an
//   effect. That set only grows along an edge, so no path through joined nodes leads from a guard
//   to a fetch that did not need it.
#include "partition/classes.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "grapnel/sdk/effects.hpp"

namespace grapnel::partition {
namespace {

// Small sets of symbols, each with one number. A set that would grow large becomes a new symbol
// that stands for it. Equal numbers then still mean equal sets, but not the other way round.
class SymbolSets {
 public:
  using Id = uint32_t;
  static constexpr Id kEmpty = 0;

  SymbolSets() { Intern({}); }

  Id NewSymbol() { return Intern({symbols_++}); }

  Id Union(Id a, Id b) {
    constexpr size_t kLargest = 64;
    if (a == b || a == kEmpty || b == kEmpty) return std::max(a, b);
    const auto [entry, is_new] = unions_.try_emplace(std::minmax(a, b));
    if (!is_new) return entry->second;
    std::vector<uint32_t> both;
    std::ranges::set_union(*sets_[a], *sets_[b], std::back_inserter(both));
    is_exact_ &= both.size() <= kLargest;
    return entry->second = both.size() <= kLargest ? Intern(std::move(both)) : NewSymbol();
  }

  // Only while `is_exact`.
  bool Includes(Id outer, Id inner) const {
    return std::ranges::includes(*sets_[outer], *sets_[inner]);
  }
  bool is_exact() const { return is_exact_; }

 private:
  Id Intern(std::vector<uint32_t> set) {
    const auto [entry, is_new] = ids_.try_emplace(std::move(set), sets_.size());
    if (is_new) sets_.push_back(&entry->first);
    return entry->second;
  }

  std::map<std::vector<uint32_t>, Id> ids_;
  std::vector<const std::vector<uint32_t>*> sets_;
  std::map<std::pair<Id, Id>, Id> unions_;
  uint32_t symbols_ = 0;
  bool is_exact_ = true;
};

bool IsSwitch(Node node) { return node.is("Switch", "RefSwitch", "_SwitchN"); }

// The nearest branches, loops and effects above each node.
NodeMap<SymbolSets::Id> FindBarriers(const std::vector<Node>& nodes) {
  SymbolSets sets;
  // All the Switches of one branch share a symbol, and so do the Enters of one loop.
  std::map<std::pair<Output, size_t>, SymbolSets::Id> branches;
  std::map<std::pair<uint32_t, bool>, SymbolSets::Id> loops;
  const auto symbol_of = [&](auto& table, auto key) {
    SymbolSets::Id& symbol = table[key];
    return symbol = symbol != SymbolSets::kEmpty ? symbol : sets.NewSymbol();
  };
  NodeMap<SymbolSets::Id> barriers;
  for (const Node node : nodes) {
    SymbolSets::Id above = SymbolSets::kEmpty;
    for (const Node source : Predecessors(node)) above = sets.Union(above, barriers[source]);
    for (const Output input : node.inputs()) {
      if (!input.node().is_control_flow() || !IsSwitch(input.node())) continue;
      above =
          sets.Union(above, symbol_of(branches, std::pair(input.node().input(1), input.port())));
    }
    if (node.is("Enter", "RefEnter")) {
      const std::pair loop(node.frame(), node.attr("is_constant").boolean());
      above = sets.Union(above, symbol_of(loops, loop));
    } else if (node.is_control_flow() ? !IsSwitch(node)
               : node.op() == "_Feed" ? above != SymbolSets::kEmpty
                                      : functions::LeavesTrace(node)) {
      above = sets.NewSymbol();
    }
    barriers[node] = above;
  }
  return barriers;
}

// The roots that need each node. A root is what can be asked for alone. So is a node whose reader
// can do without it, by a feed or in the first round of a loop.
NodeMap<SymbolSets::Id> FindDemand(const std::vector<Node>& nodes, SymbolSets& sets) {
  NodeMap<SymbolSets::Id> demand;
  for (const Node node : Reversed(nodes)) {
    const std::vector<Node> readers = Successors(node);
    const bool is_asked_for = node.is_kept() || (readers.empty() && node.graph().is_function());
    // A node without inputs brings no other with it.
    bool is_root = is_asked_for && (node.input_count() > 0 || node.has_control_inputs());
    SymbolSets::Id roots = SymbolSets::kEmpty;
    for (const Node reader : readers) {
      const bool is_cut =
          ClosesLoop(node) || reader.op() == "_Feed" || reader.is("PlaceholderWithDefault");
      is_root |= is_cut;
      if (!is_cut) roots = sets.Union(roots, demand[reader]);
    }
    demand[node] = is_root ? sets.Union(roots, sets.NewSymbol()) : roots;
  }
  return demand;
}

bool IsGuard(Node node) {
  if (node.is_control_flow()) return node.is("Merge", "RefMerge");
  return !node.is_pure() && !node.is("_Retval") && !(node.is("_Arg") && node.graph().is_function());
}

// Tells apart the nodes that are sure of different guards.
class Guarantees {
 public:
  explicit Guarantees(const std::vector<Node>& nodes) : demand_(FindDemand(nodes, sets_)) {
    for (const Node node : nodes) {
      if (IsGuard(node)) guard_demands_.insert(demand_[node]);
    }
  }

  bool IsNeeded(Node node) { return demand_[node] != SymbolSets::kEmpty; }

  // A guard is sure to run with a node if every root that needs the node needs the guard. With too
  // many roots to work that out, the roots themselves must be the same.
  uint64_t Of(Node node) {
    const SymbolSets::Id demand = demand_[node];
    if (!sets_.is_exact() || guard_demands_.size() > 64) return demand;
    const auto [entry, is_new] = masks_.try_emplace(demand);
    if (!is_new) return entry->second;
    for (const SymbolSets::Id guard : guard_demands_)
      entry->second = entry->second << 1 | uint64_t{sets_.Includes(guard, demand)};
    return entry->second;
  }

 private:
  SymbolSets sets_;
  NodeMap<SymbolSets::Id> demand_;
  std::set<SymbolSets::Id> guard_demands_;
  std::map<SymbolSets::Id, uint64_t> masks_;
};

}  // namespace

bool MayMove(Node node) {
  if (!node.is_pure() || !node.is_rewritable() || node.is_compiled()) return false;
  // What is kept stays behind as an Identity.
  if (node.is_kept() &&
      (node.is_control_output() || node.output_count() != 1 || !node.output().is_kept())) {
    return false;
  }
  return std::ranges::none_of(node.inputs(), [](Output input) {
    return input.type() == DType::kInvalid || IsRef(input.type()) || input.may_change();
  });
}

bool ClosesLoop(Node source) {
  return source.is_control_flow() && source.is("NextIteration", "RefNextIteration");
}

NodeMap<uint32_t> FindClasses(const std::vector<Node>& nodes, const NodePredicate& supports) {
  NodeMap<SymbolSets::Id> barriers = FindBarriers(nodes);
  Guarantees guarantees(nodes);
  std::map<std::tuple<SymbolSets::Id, uint64_t, uint32_t, std::string_view>, uint32_t> numbers;
  NodeMap<uint32_t> classes;
  for (const Node node : nodes) {
    if (node.is("Const") || !guarantees.IsNeeded(node) || !MayMove(node) || !supports(node))
      continue;
    const std::tuple key(barriers[node], guarantees.Of(node), node.frame(), node.device());
    classes[node] = numbers.try_emplace(key, numbers.size() + 1).first->second;
  }
  return classes;
}

}  // namespace grapnel::partition
