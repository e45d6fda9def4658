// Updates of variables whose values reach no result, such as the moving averages of a batch norm
// that uses the statistics of its batch.
#ifndef GRAPNEL_PLUGINS_FREEZE_VARIABLES_DEAD_WRITES_H_
#define GRAPNEL_PLUGINS_FREEZE_VARIABLES_DEAD_WRITES_H_

#include "reach.h"

namespace grapnel {

// Removes those of the main graph that `used` holds, and returns how many there were. `roots` are
// the nodes that `used` was found from, and `saver` touches the variables that are sure to be
// loaded.
int64_t RemoveDeadWrites(Graph main, const std::vector<Node>& roots, const Reach& used,
                         const Reach& saver);

}  // namespace grapnel

#endif  // GRAPNEL_PLUGINS_FREEZE_VARIABLES_DEAD_WRITES_H_
