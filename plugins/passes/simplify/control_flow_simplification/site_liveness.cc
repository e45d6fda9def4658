// Removes the outputs and arguments that nothing needs, with the code that only they needed.
#include <algorithm>

#include <grapnel/sdk/effects.hpp>
#include "site_editor.h"

namespace grapnel::flow {
namespace {

struct Needs {
  std::vector<NodeMap<bool>> nodes;
  std::vector<bool> arguments;
  std::vector<bool> outputs;
};

// In a loop, to need an argument is to need the result that gives it on the next trip.
Needs FindNeeds(const SiteEditor& editor) {
  const Site& site = editor.site();
  const std::vector<Graph>& graphs = site.functions();
  Needs needs = {std::vector<NodeMap<bool>>(graphs.size()),
                 std::vector<bool>(site.argument_count()),
                 std::vector<bool>(site.node().output_count())};
  std::vector<std::pair<size_t, Node>> todo;
  // TensorFlow runs an effect that only a result waits for, or prunes it, as it does that result.
  for (const Graph function : site.producers()) {
    if (function.is_pure()) continue;
    NodeMap<bool> is_after_trace = FindAfterLooseEffects(function, functions::LeavesTrace);
    for (size_t port = 0; const Node result : function.results()) {
      if (is_after_trace[result]) needs.outputs[port] = true;
      ++port;
    }
  }
  for (size_t port = 0; port < needs.outputs.size(); ++port) {
    if (editor.IsOutputNeeded(port)) needs.outputs[port] = true;
    if (site.is_loop() && needs.outputs[port]) todo.emplace_back(0, editor.arguments()[0][port]);
  }
  for (size_t which = 0; which < graphs.size(); ++which) {
    for (const Node node : graphs[which].Nodes()) {
      const bool is_needed_result =
          node.is("_Retval") &&
          (site.is_loop() ? which == 1 : needs.outputs[node.attr("index").integer()]);
      if (is_needed_result || functions::HasEffects(node) ||
          (node.is_kept() && !node.is("_Arg", "_Retval"))) {
        todo.emplace_back(which, node);
      }
    }
  }
  while (!todo.empty()) {
    const auto [which, node] = todo.back();
    todo.pop_back();
    if (std::exchange(needs.nodes[which][node], true)) continue;
    for (const Node source : Predecessors(node)) todo.emplace_back(which, source);
    if (!node.is("_Arg")) continue;
    const int64_t index = node.attr("index").integer();
    needs.arguments[index] = true;
    if (site.is_loop()) todo.emplace_back(0, editor.results()[index]);
  }
  if (site.is_loop()) needs.outputs = needs.arguments;
  return needs;
}

void RemoveUnneededCode(Graph function, NodeMap<bool>& is_needed, functions::CallGraph& calls) {
  for (const Node node : function.Nodes()) {
    if (is_needed[node] || node.is("_Arg", "_Retval")) continue;
    calls.Note(node, -1);
    node.Remove();
  }
}

}  // namespace

bool RemoveUnused(SiteEditor& editor) {
  const Site& site = editor.site();
  Needs needs = FindNeeds(editor);
  const int64_t arguments = std::ranges::count(needs.arguments, false);
  const int64_t outputs = std::ranges::count(needs.outputs, false);
  // A node that would be left with no outputs is there for its effects, or not for long.
  const bool loses_all = outputs > 0 && outputs == std::ssize(needs.outputs);
  if (arguments + outputs == 0 || loses_all) return false;
  editor.Own();
  // A copy of a function has the same node indices, so the marks hold for it too.
  for (size_t which = 0; const Graph function : site.functions()) {
    RemoveUnneededCode(function, needs.nodes[which++], editor.library().calls);
  }
  site.Narrow(needs.arguments, needs.outputs);
  if (site.is_loop()) {
    editor.Count("unused loop variables removed", arguments);
  } else {
    editor.Count("unused branch arguments removed", arguments);
    editor.Count("unused branch outputs removed", outputs);
  }
  return true;
}

}  // namespace grapnel::flow
