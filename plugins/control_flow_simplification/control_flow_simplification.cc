// Simplifies branches and loops, in both of TensorFlow's forms.
//
//   y = If(Const true, x) {then_branch: @negate, else_branch: @square}  ->  y = Neg(x)
//
// dead_branches.h and frame_rules.h give the rules for Switch and Merge, and functional_rules.h
// those for If, Case and While, each with why it holds and when it declines.
#include <grapnel/plugin.hpp>

#include "control_flow_simplification/dead_branches.h"
#include "control_flow_simplification/frame_rules.h"
#include "control_flow_simplification/functional_rules.h"
#include "functions/dependence.h"

namespace grapnel::flow {
namespace {

// A selector that is no scalar counts by whether it has elements, so those are left alone.
std::optional<int64_t> ConstantSelector(Output selector) {
  const Tensor value = selector.constant();
  return value && value.rank() == 0 ? value.single_int() : std::nullopt;
}

std::optional<int64_t> InferredSelector(Output selector) {
  if (selector.constant()) return ConstantSelector(selector);
  const Facts facts = selector.facts();
  if (facts.rank() != 0 || !facts.scalar().known()) return std::nullopt;
  return facts.scalar().value();
}

struct ControlFlowSimplification {
  static constexpr auto kName = "control_flow_simplification";
  static constexpr auto kSummary =
      "Removes dead branches, unused loop variables and repeated work in loops.";

  void Describe(Options& options) {
    options.Add("max_growth_bytes", max_growth_bytes,
                "The most that the copies of one shared function may add to the file.", 0,
                kMaxTensorBytes);
  }

  void Run(Model model, Context context) const {
    // What is inferred of a function's arguments goes by their positions, so it is asked for only
    // until the first signature may have changed.
    while (Sweep(model, context, false)) {
    }
    while (!model.functions().empty() && Sweep(model, context, true)) {
    }
  }

  bool Sweep(Model model, Context context, bool edits_signatures) const {
    const SelectorValue value_of = edits_signatures ? ConstantSelector : InferredSelector;
    std::optional<functions::CallGraph> calls;
    if (!model.functions().empty()) calls.emplace(model);
    bool changed = false;
    // Callers first, so that nothing is copied into a branch that is about to be copied itself.
    const std::vector<Graph> graphs = calls ? calls->reachable() : std::vector{model.main()};
    for (const Graph graph : functions::Reversed(graphs)) {
      if (graph.is_function() && (!graph.alive() || graph.is_opaque())) continue;
      changed |= RemoveDeadBranches(graph, value_of, context);
      while (SimplifyFrameLoops(graph, context)) changed = true;
      if (!calls) continue;
      if (graph.is_function() && !graph.is_pinned()) {
        changed |= ReleaseIdleControlOutputs(graph, context);
      }
      const FunctionalRules rules = {*calls, context, max_growth_bytes};
      while (rules.Resolve(graph, value_of)) changed = true;
      if (edits_signatures) changed |= rules.Narrow(graph);
    }
    return changed;
  }

  int64_t max_growth_bytes = int64_t{1} << 17;
};

}  // namespace
}  // namespace grapnel::flow

GRAPNEL_PLUGIN("control_flow_simplification", "1.0", grapnel::flow::ControlFlowSimplification)
