// Removes the nodes and functions that nothing kept needs.
//
// In the main graph, TensorFlow runs only what the fetches reach, so everything else goes, with or
// without state. In a function it may also run every write and check, so those stay, and so do the
// arguments and results. A function stays if it is pinned or if something that stays names it.
//
// A tensor that is always fed needs nothing upstream:
//
//   y = Relu(MatMul(x, w)),  with y fed   ->   y = Placeholder
//   n = IteratorGetNext(i),  with n:1 fed  ->   n = IdentityN(Placeholder, Placeholder)
//
// That is declined if the node is needed for anything else: an output that is not fed, or a control
// edge.

#include <algorithm>
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/effects.hpp>
#include <grapnel/sdk/walks.hpp>
#include <map>
#include <set>

namespace grapnel {
namespace {

// Whether a call of its function may run `node` to some effect, though nothing reads it.
bool RunsUnread(Node node) { return node.is("_Arg", "_Retval") || functions::LeavesTrace(node); }

// The tensors of one node that are always fed, by their port.
using Feeds = std::map<size_t, Node>;

// Whether Placeholders could stand for all that the outside sees of `origin`.
bool CanCutAt(Node origin, const Feeds& feeds) {
  if (origin.is_opaque() || origin.is("Placeholder", "_Arg") || origin.frame() != 0) return false;
  const auto is_placeholder = [](Output input) { return input.node().is("Placeholder"); };
  if (origin.is("IdentityN") && !origin.has_control_inputs() &&
      std::ranges::all_of(origin.inputs(), is_placeholder))
    return false;
  return std::ranges::all_of(origin.outputs(), [&](Output output) {
    const bool remains = output.port() <= feeds.rbegin()->first;
    return !(remains && IsRef(output.type())) &&
           (feeds.contains(output.port()) || !output.is_kept());
  });
}

// What --shape says, else what is inferred.
std::vector<NamedAttr> PlaceholderAttrs(Output output, const Feeds& feeds) {
  const auto feed = feeds.find(output.port());
  const Shape given = feed != feeds.end() ? feed->second.attr("shape").shape() : Shape::Unknown();
  const Shape shape = given.has_rank() ? given : output.shape();
  // In the oldest graphs a scalar's shape means any shape, which does no harm.
  return {{"dtype", Attr::Type(output.type())}, {"shape", Attr::Of(shape)}};
}

void CutAt(Node origin, const Feeds& feeds) {
  const size_t last_port = feeds.rbegin()->first;
  if (last_port == 0) {
    origin.Mutate("Placeholder", {}, PlaceholderAttrs(origin, feeds));
    // A control edge from a Placeholder needs no anchor, as one from a feed does.
    for (const Use& use : feeds.at(0).uses()) use.reader.SetInput(use.slot, origin);
  } else {
    std::vector<Output> inputs;
    for (size_t port = 0; port <= last_port; ++port) {
      inputs.emplace_back(
          Builder(origin).Op("Placeholder", {}, PlaceholderAttrs(origin.output(port), feeds)));
    }
    origin.Mutate("IdentityN", inputs);
  }
  for (const Node source : origin.control_inputs()) origin.RemoveControlInput(source);
}

// Returns the nodes that are left.
NodeRange PruneNodes(Graph graph, Context context) {
  NodeMap<bool> needed;
  NodeMap<bool> may_be_cut;
  std::map<Node, Feeds> cuts;
  for (const Node feed : graph.NodesWithOp("_Feed")) {
    const Output fed = feed.input(0);
    if (!fed.node().is_kept()) continue;
    // The origin stays in any case, so the walk need not pass through the feed.
    needed[feed] = true;
    if (feed.attr("always").boolean()) cuts[fed.node()][fed.port()] = feed;
  }
  std::erase_if(cuts, [](const auto& cut) { return !CanCutAt(cut.first, cut.second); });
  for (const auto& cut : cuts) may_be_cut[cut.first] = true;

  NodeRange nodes = graph.Nodes();
  std::vector<Node> roots;
  for (const Node node : nodes) {
    const bool is_root = node.is_kept() || (graph.is_function() && RunsUnread(node));
    if (is_root && !may_be_cut[node]) roots.push_back(node);
  }
  MarkAncestors(std::move(roots), needed);

  for (const auto& [origin, feeds] : cuts) {
    if (std::exchange(needed[origin], true)) continue;
    CutAt(origin, feeds);
    context.Count("feeds made placeholders", std::ssize(feeds));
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
