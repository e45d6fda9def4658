// Two models drawn as one, by what differs.
#ifndef GRAPNEL_HOST_CLI_CHANGE_DRAWING_H_
#define GRAPNEL_HOST_CLI_CHANGE_DRAWING_H_

#include "host/cli/drawing.h"
#include "host/graph/graph.h"

namespace grapnel::host {

struct NodeChange {
  // Either may be null, for a function that only the other model has.
  const Graph* before;
  const Graph* after;
  std::string_view name;
  Edit edit;
};

// The first of `changes`, and then their neighbours, up to `most` nodes in all.
Drawing DrawChanges(std::span<const NodeChange> changes, size_t most);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_CHANGE_DRAWING_H_
