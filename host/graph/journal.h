// The record of edits. It holds the state of each node from before a transaction first touched it,
// which is all that undoing, verifying, and sending a child's edits to its parent need.
#ifndef GRAPNEL_HOST_GRAPH_JOURNAL_H_
#define GRAPNEL_HOST_GRAPH_JOURNAL_H_

#include <deque>

#include "host/graph/graph.h"

namespace grapnel::host {

// Outside any transaction, as while a file is read, nothing is recorded.
class Journal {
 public:
  struct NodeRecord {
    GraphId graph;
    NodeId id;
    // Null for a node that the transaction added.
    const NodeData* before;
  };
  struct GraphRecord {
    GraphId graph;
    GraphData before;
  };

  explicit Journal(Model& model) : model_(model) {}

  // Transactions nest. What an inner one commits, an outer one can still roll back.
  void Begin();
  void Commit();
  void Rollback();
  size_t depth() const { return open_.size(); }
  uint32_t transaction() const { return open_.empty() ? 0 : open_.back().serial; }

  // Of the innermost transaction. A node may have several records, and then the first is oldest.
  std::span<const NodeRecord> nodes() const {
    return std::span(nodes_).subspan(open_.back().nodes);
  }
  std::span<const GraphRecord> graphs() const {
    return std::span(graphs_).subspan(open_.back().graphs);
  }
  bool changed() const { return !nodes().empty() || !graphs().empty(); }
  // The first record of each node that the innermost transaction touched, by graph and id.
  std::vector<NodeRecord> Touched() const;

  void SaveNode(GraphId graph, NodeId id, const NodeData& before);
  void NoteNewNode(GraphId graph, NodeId id);
  void SaveGraph(GraphId graph, const GraphData& before);

 private:
  struct Mark {
    uint32_t serial;
    size_t nodes;
    size_t states;
    size_t graphs;
    GraphId graph_count;
  };

  bool recording() const { return !open_.empty() && !undoing_; }

  Model& model_;
  std::vector<Mark> open_;
  std::vector<NodeRecord> nodes_;
  std::deque<NodeData> states_;
  std::vector<GraphRecord> graphs_;
  uint32_t last_serial_ = 0;
  bool undoing_ = false;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_JOURNAL_H_
