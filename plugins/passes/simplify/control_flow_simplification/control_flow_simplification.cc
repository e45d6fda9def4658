// Simplifies branches and loops, in both of TensorFlow's forms.
//
//   y = If(Const true, x) {then_branch: @negate, else_branch: @square}  ->  y = Neg(x)
//
// dead_branches.h and frame_rules.h give the rules for Switch and Merge, and known_courses.h and
// functional_rules.h those for If, Case and While, each with why it holds and when it declines.
#include <algorithm>
#include <grapnel/plugin.hpp>

#include "dead_branches.h"
#include "frame_rules.h"
#include "functional_rules.h"
#include "known_courses.h"
#include "loop_values.h"
#include "repeat.h"

namespace grapnel::flow {
namespace {

// A selector that is no scalar counts by whether it has elements, so those are left alone.
std::optional<int64_t> ConstantSelector(Output selector) { return ScalarOf(selector.constant()); }

std::optional<int64_t> InferredSelector(Output selector) {
  if (selector.constant()) return ConstantSelector(selector);
  const Facts facts = selector.facts();
  if (facts.rank() != 0 || !facts.scalar().known()) return std::nullopt;
  return facts.scalar().value();
}

// All but the last go from callers to callees, so that nothing is copied into a branch that is
// about to be copied itself.
enum class Stage : uint8_t { kCourses, kSignaturesDown, kSignaturesUp };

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
    Repeat([&] { return Sweep(model, context, Stage::kCourses); });
    // Constants and unused outputs spread from callers to callees, and unused arguments back.
    bool is_down = false;
    Repeat([&] {
      is_down = !is_down;
      return !model.functions().empty() &&
             Sweep(model, context, is_down ? Stage::kSignaturesDown : Stage::kSignaturesUp);
    });
  }

  bool Sweep(Model model, Context context, Stage stage) const {
    const SelectorValue value_of = stage == Stage::kCourses ? InferredSelector : ConstantSelector;
    std::optional<functions::CallGraph> calls;
    if (!model.functions().empty()) calls.emplace(model);
    std::vector<Graph> graphs = calls ? calls->reachable() : std::vector{model.main()};
    if (stage != Stage::kSignaturesUp) std::ranges::reverse(graphs);
    bool changed = false;
    for (const Graph graph : graphs) {
      if (graph.is_function() && (!graph.alive() || graph.is_opaque())) continue;
      changed |= RemoveDeadBranches(graph, value_of, context);
      changed |= Repeat([&] { return SimplifyFrameLoops(graph, context); });
      if (!calls) continue;
      if (graph.is_function() && !graph.is_pinned()) {
        changed |= ReleaseIdleControlOutputs(graph, context);
      }
      const Library library = {*calls, context, max_growth_bytes};
      changed |= FollowKnownCourses(graph, value_of, library);
      if (stage != Stage::kCourses) changed |= SimplifySites(graph, library);
    }
    return changed;
  }

  int64_t max_growth_bytes = int64_t{1} << 17;
};

}  // namespace
}  // namespace grapnel::flow

GRAPNEL_PLUGIN("control_flow_simplification", "1.0", grapnel::flow::ControlFlowSimplification)
