// Taking variables out of a saver, so that the checkpoint need not hold them.
#ifndef GRAPNEL_PLUGINS_FREEZE_VARIABLES_TRIMMING_H_
#define GRAPNEL_PLUGINS_FREEZE_VARIABLES_TRIMMING_H_

#include "loading.h"

namespace grapnel {

// The saver goes on to save and restore all else. Returns false and changes nothing if it does more
// with one of `variables`, which are nodes of the main graph, than to read and assign it.
bool TrimSaver(const Loading& loading, const std::vector<Node>& variables);

}  // namespace grapnel

#endif  // GRAPNEL_PLUGINS_FREEZE_VARIABLES_TRIMMING_H_
