// What running some nodes of the main graph involves, and the state that it touches.
#ifndef GRAPNEL_PLUGINS_FREEZE_VARIABLES_REACH_H_
#define GRAPNEL_PLUGINS_FREEZE_VARIABLES_REACH_H_

#include <grapnel/graph.hpp>
#include <map>
#include <string>

namespace grapnel {

// A variable, table or queue: its container and name. Nodes with equal ones share their state.
using StateName = std::pair<std::string_view, std::string_view>;

StateName StateNameOf(Node holder);

class Reach {
 public:
  explicit Reach(std::vector<Node> roots);

  // Every node of a function counts, since those with effects run whether or not they are read.
  bool contains(Node node) const {
    return node.graph().is_function() || (node.index() < main_.size() && main_[node.index()]);
  }
  // The nodes that give a handle or a reference to each piece of state, in functions too.
  const std::map<StateName, std::vector<Node>>& state() const { return state_; }

 private:
  std::vector<bool> main_;
  std::map<StateName, std::vector<Node>> state_;
};

}  // namespace grapnel

#endif  // GRAPNEL_PLUGINS_FREEZE_VARIABLES_REACH_H_
