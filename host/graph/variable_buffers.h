// Which tensors are the very buffer of a reference variable.
//
// An Identity of such a variable copies nothing, so it shows each later update. That is why old
// graphs keep a value with `read * 1`, and why it matters when a node reads such a tensor. A
// resource variable is copied when it is written while shared, so it has no such hazard.
#ifndef GRAPNEL_HOST_GRAPH_VARIABLE_BUFFERS_H_
#define GRAPNEL_HOST_GRAPH_VARIABLE_BUFFERS_H_

#include "host/graph/model.h"

namespace grapnel::host {

// Whether an output of the node may be the buffer of an input.
bool MayBeView(const Node& node);

// For the model as it is when a pass begins. Where it is not sure, it says that a tensor may be.
class VariableBuffers {
 public:
  explicit VariableBuffers(const Model& model);

  bool MayShare(const Graph& graph, Output tensor) const;

 private:
  bool has_variables_ = false;
  // Some call is handed one, so any argument of a function and any result of a call may be one.
  bool reaches_functions_ = false;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_VARIABLE_BUFFERS_H_
