// Computes before a While what its body computes from invariants alone, and passes that in.
#include <algorithm>

#include <grapnel/sdk/effects.hpp>
#include "loop_values.h"
#include "site_editor.h"

namespace grapnel::flow {
namespace {

// The nodes of the body that can be computed before the loop, inputs first.
std::vector<Node> FindHoistable(SiteEditor& editor, bool is_sure_to_run) {
  const Site& site = editor.site();
  NodeMap<bool> is_invariant;
  for (size_t index = 0; index < site.argument_count(); ++index) {
    // A reference would be read at another time.
    const Output value = site.argument(index);
    is_invariant[editor.arguments()[0][index]] =
        editor.IsInvariant(index) && value.type() == editor.arguments()[0][index].output().type();
  }
  std::vector<Node> found;
  for (const Node node : site.functions()[0].Nodes()) {
    const std::vector<Output> inputs = node.inputs();
    const auto stays = [&](Output input) { return is_invariant[input.node()]; };
    const auto is_at_hand = [&](Output input) {
      return stays(input) ||
             (IsPortableConstant(input, node) && !input.node().has_control_inputs());
    };
    if (node.has_control_inputs() || std::ranges::none_of(inputs, stays) ||
        !std::ranges::all_of(inputs, is_at_hand) || !IsHoistable(node, is_sure_to_run)) {
      continue;
    }
    is_invariant[node] = true;
    found.push_back(node);
  }
  return found;
}

// For each of `nodes`, its copy before the loop.
NodeMap<Output> CopyOut(const SiteEditor& editor, const std::vector<Node>& nodes) {
  const Node loop = editor.site().node();
  const std::string scope = std::string(loop.name()) + "/";
  const auto copy_out = [&](Node node, List<Output> inputs) {
    const Node copy =
        loop.graph().Copy(scope + std::string(node.name()), node, inputs, {{"_class", {}}});
    if (node.device().empty()) copy.SetDevice(loop.device());
    return copy;
  };
  NodeMap<Output> outside;
  for (size_t slot = 0; const Node argument : editor.arguments()[0]) {
    outside[argument] = loop.input(slot++);
  }
  for (const Node node : nodes) {
    std::vector<Output> inputs = node.inputs();
    for (Output& input : inputs) {
      input = input.constant() ? copy_out(input.node(), {}) : outside[input.node()];
    }
    outside[node] = copy_out(node, inputs);
  }
  return outside;
}

}  // namespace

bool HoistInvariants(SiteEditor& editor, bool may_be_dead) {
  const Site& site = editor.site();
  if (!site.is_loop() || Model().is_trainable() || site.node().is_kept()) return false;
  const bool is_sure_to_run = !may_be_dead && !site.node().has_control_inputs() &&
                              site.functions()[1].is_pure() && Enters(site) == true;
  if (FindHoistable(editor, is_sure_to_run).empty()) return false;
  editor.Own();

  const std::vector<Node> nodes = FindHoistable(editor, is_sure_to_run);
  NodeMap<Output> outside = CopyOut(editor, nodes);
  std::vector<Output> values;
  std::vector<std::vector<Use>> uses;
  for (const Node node : Reversed(nodes)) {
    if (node.use_count() > 0) {
      values.push_back(outside[node]);
      uses.push_back(node.uses());
    }
    const std::vector<Node> sources = Predecessors(node);
    node.Remove();
    for (const Node source : sources) {
      if (source.is("Const")) RemoveIfUnread(source);
    }
  }
  for (size_t i = 0; const Node argument : site.AddInvariants(values)) {
    for (const Use& use : uses[i++]) use.reader.SetInput(use.slot, argument);
  }
  editor.Count("loop invariants hoisted", std::ssize(nodes));
  return true;
}

}  // namespace grapnel::flow
