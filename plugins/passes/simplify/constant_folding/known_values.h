// Integer tensors whose elements shape inference follows, as numbers or as symbols.
#ifndef GRAPNEL_PLUGINS_CONSTANT_FOLDING_KNOWN_VALUES_H_
#define GRAPNEL_PLUGINS_CONSTANT_FOLDING_KNOWN_VALUES_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>

namespace grapnel::folding {

/// Whether inference could follow the node's values. Asking this first spares a graph of floats the
/// cost of inference.
bool HasIntegerOutputs(Node node);

/// Replaces the outputs whose elements are all numbers by constants.
///
///   Shape(x: <?,28,28>)[1]  ->  Const 28
bool FoldKnownValues(Node node, Context context);

/// Replaces a value by an equal one that it was computed from.
///
///   Pack(Shape(x)[0], Shape(x)[1], Const 3)  ->  Shape(x),  if x is <?,?,3>
///
/// Since the node was computed from it, that value exists in the same branch and iteration.
bool BypassShapeChain(Node node, Context context);

}  // namespace grapnel::folding

#endif  // GRAPNEL_PLUGINS_CONSTANT_FOLDING_KNOWN_VALUES_H_
