// Follows the batch from the inputs through a model and its calls, and collects the edits that let
// it have any size.
#ifndef GRAPNEL_PASSES_SET_BATCH_SIZE_SURVEY_H_
#define GRAPNEL_PASSES_SET_BATCH_SIZE_SURVEY_H_

#include <deque>

#include "site.h"

namespace grapnel::batching {

// One call of a function that the batch reaches, or the main graph.
struct Activation {
  Graph graph;
  // The activation that calls it, by which node, and as which item of which attribute. The name is
  // empty for a node that has the function as its op.
  size_t parent = 0;
  Node caller = {};
  std::string_view attribute = {};
  size_t item = 0;
  std::vector<std::pair<Node, Edit>> edits = {};
};

struct Survey {
  // It leaves the model as it is. The first axis of each of `inputs` has the size `batch`.
  Survey(Model model, List<Node> inputs, int64_t batch);

  // Each after its parent.
  std::deque<Activation> activations;
  // A node at which rows may mix, and why. Empty if there is none.
  std::string objection_of_served;
  // The same, among the nodes that are kept and not served.
  std::string objection_of_others;
};

}  // namespace grapnel::batching

#endif  // GRAPNEL_PASSES_SET_BATCH_SIZE_SURVEY_H_
