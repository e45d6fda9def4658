#include <algorithm>

#include <set>
#include "grapnel/sdk/walks.hpp"

namespace grapnel {
namespace {

// Takes time and memory by the size of the region, not of the graph, since there may be many.
std::vector<Node> InputsFirst(std::set<Node> unseen) {
  std::vector<Node> order;
  std::vector<std::pair<Node, std::vector<Node>>> path;
  const auto enter = [&](Node node) {
    if (unseen.erase(node) == 0) return;
    std::vector<Node> sources = Reversed(Predecessors(node));
    std::erase_if(sources,
                  [](Node source) { return source.is("NextIteration", "RefNextIteration"); });
    path.emplace_back(node, std::move(sources));
  };
  while (!unseen.empty()) {
    for (enter(*unseen.begin()); !path.empty();) {
      auto& [node, sources] = path.back();
      if (sources.empty()) {
        order.push_back(node);
        path.pop_back();
      } else {
        const Node source = sources.back();
        sources.pop_back();
        enter(source);
      }
    }
  }
  return order;
}

template <typename Item>
void KeepFirstOfEach(std::vector<Item>& items) {
  std::set<Item> seen;
  std::erase_if(items, [&](Item item) { return !seen.insert(item).second; });
}

}  // namespace

Region::Region(List<Node> members) {
  const std::set<Node> inside(members.begin(), members.end());
  const auto is_outside = [&](Node node) { return !inside.contains(node); };
  nodes = InputsFirst(inside);
  for (const Node node : nodes) {
    for (const Output input : node.inputs()) {
      if (is_outside(input.node())) inputs.push_back(input);
    }
    std::set<size_t> read_outside;
    for (const Use& use : node.uses()) {
      if (is_outside(use.reader)) read_outside.insert(use.port);
    }
    for (const Output output : node.outputs()) {
      if (output.is_kept()) read_outside.insert(output.port());
    }
    for (const size_t port : read_outside) outputs.push_back(node.output(port));
    std::ranges::copy_if(node.control_inputs(), std::back_inserter(control_inputs), is_outside);
    std::ranges::copy_if(node.control_readers(), std::back_inserter(control_readers), is_outside);
  }
  KeepFirstOfEach(inputs);
  KeepFirstOfEach(control_inputs);
  KeepFirstOfEach(control_readers);
}

Region Region::Between(List<Output> inputs, List<Output> outputs) {
  const std::set<Output> cut(inputs.begin(), inputs.end());
  NodeSet members;
  const auto enter = [&](Output tensor) {
    if (!cut.contains(tensor)) members.Insert(tensor.node());
  };
  for (const Output output : outputs) enter(output);
  for (size_t next = 0; next < members.size(); ++next) {
    for (const Output input : members.list()[next].inputs()) enter(input);
  }
  return Region(members.list());
}

bool Region::IsConvex() const {
  std::vector<Node> sources = control_inputs;
  for (const Output input : inputs) sources.push_back(input.node());
  const NodeSet above = Ancestors(sources);
  return std::ranges::none_of(nodes, [&](Node node) { return above.contains(node); });
}

std::vector<Region> ConnectedRegions(Graph graph, const NodePredicate& belongs) {
  const NodeRange all = graph.Nodes();
  NodeMap<bool> is_waiting;
  for (const Node node : all) is_waiting[node] = belongs(node);
  std::vector<Region> regions;
  for (const Node first : all) {
    std::vector<Node> members;
    const auto enter = [&](Node node) {
      if (std::exchange(is_waiting[node], false)) members.push_back(node);
    };
    enter(first);
    for (size_t next = 0; next < members.size(); ++next) {
      for (const Output input : members[next].inputs()) enter(input.node());
      for (const Use& use : members[next].uses()) enter(use.reader);
    }
    if (!members.empty()) regions.emplace_back(members);
  }
  return regions;
}

}  // namespace grapnel
