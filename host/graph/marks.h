// Marks: the attributes by which TensorFlow's later stages treat a node specially, and what they
// mean for a rewrite.
#ifndef GRAPNEL_HOST_GRAPH_MARKS_H_
#define GRAPNEL_HOST_GRAPH_MARKS_H_

#include "host/graph/graph.h"

namespace grapnel::host {

enum Mark : uint8_t {
  // Which XLA or TPU cluster it lies in. A node that takes its place must lie there too.
  kClusterMark = 1 << 0,
  // A compiler looks for this very node.
  kBoundaryMark = 1 << 1,
  // Either of the two, with a value that asks for compilation.
  kCompiledMark = 1 << 2,
  kGradientMark = 1 << 3,
  kProtectedMark = 1 << 4,
};

// The kinds of Mark that an attribute of a node or a function is.
uint8_t MarksOf(const Attr& attr);

// Whether a node that takes the place of one with this attribute gets it too.
bool IsInherited(const Attr& attr);

// A pass has put it there for TensorFlow's rewrites to leave. Nothing else needs it, or feeds it.
bool IsFence(const Node& node);

// Whether the attributes of a function ask for it to be compiled.
bool IsMarkedForXla(const Graph& function);
bool ShareCluster(const Node& a, const Node& b);
// Whether XLA compiles whatever is put there.
bool IsCompiledDevice(std::string_view device);

// The one answer to "may it be rewritten": all GRAPNEL_OBSTACLE_* of the node.
uint32_t ObstaclesOf(const Graph& graph, const Node& node);
// The first of them, in words.
std::string_view ExplainObstacles(uint32_t obstacles);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_MARKS_H_
