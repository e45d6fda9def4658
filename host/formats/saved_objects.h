// What the object graph of a SavedModel says about the main graph and the checkpoint.
#ifndef GRAPNEL_HOST_FORMATS_SAVED_OBJECTS_H_
#define GRAPNEL_HOST_FORMATS_SAVED_OBJECTS_H_

#include <map>

#include "host/graph/model.h"

namespace tensorflow {
class SavedObjectGraph;
}  // namespace tensorflow

namespace grapnel::host {

// The key under which a checkpoint holds the objects that it was written from.
inline constexpr std::string_view kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";

// A node of the main graph that a call passes where tf.saved_model.load passes this object.
struct Capture {
  NodeId node;
  int32_t object;
};
std::vector<Capture> FindCaptures(const Model& model, const tensorflow::SavedObjectGraph& objects);

// The key of each variable's value, by its object. `saved` is what lies under kObjectGraphKey.
std::map<int32_t, std::string> KeysOfObjects(const tensorflow::SavedObjectGraph& objects,
                                             std::string_view saved);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_SAVED_OBJECTS_H_
