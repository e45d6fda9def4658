// The rules of horizontal_fusion, one to a file.
#ifndef PLUGINS_HORIZONTAL_FUSION_RULES_H_
#define PLUGINS_HORIZONTAL_FUSION_RULES_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>

namespace grapnel::horizontal {

void FuseLookups(Graph graph, Context context);
void FuseSiblings(Graph graph, Context context);

}  // namespace grapnel::horizontal

#endif  // PLUGINS_HORIZONTAL_FUSION_RULES_H_
