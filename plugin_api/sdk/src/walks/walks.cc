#include "grapnel/sdk/walks.hpp"

#include <algorithm>

namespace grapnel {
namespace {

void Mark(std::vector<Node> todo, std::vector<Node> (*neighbours)(Node), NodeMap<bool>& marks) {
  while (!todo.empty()) {
    const Node node = todo.back();
    todo.pop_back();
    if (std::exchange(marks[node], true)) continue;
    for (const Node next : neighbours(node)) todo.push_back(next);
  }
}

NodeSet Closure(List<Node> seeds, std::vector<Node> (*neighbours)(Node),
                const NodePredicate& stop) {
  NodeSet found;
  const auto enter = [&](Node node) {
    if (!found.contains(node) && !(stop && stop(node))) found.Insert(node);
  };
  for (const Node seed : seeds) enter(seed);
  for (size_t next = 0; next < found.size(); ++next) {
    for (const Node node : neighbours(found.list()[next])) enter(node);
  }
  return found;
}

}  // namespace

std::vector<Node> Predecessors(Node node) {
  std::vector<Node> sources = node.control_inputs();
  const size_t count = node.input_count();
  for (size_t slot = 0; slot < count; ++slot) sources.push_back(node.input(slot).node());
  return sources;
}

std::vector<Node> Successors(Node node) {
  std::vector<Node> readers = node.control_readers();
  for (const Use& use : node.uses()) readers.push_back(use.reader);
  return readers;
}

void MarkAncestors(std::vector<Node> seeds, NodeMap<bool>& marks) {
  Mark(std::move(seeds), Predecessors, marks);
}

void MarkDescendants(std::vector<Node> seeds, NodeMap<bool>& marks) {
  Mark(std::move(seeds), Successors, marks);
}

NodeMap<bool> FindAfter(Graph graph, bool (*is_cause)(Node)) {
  std::vector<Node> causes = graph.Nodes().list();
  std::erase_if(causes, std::not_fn(is_cause));
  NodeMap<bool> marks;
  MarkDescendants(std::move(causes), marks);
  return marks;
}

NodeSet Ancestors(List<Node> seeds, const NodePredicate& stop) {
  return Closure(seeds, Predecessors, stop);
}

NodeSet Descendants(List<Node> seeds, const NodePredicate& stop) {
  return Closure(seeds, Successors, stop);
}

bool Reaches(Node from, Node to) {
  bool is_found = false;
  Ancestors({to}, [&](Node node) { return is_found = is_found || node == from; });
  return is_found;
}

}  // namespace grapnel
