// Removes pairs of negations:  Neg(Neg(x))  ->  x
#include <grapnel/plugin.hpp>

struct DoubleNegation {
  static constexpr auto kName = "acme.double_negation";
  static constexpr auto kSummary = "Removes pairs of negations.";

  void Run(grapnel::Graph graph, grapnel::Context context) const {
    for (grapnel::Node outer : graph.NodesWithOp("Neg")) {
      const grapnel::Node inner = outer.input(0).node();
      if (inner.op() != "Neg") continue;
      if (graph.Replace(outer, inner.input(0))) context.Count("pairs removed");
    }
  }
};

GRAPNEL_PLUGIN("acme", "1.0", DoubleNegation)
