// Moves what an accelerator can run onto it, wherever that saves more than the copies cost.

#include <grapnel/plugin.hpp>
#include <grapnel/sdk/partition.hpp>

namespace {

using namespace grapnel;

bool Supports(Node node) {
  return node.is("MatMul", "Conv2D", "BiasAdd", "AddV2", "Mul", "Relu", "Const") &&
         node.output().type() == DType::kFloat && node.device().empty();
}

struct Offload {
  static constexpr auto kName = "npu.offload";
  static constexpr auto kSummary = "Turns regions of supported ops into calls on the NPU.";

  void Run(Model model, Context context) const {
    const auto build = [&](const Region& region) {
      const Node call = Outline(region, "npu_region", "/device:NPU:0");
      if (PredictedGain(region, call) > 0) return call;
      context.Remark(region.nodes.back(), "its region would be no faster on the NPU");
      return Node();
    };
    for (const Graph graph : model.graphs())
      context.Count("regions offloaded", ReplaceRegions(graph, Supports, build));
  }
};

}  // namespace

GRAPNEL_PLUGIN("npu", "1.0", Offload)
