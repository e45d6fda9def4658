// One rewrite out of all that a pass made, small enough to be drawn.
#ifndef GRAPNEL_HOST_CLI_REWRITE_SAMPLE_H_
#define GRAPNEL_HOST_CLI_REWRITE_SAMPLE_H_

#include "host/cli/drawing.h"
#include "host/graph/model.h"

namespace grapnel::host {

struct RewriteSample {
  Drawing before;
  Drawing after;
  // Empty in the main graph.
  std::string function;
  // The nodes that this rewrite edited, and those of them that are drawn.
  size_t edited = 0;
  size_t drawn = 0;
};

// From the edits of the innermost transaction. Nothing if no node differs.
std::optional<RewriteSample> SampleRewrite(Model& model);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_REWRITE_SAMPLE_H_
