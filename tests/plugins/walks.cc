// Says in remarks what the SDK's walks find, for the cases in tests/sdk.

#include <grapnel/plugin.hpp>
#include <grapnel/sdk/walks.hpp>

namespace {

using namespace grapnel;

template <typename Items>
std::string Names(const Items& items) {
  std::string text;
  for (const Output item : items) text.append(" ").append(item.node().name());
  return text;
}

std::string Describe(const Region& region) {
  return Names(region.nodes) + "; reads" + Names(region.inputs) + "; gives" +
         Names(region.outputs) + "; waits for" + Names(region.control_inputs) + "; awaited by" +
         Names(region.control_readers) + (region.IsConvex() ? "; convex" : "; not convex");
}

struct Walks {
  static constexpr auto kName = "walks";
  static constexpr auto kSummary = "Walks between the nodes `from` and `to`, and joins the AddV2s.";

  void Run(Graph graph, Context context) const {
    const Node from = graph.Find("from");
    const Node to = graph.Find("to");
    const auto is_wall = [](Node node) { return node.name() == "wall"; };
    context.Remark(to, "ancestors" + Names(Ancestors({to})));
    context.Remark(to, "ancestors up to the wall" + Names(Ancestors({to}, is_wall)));
    context.Remark(from, "descendants" + Names(Descendants({from})));
    context.Remark(from, Reaches(from, to) ? "reaches" : "does not reach");
    context.Remark(to, Reaches(to, from) ? "reaches" : "does not reach");
    context.Remark(to, "between" + Describe(Region::Between({from}, {to})));
    for (const Region& region : ConnectedRegions(graph, [](Node n) { return n.is("AddV2"); })) {
      context.Remark({}, "region" + Describe(region));
    }
  }
};

}  // namespace

GRAPNEL_PLUGIN("walks", "1.0", Walks)
