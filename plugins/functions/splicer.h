// Putting a copy of a function's body in the place of a node that runs it once.
//
// A call is a barrier: its body starts when all its inputs are there, does not start if one is
// dead, and its outputs appear when every effect of the body is over. Two NoOps keep as much of
// that as can be observed. `start` waits for what the call waited for, and `done` for the effects.
#ifndef GRAPNEL_PLUGINS_FUNCTIONS_SPLICER_H_
#define GRAPNEL_PLUGINS_FUNCTIONS_SPLICER_H_

#include <set>
#include <string>
#include <vector>

#include "functions/body.h"

namespace grapnel::functions {

/// Splices bodies into one graph.
class Splicer {
 public:
  explicit Splicer(Graph graph);

  /// What forbids replacing `site` by `body`, which gets the inputs from `first_argument` on.
  Obstacle Check(Node site, const Body& body, size_t first_argument) const;
  /// Does so, and returns the copies.
  std::vector<Node> Splice(Node site, const Body& body, size_t first_argument);
  /// Replaces `site` by `values`, which are among its inputs, as if by an empty body.
  void Bypass(Node site, List<Output> values);

 private:
  class Copy;

  Node Start(Node site) const;
  void Finish(Node site, List<Output> values, List<Node> waits) const;

  Graph graph_;
  bool has_in_place_ops_;
  bool has_reference_variables_;
  // Whether a tensor of the graph can be dead, or lie in a loop.
  bool has_control_flow_;
  std::set<std::string> frames_;
};

}  // namespace grapnel::functions

#endif  // GRAPNEL_PLUGINS_FUNCTIONS_SPLICER_H_
