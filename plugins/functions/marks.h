// Attributes by which a model asks that a call or a function be left as it is.
#ifndef GRAPNEL_PLUGINS_FUNCTIONS_MARKS_H_
#define GRAPNEL_PLUGINS_FUNCTIONS_MARKS_H_

#include <grapnel/graph.hpp>
#include <string_view>

namespace grapnel::functions {

/// Why a pass leaves something alone, as a remark. Empty if nothing is in the way.
using Obstacle = std::string_view;

/// What forbids taking apart a node that calls functions.
Obstacle MarkOn(Node caller);

/// What forbids inlining `function` or changing its signature.
Obstacle MarkOn(Graph function);

}  // namespace grapnel::functions

#endif  // GRAPNEL_PLUGINS_FUNCTIONS_MARKS_H_
