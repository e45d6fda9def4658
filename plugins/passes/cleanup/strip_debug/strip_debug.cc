// Removes the ops that check or print, and what was computed for them alone.
//
//   CheckNumerics(x), Print(x, data...)  ->  x
//   Assert(condition, data...), PrintV2(text)  ->  nothing
//
// Values do not change, and what waited for such an op goes on waiting for the effects and branches
// behind it. But bad input is no longer caught, so `default` does not run this. A check is any op
// with that trait, a plugin's too, that gives nothing or hands its one input on.

#include <grapnel/plugin.hpp>

namespace grapnel {
namespace {

// A removed node hands what it waited for to its readers, so down a chain of checks the control
// inputs pile up. A node with more than this many is removed on the way back up, when its readers
// are nodes that stay.
constexpr size_t kMostHandedDown = 8;

bool IsPrint(Node node) { return node.is("Print", "PrintV2"); }

bool IsCheck(Node node) {
  if (!node.has(GRAPNEL_TRAIT_CHECKS) || node.has(GRAPNEL_TRAIT_WRITES) || node.calls_functions())
    return false;
  return node.output_count() == 0 ||
         (node.has(GRAPNEL_TRAIT_VIEW) && node.input_count() == 1 && node.output_count() == 1);
}

bool Bypass(Node node) {
  if (node.graph().Replace(node, node.input(0))) return true;
  // The readers of a variable's snapshot cannot be handed the variable itself.
  if (!IsRef(node.input(0).type())) return false;
  node.Mutate("Identity", {node.input(0)});
  return true;
}

void Strip(Node node, Context context) {
  const bool prints = IsPrint(node);
  if (node.output_count() == 0 ? node.graph().ReplaceOutputs(node, {}) : Bypass(node)) {
    context.Count(prints ? "prints removed" : "checks removed");
  }
}

struct StripDebug {
  static constexpr auto kName = "strip_debug";
  static constexpr auto kSummary = "Removes Assert, CheckNumerics and Print ops.";
  static constexpr auto kGivesUp =
      GivesUp{GRAPNEL_GIVES_UP_EFFECTS, "Failed checks raise no error, and nothing is printed."};

  void Run(Graph graph, Context context) const {
    std::vector<Node> later;
    for (const Node node : graph.Nodes()) {
      if (!IsCheck(node) && !IsPrint(node)) continue;
      if (!node.is_rewritable()) {
        context.Decline(node, node.why_not_rewritable());
      } else if (node.control_inputs().size() > kMostHandedDown) {
        later.push_back(node);
      } else {
        Strip(node, context);
      }
    }
    for (auto node = later.rbegin(); node != later.rend(); ++node) {
      if (node->alive()) Strip(*node, context);
    }
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("strip_debug", "1.0", grapnel::StripDebug)
