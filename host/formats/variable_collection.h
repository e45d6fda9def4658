// The collection "variables" of a MetaGraph that has lost its objects and its other collections.
#ifndef GRAPNEL_HOST_FORMATS_VARIABLE_COLLECTION_H_
#define GRAPNEL_HOST_FORMATS_VARIABLE_COLLECTION_H_

#include "host/graph/model.h"

namespace tensorflow {
class CollectionDef;
}  // namespace tensorflow

namespace grapnel::host {

// Cuts `listed` down to the variables that `model` still has, and adds those that its saver
// restores. By this list tf.saved_model.load gives each loaded model variables of its own, and
// saves them again. The entries need a node that reads each, which is added to `graph_def`.
void RelistVariables(const Model& model, tensorflow::CollectionDef& listed, WireWriter& graph_def);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_VARIABLE_COLLECTION_H_
