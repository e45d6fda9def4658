// The body of a function, as the passes that copy it need to know it.
#ifndef GRAPNEL_PLUGINS_FUNCTIONS_BODY_H_
#define GRAPNEL_PLUGINS_FUNCTIONS_BODY_H_

#include <vector>

#include "functions/marks.h"

namespace grapnel::functions {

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
  int64_t bytes = 0;
  bool has_control_flow = false;
  /// It draws seeded random numbers. All calls share one stream, and copies would each have one.
  bool has_seeded_stream = false;
  Obstacle obstacle;
};

}  // namespace grapnel::functions

#endif  // GRAPNEL_PLUGINS_FUNCTIONS_BODY_H_
