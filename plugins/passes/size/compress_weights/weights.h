// The constants of a model that are worth a smaller form, and putting such a form in place.
#ifndef GRAPNEL_PLUGINS_COMPRESS_WEIGHTS_WEIGHTS_H_
#define GRAPNEL_PLUGINS_COMPRESS_WEIGHTS_WEIGHTS_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>

#include "encodings.h"

namespace grapnel::compression {

struct Weight {
  Node constant;
  int64_t bytes = 0;
  // Each smaller than the one before, the ops that decode it included. Never empty.
  std::vector<Encoding> forms;
  // Whether only the rows that are looked up are decoded.
  bool decodes_rows = false;
};

// Largest first.
std::vector<Weight> FindWeights(Model model, Context context);

// Whether an earlier run has compressed some.
bool HasCompressedWeights(Model model);

// Returns the nodes that decode it, or none if it stays.
std::vector<Node> Store(const Weight& weight, const Encoding& form);

}  // namespace grapnel::compression

#endif  // GRAPNEL_PLUGINS_COMPRESS_WEIGHTS_WEIGHTS_H_
