// Folds for per-channel arithmetic that no linear op comes right before.
#ifndef GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_FORWARD_H_
#define GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_FORWARD_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>

#include "affine.h"

namespace grapnel::batch_norms {

// The nodes that scale or shift `source`, each the only reader of the one before.
struct Sequel {
  Sequel(Node source, const Channels& channels);

  Node end() const { return steps.back(); }
  // Whether it shifts by so much more than it scales that it must be there to cancel an offset.
  bool HasLargeOffset() const;

  Node source;
  std::vector<Node> steps;
  Affine affine;
};

// Whether the only reader of `node` has an op that may scale or shift. It asks for no shape.
bool MayHaveSequel(Node node);

// Folds a sequel whose channels come last into the layers that it leads to. Where these pad with
// zeros, one bias stays. Returns false and changes nothing if it leads to anything else.
bool FoldForward(const Sequel& sequel, Context context);

// activations.cc and norms.cc.
void FoldAfterActivations(Graph graph, Context context);
void FoldIntoNorms(Graph graph, Context context);

}  // namespace grapnel::batch_norms

#endif  // GRAPNEL_PLUGINS_FOLD_BATCH_NORMS_FORWARD_H_
