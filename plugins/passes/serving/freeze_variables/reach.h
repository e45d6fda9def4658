// What running some nodes of the main graph involves, and the state that it touches.
#ifndef GRAPNEL_PLUGINS_FREEZE_VARIABLES_REACH_H_
#define GRAPNEL_PLUGINS_FREEZE_VARIABLES_REACH_H_

#include <grapnel/graph.hpp>
#include <map>
#include <set>
#include <string>

namespace grapnel {

// A variable, table or queue: its container and name. Nodes with equal ones share their state.
using StateName = std::pair<std::string_view, std::string_view>;

StateName StateNameOf(Node holder);
// Whether other nodes can name its state too, which then outlives a run.
inline bool IsShared(Node holder) { return static_cast<bool>(holder.attr("shared_name")); }
inline bool IsVariable(Node node) { return node.has(GRAPNEL_TRAIT_VARIABLE) && IsShared(node); }

class Reach {
 public:
  explicit Reach(std::vector<Node> roots = {});

  // Every node of a function counts, since those with effects run whether or not they are read.
  bool contains(Node node) const {
    return node.graph().is_function() || (node.index() < main_.size() && main_[node.index()]);
  }
  // The nodes that give a handle or a reference to each piece of state, in functions too.
  const std::map<StateName, std::vector<Node>>& state() const { return state_; }
  bool Touches(Node holder) const { return state_.contains(StateNameOf(holder)); }
  const std::vector<Node>& NodesOf(Node holder) const { return state_.at(StateNameOf(holder)); }
  bool Calls(Graph function) const { return functions_.contains(function); }
  // Those may touch any state.
  bool has_unknown_ops() const { return has_unknown_ops_; }

 private:
  std::vector<bool> main_;
  std::map<StateName, std::vector<Node>> state_;
  std::set<Graph> functions_;
  bool has_unknown_ops_ = false;
};

}  // namespace grapnel

#endif  // GRAPNEL_PLUGINS_FREEZE_VARIABLES_REACH_H_
