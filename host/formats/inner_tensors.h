// --fetch and --feed of a tensor that lies inside a function.
#ifndef GRAPNEL_HOST_FORMATS_INNER_TENSORS_H_
#define GRAPNEL_HOST_FORMATS_INNER_TENSORS_H_

#include "host/formats/model_file.h"

namespace grapnel::host {

// For each feed and fetch that names no node of the main graph but one in a function, gives the
// main graph a tensor of that name. It is threaded as a further argument or result through copies
// of the functions on the one path of calls that reaches it. The names of those calls may stand
// before the node's, each with a slash. Unless just one way of running the model is written, the
// signatures that run the call gain the tensor.
//
// It comes before anything is kept. A name that is found nowhere is left for BindFlags to report.
absl::Status ExposeInnerTensors(LoadedModel& loaded);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_INNER_TENSORS_H_
