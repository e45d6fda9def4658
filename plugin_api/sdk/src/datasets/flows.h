// Where the dataset of each stage comes from, and what is done with it.
#ifndef GRAPNEL_SDK_DATASETS_FLOWS_H_
#define GRAPNEL_SDK_DATASETS_FLOWS_H_

#include <map>
#include <set>
#include "datasets/options.h"
#include "grapnel/sdk/call_graph.hpp"

namespace grapnel::datasets {

class Survey::Flows {
 public:
  struct Flow {
    unsigned origin = 0;
    unsigned fate = 0;
    DatasetOptions options;
  };

  Flows(Model model, Rewrite rewrite);

  // Works out the flow of each stage among `nodes`, which come inputs first.
  void Trace(const NodeRange& nodes);
  const Flow& Find(Node stage) const;
  bool HasEffects(Graph function, int depth = 0);
  bool has_in_place_ops() const { return has_in_place_ops_; }
  functions::CallGraph& calls() { return calls_ ? *calls_ : calls_.emplace(Model()); }

 private:
  void FindOrigin(Node stage);
  void FindFate(Node stage);
  unsigned FateThrough(const Use& use, Node stage) const;
  bool HasEffects(Node node, int depth);

  Rewrite rewrite_;
  std::map<Node, Flow> flows_;
  std::map<Graph, bool> effects_;
  std::optional<functions::CallGraph> calls_;
  bool has_in_place_ops_ = false;
  /// The functions that make the dataset of a OneShotIterator.
  std::set<Graph> factories_;
  /// The options of a dataset that escapes could be any in the model.
  unsigned fate_by_any_options_ = 0;
};

}  // namespace grapnel::datasets

#endif  // GRAPNEL_SDK_DATASETS_FLOWS_H_
