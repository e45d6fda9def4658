// What a rewrite must not do for the sake of whatever reads the graph next: stock TensorFlow with
// its own rewrites, TFLite's converter, a gradient or a quantizer.
//
// A form is a node, or a few neighbours, that computes the right value and that such a reader fails
// on all the same. docs/forms.md lists them.
#ifndef GRAPNEL_SDK_FORMS_HPP_
#define GRAPNEL_SDK_FORMS_HPP_

#include "grapnel/context.hpp"
#include "grapnel/graph.hpp"

namespace grapnel::forms {

/// Why `values` should not take the place of the outputs of `node`: a form that their new nodes
/// have, alone or with their neighbours, and that the nodes which would go do not. Empty if there
/// is none. It fits `match::ApplyRules`.
std::string_view Objection(Node node, List<Output> values);

/// `Graph::Replace`, unless there is an objection, which becomes a remark.
bool Replace(Node node, Output value, Context context);

/// Why `nodes` should stay in a function that TensorFlow runs as it is: a form among them that it
/// would fail on elsewhere, and that no fence can hide. Empty if there is none.
std::string_view ObjectionToExposing(List<Node> nodes);

/// Gives `node` the fences that hide its forms from TensorFlow, and takes down those that it no
/// longer needs. A fence is a protected node that hands an input on, and that TensorFlow's rewrites
/// leave. It stops other passes too, so this is called last.
void Fence(Node node, Context context);

/// Whether `node` is a quantizer, or one may read what depends on it. A quantizer turns a change in
/// the last bit into a whole step, so no rewrite of such a node may round differently.
bool MustKeepBits(Node node);

/// The same, with a remark that says so.
bool MustKeepBits(Node node, Context context);

/// Whether `node` is a loop or a branch of a model that can be trained. Its gradient rewrites its
/// functions by name, so it may not come to share one, whether by merging or by being copied.
bool MustOwnFunctions(Node node);

}  // namespace grapnel::forms

#endif  // GRAPNEL_SDK_FORMS_HPP_
