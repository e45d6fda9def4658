#include "functional_rules.h"

#include <algorithm>

#include <grapnel/sdk/effects.hpp>
#include "repeat.h"
#include "site_editor.h"

namespace grapnel::flow {
namespace {

// The GraphDef version of TensorFlow 2.5, which has all three stateless ops with every attribute.
constexpr int kStatelessSince = 716;

bool MakeStateless(SiteEditor& editor) {
  const Node node = editor.site().node();
  const auto has_effects = [](Graph function) {
    return !function.is_pure() &&
           std::ranges::any_of(function.Nodes().list(), functions::HasEffects);
  };
  if (!node.is("If", "Case", "While") || Model().producer() < kStatelessSince ||
      std::ranges::any_of(editor.site().functions(), has_effects)) {
    return false;
  }
  const auto* op = node.is("If")     ? "StatelessIf"
                   : node.is("Case") ? "StatelessCase"
                                     : "StatelessWhile";
  node.Mutate(op, node.inputs(), node.own_attrs());
  editor.Count("sites made stateless");
  return true;
}

bool IsOffLimits(Graph function) {
  return !functions::MarkOn(function).empty() || functions::HasInPlaceOps(function) ||
         functions::HasControlFlow(function);
}

// Each rule works on the site as it was found, so the first that edits ends the turn.
bool TakeTurn(Node node, const Library& library, bool may_be_dead) {
  std::optional<Site> site = Site::Of(node);
  if (!site || !functions::MarkOn(node).empty() ||
      std::ranges::any_of(site->functions(), IsOffLimits)) {
    return false;
  }
  SiteEditor editor(*std::move(site), library);
  if (MakeStateless(editor) || ForwardInvariants(editor)) return true;
  return editor.MayOwn() && (SinkConstants(editor) || MergeEqualVariables(editor) ||
                             RemoveUnused(editor) || HoistInvariants(editor, may_be_dead));
}

}  // namespace

bool SimplifySites(Graph graph, const Library& library) {
  const std::vector<Site> sites = SitesIn(graph);
  if (sites.empty() || functions::HasInPlaceOps(graph)) return false;
  const bool may_be_dead = functions::HasControlFlow(graph);
  NodeMap<bool> is_after_prunable = functions::FindAfterPrunableEffects(graph);
  bool changed = false;
  // Readers first, since an argument that one site drops may be an output of the one before.
  for (const Site& site : Reversed(sites)) {
    // Whether such an effect runs depends on which arguments and results the site has.
    const auto is_prunable = [&](Output input) { return is_after_prunable[input.node()]; };
    if (std::ranges::any_of(site.node().inputs(), is_prunable)) continue;
    changed |= Repeat([&] { return TakeTurn(site.node(), library, may_be_dead); });
  }
  return changed;
}

bool ReleaseIdleControlOutputs(Graph function, Context context) {
  std::vector<Node> nodes = function.NodesWithOp("Identity", "NoOp", "Const").list();
  std::erase_if(nodes,
                [](Node node) { return !node.is_control_output() || !node.is_rewritable(); });
  if (nodes.empty()) return false;
  NodeMap<bool> is_after_effect = FindAfter(function, functions::HasEffects);
  std::erase_if(nodes, [&](Node node) { return is_after_effect[node]; });
  for (const Node node : nodes) {
    node.SetControlOutput(false);
    context.Count("idle control outputs released");
  }
  return !nodes.empty();
}

}  // namespace grapnel::flow
