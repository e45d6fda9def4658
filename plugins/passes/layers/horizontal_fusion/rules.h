// The rules of horizontal_fusion, one to a file.
#ifndef GRAPNEL_PLUGINS_HORIZONTAL_FUSION_RULES_H_
#define GRAPNEL_PLUGINS_HORIZONTAL_FUSION_RULES_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>

namespace grapnel::horizontal {

void FuseGates(Graph graph, Context context);
void FuseLookups(Graph graph, Context context);
void FuseSteps(Graph graph, Context context);
void FuseSiblings(Graph graph, Context context);

}  // namespace grapnel::horizontal

#endif  // GRAPNEL_PLUGINS_HORIZONTAL_FUSION_RULES_H_
