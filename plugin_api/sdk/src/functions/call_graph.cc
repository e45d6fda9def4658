#include "grapnel/sdk/call_graph.hpp"

#include <algorithm>
#include <utility>

namespace grapnel::functions {

std::vector<Node> CallersIn(Graph graph) {
  std::vector<Node> nodes = graph.Nodes().list();
  std::erase_if(nodes, [](Node node) { return !node.calls_functions(); });
  return nodes;
}

CallGraph::CallGraph(Model model) {
  for (const Graph graph : model.graphs()) {
    if (!graph.is_function() || graph.is_pinned()) roots_.push_back(graph);
    for (const Node caller : CallersIn(graph)) {
      for (const Graph callee : caller.callees()) {
        entries_[graph].callees.push_back(callee);
        ++entries_[callee].all_references;
      }
    }
  }
  for (const Graph root : roots_) Visit(root);
}

void CallGraph::Visit(Graph root) {
  std::vector<std::pair<Graph, size_t>> path;
  const auto enter = [&](Graph graph) {
    Entry& entry = entries_[graph];
    entry.is_recursive |= entry.is_open;
    if (std::exchange(entry.is_seen, true)) return;
    entry.is_open = true;
    path.emplace_back(graph, 0);
  };
  enter(root);
  while (!path.empty()) {
    auto& [graph, next] = path.back();
    Entry& entry = entries_[graph];
    if (next < entry.callees.size()) {
      const Graph callee = entry.callees[next++];
      ++entries_[callee].references;
      enter(callee);
    } else {
      entry.is_open = false;
      reachable_.push_back(graph);
      path.pop_back();
    }
  }
}

bool CallGraph::MayCopy(Graph function, int64_t max_growth_bytes) {
  Entry& entry = entries_[function];
  const Body& body = entry.body ? *entry.body : entry.body.emplace(function);
  return body.obstacle.empty() && !body.has_seeded_stream && !body.owns_functions &&
         !entry.is_recursive &&
         body.bytes <= max_growth_bytes / std::max<int64_t>(entry.all_references, 1);
}

void CallGraph::Note(Node node, int change) {
  if (!node.calls_functions()) return;
  for (const Graph callee : node.callees()) {
    entries_[callee].references += change;
    entries_[callee].all_references += change;
  }
}

void CallGraph::RemoveIfUnnamed(Graph function) {
  std::vector<Graph> todo = {function};
  while (!todo.empty()) {
    const Graph graph = todo.back();
    todo.pop_back();
    if (all_references(graph) > 0 || !graph.alive() || graph.is_pinned()) continue;
    for (const Node caller : CallersIn(graph)) {
      Note(caller, -1);
      for (const Graph callee : caller.callees()) todo.push_back(callee);
    }
    Model().RemoveFunction(graph);
  }
}

}  // namespace grapnel::functions
