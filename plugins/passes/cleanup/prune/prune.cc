// Removes the nodes and functions that nothing kept needs.
//
// In the main graph, TensorFlow runs only what the fetches reach, so everything else goes, with or
// without state. In a function it may also run every write and check, so those stay, and so do the
// arguments and results. A function stays if it is pinned or if something that stays names it.
//
// A tensor that is always fed needs nothing upstream:
//
//   y = Relu(MatMul(x, w)),  with y fed   ->   y = Placeholder
//
// That is declined if the node is needed for anything else: another output, or a control edge.

#include <algorithm>
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/effects.hpp>
#include <grapnel/sdk/walks.hpp>
#include <set>

namespace grapnel {
namespace {

// Whether a call of its function may run `node` to some effect, though nothing reads it.
bool RunsUnread(Node node) { return node.is("_Arg", "_Retval") || functions::LeavesTrace(node); }

// Whether a Placeholder could stand for all that the outside sees of the origin of `feed`.
bool CanCutAt(Node feed) {
  const Output fed = feed.input(0);
  const Node origin = fed.node();
  if (!feed.attr("always").boolean() || fed.port() != 0 || origin.is_opaque() ||
      origin.is("Placeholder", "_Arg") || IsRef(fed.type()) || origin.frame() != 0) {
    return false;
  }
  for (size_t port = 1; port < origin.output_count(); ++port) {
    if (origin.output(port).is_kept()) return false;
  }
  return true;
}

void CutAt(Node feed) {
  const Node origin = feed.input(0).node();
  const Attr type = Attr::Type(origin.output().type());
  origin.Mutate("Placeholder", {}, {{"dtype", type}, {"shape", Attr::Of(feed.output().shape())}});
  for (const Node source : origin.control_inputs()) origin.RemoveControlInput(source);
  // A control edge from a Placeholder needs no anchor, as one from a feed does.
  for (const Use& use : feed.uses()) use.reader.SetInput(use.slot, origin);
}

// Returns the nodes that are left.
NodeRange PruneNodes(Graph graph, Context context) {
  NodeMap<bool> needed;
  NodeMap<bool> may_be_cut;
  std::vector<Node> cuts;
  for (const Node feed : graph.NodesWithOp("_Feed")) {
    if (!feed.input(0).node().is_kept()) continue;
    // The origin stays in any case, so the walk need not pass through the feed.
    needed[feed] = true;
    if (!CanCutAt(feed)) continue;
    cuts.push_back(feed);
    may_be_cut[feed.input(0).node()] = true;
  }

  NodeRange nodes = graph.Nodes();
  std::vector<Node> roots;
  for (const Node node : nodes) {
    const bool is_root = node.is_kept() || (graph.is_function() && RunsUnread(node));
    if (is_root && !may_be_cut[node]) roots.push_back(node);
  }
  MarkAncestors(std::move(roots), needed);

  for (const Node feed : cuts) {
    if (std::exchange(needed[feed.input(0).node()], true)) continue;
    CutAt(feed);
    context.Count("feeds made placeholders");
  }
  int64_t removed = 0;
  for (const Node node : nodes) {
    if (needed[node]) continue;
    node.Remove();
    ++removed;
  }
  if (removed > 0) context.Count("nodes removed", removed);
  return nodes;
}

std::vector<Graph> FunctionsNamedBy(Node node) {
  std::vector<Graph> named = node.calls_functions() ? node.callees() : std::vector<Graph>();
  if (!node.is_opaque()) return named;
  // An unknown op may name a function in a plain string.
  for (const NamedAttr& attr : node.own_attrs()) {
    for (const std::string_view text : attr.value.strings()) {
      if (const Graph function = Model().FindFunction(text)) named.push_back(function);
    }
  }
  return named;
}

struct Prune {
  static constexpr auto kName = "prune";
  static constexpr auto kSummary = "Removes the nodes and functions that nothing kept needs.";

  void Run(Model model, Context context) const {
    const std::vector<Graph> functions = model.functions();
    std::set<Graph> needed;
    std::vector<Graph> todo = {model.main()};
    std::ranges::copy_if(functions, std::back_inserter(todo), &Graph::is_pinned);
    while (!todo.empty()) {
      const Graph graph = todo.back();
      todo.pop_back();
      if (!needed.insert(graph).second) continue;
      const NodeRange left = PruneNodes(graph, context);
      if (functions.empty()) return;
      for (const Node node : left) {
        std::ranges::copy(FunctionsNamedBy(node), std::back_inserter(todo));
      }
    }
    for (const Graph function : functions) {
      if (needed.contains(function)) continue;
      model.RemoveFunction(function);
      context.Count("functions removed");
    }
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("prune", "1.0", grapnel::Prune)
