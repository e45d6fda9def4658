// A binary GraphDef to a Model and back. The field numbers are those of proto/graph.proto.
#ifndef GRAPNEL_HOST_FORMATS_GRAPH_DEF_H_
#define GRAPNEL_HOST_FORMATS_GRAPH_DEF_H_

#include "host/graph/model.h"

namespace grapnel::host {

// Into an empty model, which then points into `proto`.
absl::Status ReadGraphDef(std::string_view proto, Model& model);

// The result borrows from the model.
WireWriter WriteGraphDef(const Model& model);

// How the main graph spells an edge: "name", "name:1" or "^name".
struct TensorName {
  explicit TensorName(std::string_view text);

  std::string_view node;
  int32_t port = 0;
  bool has_port = false;
};
std::string SpellEdge(const Graph& graph, Output edge);

struct GraphDefField {
  enum : uint32_t { kNode = 1, kLibrary = 2, kVersions = 4 };
};
struct LibraryField {
  enum : uint32_t { kFunction = 1, kGradient = 2, kRegisteredGradient = 3 };
};
struct NodeField {
  enum : uint32_t { kName = 1, kOp = 2, kInput = 3, kDevice = 4, kAttr = 5, kFullType = 7 };
};
struct FunctionField {
  enum : uint32_t {
    kSignature = 1,
    kNode = 3,
    kResult = 4,
    kAttr = 5,
    kControlResult = 6,
    kArgAttr = 7,
    kResourceId = 8
  };
};
struct SignatureField {
  enum : uint32_t { kName = 1, kInput = 2, kOutput = 3, kStateful = 17, kControlOutput = 20 };
};
struct ArgField {
  enum : uint32_t { kName = 1, kType = 3, kIsRef = 16 };
};
// Of a map's entry.
struct EntryField {
  enum : uint32_t { kKey = 1, kValue = 2 };
};

// An _Arg node holds its entry of `resource_arg_unique_id` under this name.
inline constexpr std::string_view kResourceIdAttr = "_resource_arg_unique_id";

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_GRAPH_DEF_H_
