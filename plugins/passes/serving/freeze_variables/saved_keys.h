// Which tensor of the checkpoint the saver restores into which variable.
#ifndef GRAPNEL_PLUGINS_FREEZE_VARIABLES_SAVED_KEYS_H_
#define GRAPNEL_PLUGINS_FREEZE_VARIABLES_SAVED_KEYS_H_

#include "reach.h"

namespace grapnel {

// Follows the restore op from each RestoreV2 to the assignment of its result, through calls. A
// variable that is restored from a slice or through a computation has no entry.
std::map<StateName, std::string_view> FindSavedKeys(Graph main, const Reach& restore);

}  // namespace grapnel

#endif  // GRAPNEL_PLUGINS_FREEZE_VARIABLES_SAVED_KEYS_H_
