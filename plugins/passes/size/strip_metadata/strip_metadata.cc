// Drops what a file records about a graph and no run needs: stack traces, the names that nodes once
// had, and shapes that TensorFlow works out again as it imports the graph.
//
// A recorded shape stays where it may be all that a loader knows: on an unknown op, an op with
// state or a function, an argument, and a result.
#include <grapnel/plugin.hpp>

namespace grapnel {
namespace {

struct StripMetadata {
  static constexpr auto kName = "strip_metadata";
  static constexpr auto kSummary = "Drops debug data, and recorded shapes that nothing needs.";

  void Run(Model model, Context context) const {
    model.Detach(GRAPNEL_PART_DEBUG_INFO);
    for (const Graph graph : model.graphs()) {
      for (const Node node : graph.Nodes()) {
        if (!node.own_attr("_output_shapes") || node.is_kept() || node.calls_functions()) continue;
        if (!node.is_pure() && !node.is_control_flow()) continue;
        node.SetAttr("_output_shapes", {});
        context.Count("recorded shapes dropped");
      }
    }
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("strip_metadata", "1.0", grapnel::StripMetadata)
