// Putting a copy of a function's body in the place of a node that runs it once.
//
// A call is a barrier: its body starts when all its inputs are there, does not start if one is
// dead, and its outputs appear when every effect of the body is over. Two NoOps keep as much of
// that as can be observed. `start` waits for what the call waited for, and `done` for the effects.
//
// Which effects TensorFlow runs can depend on whether it inlines the call itself. If it does, it
// prunes those that no control output needs and no result that is read. Such a call is left alone.
#ifndef GRAPNEL_SDK_INLINING_HPP_
#define GRAPNEL_SDK_INLINING_HPP_

#include <set>
#include <string>
#include "grapnel/graph.hpp"

namespace grapnel::functions {

/// Why a pass leaves something alone, as a remark. Empty if nothing is in the way.
using Obstacle = std::string_view;

/// What forbids taking apart a node that calls functions.
Obstacle MarkOn(Node caller);

/// What forbids inlining `function` or changing its signature.
Obstacle MarkOn(Graph function);

/// About what a node takes in a file, tensors aside.
inline constexpr int64_t kNodeBytes = 100;

/// About what `node` takes in a file.
int64_t BytesOf(Node node);

/// Whether the arguments and results of `function` have the types of these tensors.
bool Fits(Graph function, List<Output> inputs, List<Output> outputs);

/// A function as it is now, analysed for copying.
struct Body {
  explicit Body(Graph function);

  Graph function;
  /// Inputs first, without the arguments and results.
  std::vector<Node> nodes;
  /// The nodes that have all run only when every effect is over.
  std::vector<Node> last_effects;
  /// Who waits for every node that matters if it runs: each result, the control outputs, and all of
  /// these together.
  std::vector<bool> result_awaits_traces;
  bool controls_await_traces = true;
  bool awaits_traces = true;
  int64_t bytes = 0;
  bool has_control_flow = false;
  /// It draws seeded random numbers. All calls share one stream, and copies would each have one.
  bool has_seeded_stream = false;
  /// It holds a node that `forms::MustOwnFunctions`, whose copies would share them.
  bool owns_functions = false;
  Obstacle obstacle;
};

/// Splices bodies into one graph.
class Splicer {
 public:
  explicit Splicer(Graph graph);

  /// What forbids replacing `site` by `body`, which gets the inputs from `first_argument` on.
  Obstacle Check(Node site, const Body& body, size_t first_argument) const;
  /// Does so, and returns the copies.
  std::vector<Node> Splice(Node site, const Body& body, size_t first_argument);
  /// Whether an input of `site` comes after an effect that TensorFlow may prune.
  bool HasPrunableInput(Node site) const;
  /// Replaces `site` by `values`, which are among its inputs, as if by an empty body.
  void Bypass(Node site, List<Output> values);

 private:
  class Copy;

  bool NeedsPrunableInputs(Node site, const Body& body, size_t first_argument) const;
  bool HoldsPrunableSites(const Body& body) const;
  Node Start(Node site) const;
  void Finish(Node site, List<Output> values, List<Node> waits) const;

  Graph graph_;
  bool has_in_place_ops_;
  // Whether a tensor of the graph can be dead, or lie in a loop.
  bool has_control_flow_;
  std::set<std::string> frames_;
  mutable NodeMap<bool> is_after_prunable_;
  // Functions that are known to run all their effects, whichever of their results is read.
  mutable std::set<Graph> unprunable_;
};

}  // namespace grapnel::functions

#endif  // GRAPNEL_SDK_INLINING_HPP_
