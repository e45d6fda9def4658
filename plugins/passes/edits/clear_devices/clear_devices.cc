// Clears the device of every node, so that the model loads on any machine.
//
// Colocation stays, since it names no device, and some ops need it to be placed rightly.

#include <grapnel/plugin.hpp>

namespace grapnel {
namespace {

struct ClearDevices {
  static constexpr auto kName = "clear_devices";
  static constexpr auto kSummary = "Clears the device of every node.";

  void Run(Graph graph, Context context) const {
    for (const Node node : graph.Nodes()) {
      if (node.device().empty() || node.is("_Feed")) continue;
      node.SetDevice("");
      context.Count("devices cleared");
    }
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("clear_devices", "1.0", grapnel::ClearDevices)
