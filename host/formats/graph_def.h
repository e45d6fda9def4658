// A binary GraphDef to a Model and back.
#ifndef GRAPNEL_HOST_FORMATS_GRAPH_DEF_H_
#define GRAPNEL_HOST_FORMATS_GRAPH_DEF_H_

#include "host/graph/model.h"

namespace grapnel::host {

// Into an empty model, which then points into `proto`.
absl::Status ReadGraphDef(std::string_view proto, Model& model);

// The result borrows from the model.
WireWriter WriteGraphDef(const Model& model);

// Whether GRAPNEL_PART_DEBUG_INFO may hold anything. A SavedModel may have it beside the graph.
bool MayHaveDebugInfo(const Model& model);

// How the main graph spells an edge: "name", "name:1" or "^name".
struct TensorName {
  explicit TensorName(std::string_view text);

  std::string_view node;
  int32_t port = 0;
  bool has_port = false;
};
std::string FormatEdge(const Graph& graph, Output edge);

// An _Arg node holds its entry of `resource_arg_unique_id` under this name.
inline constexpr std::string_view kResourceIdAttr = "_resource_arg_unique_id";

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_GRAPH_DEF_H_
