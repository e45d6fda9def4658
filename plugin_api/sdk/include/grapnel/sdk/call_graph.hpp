// Which functions a model can reach, and how often each is named.
#ifndef GRAPNEL_SDK_CALL_GRAPH_HPP_
#define GRAPNEL_SDK_CALL_GRAPH_HPP_

#include <map>
#include <optional>
#include "grapnel/sdk/inlining.hpp"

namespace grapnel::functions {

/// The nodes of `graph` that name a function.
std::vector<Node> CallersIn(Graph graph);

/// A snapshot: it follows no edits but those that it is told of.
class CallGraph {
 public:
  explicit CallGraph(Model model);

  /// The main graph and the pinned functions.
  const std::vector<Graph>& roots() const { return roots_; }
  /// What the roots reach, each after its callees but for those that are `is_recursive`.
  const std::vector<Graph>& reachable() const { return reachable_; }
  /// Every cycle of calls passes through a function for which this holds.
  bool is_recursive(Graph function) { return entries_[function].is_recursive; }
  /// How often the reachable graphs name `function`.
  int64_t references(Graph function) { return entries_[function].references; }
  /// The same for all graphs. One that nothing reaches must still load.
  int64_t all_references(Graph function) { return entries_[function].all_references; }
  /// Whether an edit to `function` would be seen by more than one node that names it.
  bool is_shared(Graph function) { return function.is_pinned() || all_references(function) > 1; }
  /// Whether each node that names `function` may have a copy, in `max_growth_bytes` for them all.
  bool MayCopy(Graph function, int64_t max_growth_bytes);

  /// Counts the functions that `node` names: 1 for a new node, -1 for one about to go.
  void Note(Node node, int change);
  /// Removes `function` if nothing names it, and then likewise those that it named.
  void RemoveIfUnnamed(Graph function);

 private:
  struct Entry {
    std::vector<Graph> callees;
    int64_t references = 0;
    int64_t all_references = 0;
    std::optional<Body> body;
    bool is_seen = false;
    bool is_open = false;
    bool is_recursive = false;
  };

  void Visit(Graph root);

  std::map<Graph, Entry> entries_;
  std::vector<Graph> roots_;
  std::vector<Graph> reachable_;
};

}  // namespace grapnel::functions

#endif  // GRAPNEL_SDK_CALL_GRAPH_HPP_
