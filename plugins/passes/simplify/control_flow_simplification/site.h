// An If, Case or While node together with its functions, and editing their signatures in step.
#ifndef GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_SITE_H_
#define GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_SITE_H_

#include <grapnel/context.hpp>
#include <optional>
#include <vector>

#include <grapnel/sdk/call_graph.hpp>

namespace grapnel::flow {

/// What the rules share during one sweep over a model.
struct Library {
  functions::CallGraph& calls;
  Context context;
  /// The most that the copies of one function may add to the file.
  int64_t max_growth_bytes;
};

class Site {
 public:
  /// None for any other node, and for one that does not fit its functions.
  static std::optional<Site> Of(Node node);

  Node node() const { return node_; }
  bool is_loop() const { return first_argument_ == 0; }
  /// The branches in the order of a Case, or the body and then the predicate.
  const std::vector<Graph>& functions() const { return functions_; }
  /// The functions whose results are the outputs of the node.
  std::span<const Graph> producers() const {
    return std::span(functions_).first(is_loop() ? 1 : functions_.size());
  }
  size_t argument_count() const { return node_.input_count() - first_argument_; }
  Output argument(size_t index) const { return node_.input(first_argument_ + index); }

  /// Replaces each function that others use by a copy, so that it may be edited.
  void Own(functions::CallGraph& calls);

  // These need the functions to be owned.

  /// Drops the arguments and outputs that are not marked. The functions must no longer read those
  /// arguments, and nothing those outputs.
  void Narrow(const std::vector<bool>& arguments, const std::vector<bool>& outputs) const;
  /// Adds loop variables that stay `values`, and returns their arguments in the body.
  std::vector<Node> AddInvariants(const std::vector<Output>& values) const;

 private:
  Site(Node node, std::vector<Graph> functions, size_t first_argument)
      : node_(node), functions_(std::move(functions)), first_argument_(first_argument) {}

  void NarrowAttrs(const std::vector<bool>& arguments, const std::vector<bool>& outputs) const;

  Node node_;
  std::vector<Graph> functions_;
  size_t first_argument_;
};

/// The sites among `nodes`.
std::vector<Site> SitesAmong(const std::vector<Node>& nodes);
std::vector<Site> SitesIn(Graph graph);

/// Whether `loop` makes a first trip, if constants decide it.
std::optional<bool> Enters(const Site& loop);
/// Whether constants decide that `loop` makes no second trip.
bool StopsAfterOneTrip(const Site& loop);

}  // namespace grapnel::flow

#endif  // GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_SITE_H_
