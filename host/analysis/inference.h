// Shape inference: the facts of every tensor of one graph, given those of its arguments.
#ifndef GRAPNEL_HOST_ANALYSIS_INFERENCE_H_
#define GRAPNEL_HOST_ANALYSIS_INFERENCE_H_

#include <map>

#include "host/analysis/handlers.h"

namespace grapnel::host {

class Inference {
 public:
  // Arguments that are left out are unknown.
  Inference(Analysis& analysis, const Graph& graph, FactsList arguments);

  const Graph& graph() const { return graph_; }
  const FactsList& arguments() const { return arguments_; }

  // Brings the whole graph up to date. Only edited nodes and what they change are looked at.
  void Update();
  // Brings just this tensor's node up to date, with those of its inputs that are known to be stale.
  const Facts* Of(Output tensor);
  // As it was last inferred, or unknown.
  const Facts* Peek(Output tensor) const;
  // Has the next update look at every node that calls a function.
  void ForgetCalls();

  // The facts of the results of a call. Symbols that are the function's own become unknown.
  FactsList InferCall(NodeId caller, const Graph& function, FactsList arguments);
  // What `caller` last passed to `function`, or null.
  const FactsList* ArgumentsPassed(NodeId caller, GraphId function) const;

 private:
  struct Entry {
    // The node's stamp when it was inferred, or 0 if an input has changed since.
    uint32_t seen = 0;
    absl::InlinedVector<const Facts*, 1> outputs;
  };

  bool IsStale(NodeId id) const { return entries_[id].seen != graph_[id].stamp; }
  bool Sweep();
  void Infer(NodeId id);
  void Compute(const Node& node, OpCall& call);
  void ComputeFeed(const Node& node, OpCall& call);
  void ComputeLoopMerge(const Node& node, OpCall& call);
  void FoldSmallValues(const Node& node, OpCall& call);
  const Facts* WithSymbols(const Facts* facts, const Node& node, size_t port);

  Analysis& analysis_;
  FactsPool& pool_;
  const Graph& graph_;
  FactsList arguments_;
  LargeVector<Entry> entries_;
  std::map<std::pair<NodeId, GraphId>, FactsList> passed_;
  uint32_t updated_at_ = 0;
  // While sweeping, a loop's Merge trusts its first input until the back edge says otherwise.
  bool optimistic_ = false;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_ANALYSIS_INFERENCE_H_
