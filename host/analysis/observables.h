// The part of the verifier that compares a model with what it was before a pass: the shapes of its
// fetches, and the effects that each of them waits for. It also holds new nodes to the ranks that
// their ops take. This costs a run of shape inference and two walks over each graph.
#ifndef GRAPNEL_HOST_ANALYSIS_OBSERVABLES_H_
#define GRAPNEL_HOST_ANALYSIS_OBSERVABLES_H_

#include "host/analysis/analysis.h"

namespace grapnel::host {

// The first input of the node that is known to have more axes than its op takes, or also the
// first that may have.
std::optional<size_t> FindInputOfHighRank(Analysis& analysis, const Graph& graph, NodeId id,
                                          bool or_unknown = false);

class Observables {
 public:
  // Before the pass. `given_up` holds its GRAPNEL_GIVES_UP_*.
  Observables(Analysis& analysis, uint32_t given_up);

  // After it, within its transaction and once VerifyEdits has passed.
  absl::Status Verify() const;

 private:
  struct Fetch {
    std::string_view name;
    int32_t port;
    FactsData facts;
  };
  struct Effect {
    NodeId id;
    // The roots that wait for it, as a bit mask. Past 64, roots share bits.
    uint64_t waiters;
    // Whether a right pass may take it away: a call that is inlined, or a node of a dead branch.
    bool may_vanish;
  };

  std::vector<uint64_t> FindWaiters(const Graph& graph) const;
  std::vector<Effect> FindEffects(const Graph& graph) const;
  absl::Status VerifyShapes() const;
  absl::Status VerifyRanks() const;
  absl::Status VerifyEffects(const Graph& graph, std::span<const Effect> effects) const;

  Analysis& analysis_;
  // The kept nodes of the main graph.
  std::vector<std::string_view> roots_;
  std::vector<Fetch> fetches_;
  std::map<GraphId, std::vector<Effect>> effects_;
  // The ops that the model may have given too many axes before.
  absl::flat_hash_set<Symbol> overloaded_ops_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_ANALYSIS_OBSERVABLES_H_
