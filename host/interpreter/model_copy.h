// Copies of a model that is being edited. They borrow its names and weights.
#ifndef GRAPNEL_HOST_INTERPRETER_MODEL_COPY_H_
#define GRAPNEL_HOST_INTERPRETER_MODEL_COPY_H_

#include "host/graph/model.h"

namespace grapnel::host {

// The model as the innermost transaction found it. Each graph and node has the id that it had.
std::unique_ptr<Model> CopyAsFound(Model& model);

// Adds the functions that the main graph of `to` calls, at any depth, from `from`.
void CopyCallees(const Model& from, Model& to);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_MODEL_COPY_H_
