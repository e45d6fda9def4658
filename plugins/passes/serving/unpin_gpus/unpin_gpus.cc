// Clears the device of each node that is pinned to a GPU, so that the model loads without one.
//
// TensorFlow then places the node itself, on a GPU if there is one. Pins to the CPU stay, since
// they keep an op off a GPU on purpose, and so do pins to other kinds of device.

#include <algorithm>
#include <cctype>
#include <grapnel/plugin.hpp>

namespace grapnel {
namespace {

// In "/job:worker/device:GPU:0", "/gpu:0" or "GPU:0".
bool NamesGpu(std::string_view device) {
  while (!device.empty()) {
    std::string part(device.substr(0, device.find('/')));
    device.remove_prefix(std::min(part.size() + 1, device.size()));
    for (char& letter : part) letter = static_cast<char>(std::tolower(letter & 0xFF));
    if (part.starts_with("device:")) part.erase(0, part.find(':') + 1);
    if (part.substr(0, part.find(':')) == "gpu") return true;
  }
  return false;
}

struct UnpinGpus {
  static constexpr auto kName = "unpin_gpus";
  static constexpr auto kSummary = "Clears the device of each node that is pinned to a GPU.";

  void Run(Graph graph, Context context) const {
    for (const Node node : graph.Nodes()) {
      if (!NamesGpu(node.device()) || node.op() == "_Feed") continue;
      node.SetDevice("");
      context.Count("pins cleared");
    }
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("unpin_gpus", "1.0", grapnel::UnpinGpus)
