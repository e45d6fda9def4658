// Where a variable's handle or reference goes, and whether it is only read there.
#ifndef GRAPNEL_PLUGINS_FREEZE_VARIABLES_HANDLE_FLOW_H_
#define GRAPNEL_PLUGINS_FREEZE_VARIABLES_HANDLE_FLOW_H_

#include <optional>

#include "reach.h"

namespace grapnel {

// Whether every output of `node` is its input 0, handle or reference.
inline bool Forwards(Node node) {
  return node.is("Identity", "RefIdentity", "Switch", "RefSwitch", "Enter", "RefEnter");
}

// A node that hands its inputs to functions, position by position.
struct Call {
  enum Kind { kPlain, kBranches, kLoop };

  static std::optional<Call> Of(Node node);

  Kind kind;
  // The attributes that name the callees; none if the op is the function.
  std::vector<std::string_view> attrs;
  // For a loop, the condition and the body.
  std::vector<Graph> callees;
  // The input that becomes argument 0.
  size_t first_slot;
};

class HandleFlow {
 public:
  // What becomes of a handle in one graph.
  struct Fate {
    // A node that may write the variable, or that cannot take its value in place of its handle.
    Node obstacle;
    // The results of the function that are the handle, in ascending order.
    std::vector<size_t> results;
  };

  // Only the `used` nodes count, and those of the `saver` must go on getting handles.
  HandleFlow(const Reach& used, const Reach& saver) : used_(used), saver_(saver) {}

  Node ObstacleTo(Node variable);
  const Fate& OfArgument(Graph function, size_t index);
  // As a fate within the call: its `results` are the outputs that are the handle at `slot`.
  Fate OfCall(Node node, const Call& call, size_t slot);

 private:
  struct Function {
    std::vector<Node> arguments;
    std::map<size_t, Fate> fates;
  };

  Function& Known(Graph function);
  Fate Follow(Output handle);
  Fate OfUse(Use use, bool is_reference);

  const Reach& used_;
  const Reach& saver_;
  std::map<Graph, Function> functions_;
  int depth_ = 0;
};

}  // namespace grapnel

#endif  // GRAPNEL_PLUGINS_FREEZE_VARIABLES_HANDLE_FLOW_H_
