// Walks over one graph: what a node depends on, what depends on it, and regions.
//
// All follow data and control edges alike, the back edges of loops too, and none recurses.
#ifndef GRAPNEL_SDK_WALKS_HPP_
#define GRAPNEL_SDK_WALKS_HPP_

#include <functional>
#include "grapnel/graph.hpp"

namespace grapnel {

/// Nodes of one graph, in the order in which they were put in.
class NodeSet {
 public:
  NodeSet() = default;
  explicit NodeSet(List<Node> nodes) {
    for (const Node node : nodes) Insert(node);
  }

  /// Returns whether `node` is new to the set.
  bool Insert(Node node) {
    if (contains(node)) return false;
    if (node.index() >= is_member_.size()) is_member_.resize(2 * size_t{node.index()} + 1);
    is_member_[node.index()] = true;
    nodes_.push_back(node);
    return true;
  }
  bool contains(Node node) const {
    return node && node.index() < is_member_.size() && is_member_[node.index()];
  }

  const std::vector<Node>& list() const { return nodes_; }
  auto begin() const { return nodes_.begin(); }
  auto end() const { return nodes_.end(); }
  size_t size() const { return nodes_.size(); }

 private:
  std::vector<Node> nodes_;
  std::vector<bool> is_member_;
};

using NodePredicate = std::function<bool(Node)>;

/// For walking readers before their inputs, or callers before their callees.
template <typename T>
std::vector<T> Reversed(const std::vector<T>& items) {
  return {items.rbegin(), items.rend()};
}

/// The nodes at the other end of its edges, once for each edge.
std::vector<Node> Predecessors(Node node);
std::vector<Node> Successors(Node node);

/// `seeds` and all that they depend on. A node for which `stop` holds is left out, and so is what
/// only it leads to.
NodeSet Ancestors(List<Node> seeds, const NodePredicate& stop = {});
/// `seeds` and all that depends on them, likewise.
NodeSet Descendants(List<Node> seeds, const NodePredicate& stop = {});

/// The same, for a search that is taken up again: they stop at nodes that are marked already.
void MarkAncestors(std::vector<Node> seeds, NodeMap<bool>& marks);
void MarkDescendants(std::vector<Node> seeds, NodeMap<bool>& marks);

/// True for the nodes of `graph` that are causes, or descend from one.
NodeMap<bool> FindAfter(Graph graph, bool (*is_cause)(Node));

/// Whether `to` is `from` or depends on it. An edge from `to` to `from` would then make a cycle.
bool Reaches(Node from, Node to);

/// True for the nodes that are proved to run exactly once in every run that needs them. An edge
/// between two of these crosses no frame, and cannot pass on the deadness of an untaken branch.
NodeMap<bool> FindUnconditional(Graph graph);

/// Some nodes of one graph, and the edges that cross their boundary. It follows no later edit.
struct Region {
  /// `members` may come in any order, and with repeats.
  explicit Region(List<Node> members);

  /// What computes `outputs` from `inputs`: their ancestors, up to those tensors.
  static Region Between(List<Output> inputs, List<Output> outputs);

  /// Whether no path leaves the region and comes back. Only then can one node take its place.
  bool IsConvex() const;

  /// Each after its inputs, the back edges of loops aside.
  std::vector<Node> nodes;
  /// The tensors that it reads from outside, and those of its own that are read there or kept.
  std::vector<Output> inputs;
  std::vector<Output> outputs;
  /// The nodes outside that it waits for, and those that wait for it, by a control edge.
  std::vector<Node> control_inputs;
  std::vector<Node> control_readers;
};

/// The largest sets of nodes for which `belongs` holds and that data edges join. They need not be
/// convex.
std::vector<Region> ConnectedRegions(Graph graph, const NodePredicate& belongs);

}  // namespace grapnel

#endif  // GRAPNEL_SDK_WALKS_HPP_
