// Laying drawings out with Graphviz's program `dot`.
#ifndef GRAPNEL_HOST_CLI_GRAPHVIZ_H_
#define GRAPNEL_HOST_CLI_GRAPHVIZ_H_

#include <span>

#include "host/cli/drawing.h"
#include "host/values/status.h"

namespace grapnel::host {

// An <svg> element for each, which the page's style sheet colours. The error is fit to be shown in
// their place.
absl::StatusOr<std::vector<std::string>> DrawAsSvg(std::span<const Drawing* const> drawings);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_GRAPHVIZ_H_
