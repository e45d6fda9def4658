// Passes that show what the SDK's partitioner does with every op but Softmax and Identity.

#include <grapnel/plugin.hpp>
#include <grapnel/sdk/partition.hpp>

namespace {

using namespace grapnel;

bool Supports(Node node) { return !node.is("Softmax", "Identity") && !node.calls_functions(); }

struct ListAll {
  static constexpr auto kName = "regions.list";
  static constexpr auto kSummary = "Says which nodes each region holds.";

  void Run(Graph graph, Context context) const {
    for (const std::vector<Node>& members : Partition(graph, Supports)) {
      std::string text = "region";
      for (const Node node : members) text.append(" ").append(node.name());
      context.Remark({}, text);
    }
  }
};

struct OutlineAll {
  static constexpr auto kName = "regions.outline";
  static constexpr auto kSummary = "Turns each region into a call.";

  void Run(Model model, Context context) const {
    const auto build = [](const Region& region) { return Outline(region, "region"); };
    for (const Graph graph : model.graphs())
      context.Count("regions", ReplaceRegions(graph, Supports, build));
  }
};

struct Compile {
  static constexpr auto kName = "regions.compile";
  static constexpr auto kSummary = "Turns each region into an op, with its engine in a side file.";
  static constexpr auto kGivesUp = "the model needs a kernel for Engine";

  void Run(Graph graph, Context context) const {
    const auto supports = [](Node node) { return Supports(node) && !node.is("Engine"); };
    ReplaceRegions(graph, supports, [&](const Region& region) {
      const Node last = region.nodes.back();
      std::string engine;
      for (const Node node : region.nodes) engine.append(node.op()).append("\n");
      const std::string file = std::string(last.name()) + ".engine";
      context.SetSideFile(file, engine);
      // Its side file must go with it.
      if (region.nodes.size() == 1) return Node();
      std::vector<DType> types;
      for (const Output output : region.outputs) types.push_back(output.type());
      return Builder(last).Op("Engine", region.inputs,
                              {{"file", Attr::String(file)}, {"Tout", Attr::Types(types)}});
    });
  }
};

constexpr OpSignature kEngine = {
    "Engine(inputs: Tin) -> (outputs: Tout) {Tin: list(type), Tout: list(type), file: string}"};

}  // namespace

GRAPNEL_PLUGIN("regions", "1.0", ListAll, OutlineAll, Compile, kEngine)
