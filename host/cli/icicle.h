// Predicted time by name scope, as an icicle chart that lies on its side to leave room for names:
// each scope is to the right of the one that holds it, and is as tall as its time.
#ifndef GRAPNEL_HOST_CLI_ICICLE_H_
#define GRAPNEL_HOST_CLI_ICICLE_H_

#include "host/analysis/simulator.h"

namespace grapnel::host {

// HTML, of a size that does not depend on the model's. Empty if nothing takes time.
std::string RenderIcicle(const std::vector<Leaves>& leaves);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_ICICLE_H_
