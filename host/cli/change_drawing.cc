#include "host/cli/change_drawing.h"

#include <map>

namespace grapnel::host {
namespace {

using NamedEdge = std::pair<std::string_view, Drawing::Arrow::Kind>;

const Node* NodeNamed(const Graph* graph, std::string_view name) {
  const NodeId id = graph != nullptr ? graph->Find(name) : kNoNode;
  return id != kNoNode ? &(*graph)[id] : nullptr;
}

std::set<NamedEdge> EdgesInto(const Graph* graph, std::string_view name) {
  std::set<NamedEdge> edges;
  const Node* node = NodeNamed(graph, name);
  if (node == nullptr) return edges;
  for (const Edge& edge : node->edges) {
    const Node& source = (*graph)[edge.node];
    edges.emplace(source.role() == Role::kFeed ? (*graph)[source.edges[0].node].name : source.name,
                  edge.port == kControlPort ? Drawing::Arrow::kControl : Drawing::Arrow::kData);
  }
  return edges;
}

std::string_view FunctionOf(const NodeChange& change) {
  return (change.after != nullptr ? change.after : change.before)->data().name.view();
}

class ChangeDrawing {
 public:
  explicit ChangeDrawing(size_t most) : most_(most) {}

  void Add(const NodeChange& change) {
    if (nodes_.size() == most_ ||
        !boxes_.try_emplace({FunctionOf(change), change.name}, nodes_.size()).second)
      return;
    nodes_.push_back(change);
  }

  void AddNeighbours(const NodeChange& change) {
    for (const Graph* graph : {change.before, change.after}) {
      const Node* node = NodeNamed(graph, change.name);
      if (node == nullptr) continue;
      for (const NamedEdge& edge : EdgesInto(graph, change.name))
        Add({change.before, change.after, edge.first, Edit::kNone});
      for (const Use& use : node->uses) {
        const Node& reader = (*graph)[use.reader];
        if (reader.role() != Role::kFeed)
          Add({change.before, change.after, reader.name, Edit::kNone});
      }
    }
  }

  Drawing Finish() const {
    Drawing drawing;
    for (const NodeChange& node : nodes_) {
      AddArrowsInto(node, drawing);
      const Node* before = NodeNamed(node.before, node.name);
      const Node* after = NodeNamed(node.after, node.name);
      const bool has_new_op = before != nullptr && after != nullptr && before->op != after->op;
      drawing.boxes.push_back({.op = std::string((after != nullptr ? after : before)->op.view()),
                               .name = std::string(node.name),
                               .detail = has_new_op ? Concat("was ", before->op) : "",
                               .function = std::string(FunctionOf(node)),
                               .edit = node.edit});
    }
    return drawing;
  }

 private:
  // The node's box is the next one.
  void AddArrowsInto(const NodeChange& node, Drawing& drawing) const {
    std::map<NamedEdge, Edit> edges;
    for (const NamedEdge& edge : EdgesInto(node.before, node.name)) edges[edge] = Edit::kRemoved;
    for (const NamedEdge& edge : EdgesInto(node.after, node.name)) {
      const auto [entry, is_new] = edges.try_emplace(edge, Edit::kAdded);
      if (!is_new) entry->second = Edit::kNone;
    }
    for (const auto& [edge, edit] : edges) {
      if (const auto source = boxes_.find({FunctionOf(node), edge.first}); source != boxes_.end())
        drawing.arrows.insert({source->second, drawing.boxes.size(), edge.second, edit});
    }
  }

  size_t most_;
  std::vector<NodeChange> nodes_;
  // By function and name.
  std::map<std::pair<std::string_view, std::string_view>, size_t> boxes_;
};

}  // namespace

Drawing DrawChanges(std::span<const NodeChange> changes, size_t most) {
  ChangeDrawing parts(most);
  const auto drawn = changes.first(std::min(most, changes.size()));
  for (const NodeChange& change : drawn) parts.Add(change);
  for (const NodeChange& change : drawn) parts.AddNeighbours(change);
  Drawing drawing = parts.Finish();
  drawing.caption = "Removed in red, added in green, changed in yellow";
  if (changes.size() > most)
    drawing.caption += Concat(". The first ", most, " of ", changes.size(), " nodes that differ");
  return drawing;
}

}  // namespace grapnel::host
