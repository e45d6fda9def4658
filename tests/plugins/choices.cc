// A pass that offers two forms of a product with a constant, and leaves the choice to the cost
// model.

#include <grapnel/plugin.hpp>
#include <grapnel/sdk/choice.hpp>

namespace {

using namespace grapnel;

struct Regroup {
  static constexpr auto kName = "choices.regroup";
  static constexpr auto kSummary = "Turns (a b) c into a (b c) where that is predicted to pay.";

  void Run(Graph graph, Context context) const {
    for (const Node outer : graph.NodesWithOp("MatMul")) {
      const Node inner = outer.input(0).node();
      if (!inner.is("MatMul")) continue;
      const auto regroup = [&] {
        const Builder build(outer);
        const Node right = build.Op("MatMul", {inner.input(1), outer.input(1)});
        return graph.Replace(outer, build.Op("MatMul", {inner.input(0), right}));
      };
      if (!forms::Choose({inner, outer}, {{"right_first", forms::Needs::kPrediction, regroup}})
               .empty())
        context.Count("regrouped");
    }
  }
};

}  // namespace

GRAPNEL_PLUGIN("choices", "1.0", Regroup)
