// Hides from stock TensorFlow the forms that its own rewrites get wrong.
//
//   MaxPool(Relu(split:1))  ->  MaxPool(Relu(Identity(split:1) {_grappler_do_not_remove: true}))
//
// A pass that builds nodes declines to make such a form. But one may also come about where a node
// between two others goes, where a body is inlined, or through a pass that does not ask. So this
// one runs last, and looks at every edge. The new node hands its input on, so no value changes.

#include <grapnel/plugin.hpp>
#include <grapnel/sdk/forms.hpp>

namespace grapnel {
namespace {

struct FenceForms {
  static constexpr auto kName = "fence_forms";
  static constexpr auto kSummary =
      "Puts an Identity between nodes that TensorFlow's own rewrites would get wrong.";

  void Run(Graph graph, Context context) const {
    for (const Node node : graph.Nodes()) forms::Fence(node, context);
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("fence_forms", "1.0", grapnel::FenceForms)
