// Comparing attributes by value. Tensors are compared bit for bit, whatever their encoding.
#ifndef GRAPNEL_PLUGINS_COMMON_SUBGRAPH_ELIMINATION_ATTRIBUTES_H_
#define GRAPNEL_PLUGINS_COMMON_SUBGRAPH_ELIMINATION_ATTRIBUTES_H_

#include <grapnel/node.hpp>

namespace grapnel {

// A hash of the type, the shape and the first few elements.
uint64_t Sketch(Tensor tensor);

// The attributes of `node`, with defaults, but for the one named `ignored`.
std::vector<NamedAttr> AttrsWithout(Node node, std::string_view ignored);

uint64_t HashAttrs(const std::vector<NamedAttr>& attrs);
bool SameAttrs(const std::vector<NamedAttr>& a, const std::vector<NamedAttr>& b);

}  // namespace grapnel

#endif  // GRAPNEL_PLUGINS_COMMON_SUBGRAPH_ELIMINATION_ATTRIBUTES_H_
