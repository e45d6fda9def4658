#include "host/graph/journal.h"

#include <algorithm>
#include <map>

#include "host/graph/model.h"

namespace grapnel::host {

void Journal::Begin() {
  open_.push_back(
      {++last_serial_, nodes_.size(), states_.size(), graphs_.size(), model_.capacity()});
}

void Journal::Commit() {
  open_.pop_back();
  if (!open_.empty()) return;
  for (const NodeRecord& record : nodes_) {
    Graph& graph = model_[record.graph];
    if (!graph[record.id].alive) graph.Release(record.id);
  }
  nodes_.clear();
  states_.clear();
  graphs_.clear();
}

void Journal::Rollback() {
  struct Undo {
    std::vector<std::pair<NodeId, NodeData>> states;
    NodeId first_added = kNoNode;
  };
  const Mark mark = open_.back();
  undoing_ = true;
  // Functions come back first, since the type of a call depends on its callee.
  for (; graphs_.size() > mark.graphs; graphs_.pop_back()) {
    model_[graphs_.back().graph].SetData(std::move(graphs_.back().before));
  }
  std::map<GraphId, Undo, std::greater<>> undos;
  for (; nodes_.size() > mark.nodes; nodes_.pop_back()) {
    const NodeRecord& record = nodes_.back();
    Undo& undo = undos[record.graph];
    undo.states.emplace_back(record.id, record.before != nullptr ? *record.before : NodeData());
    if (record.before == nullptr) undo.first_added = record.id;
  }
  for (auto& [id, undo] : undos) {
    model_[id].Assign(undo.states);
    if (undo.first_added != kNoNode) model_[id].Resize(undo.first_added);
  }
  model_.Resize(mark.graph_count);
  states_.resize(mark.states);
  undoing_ = false;
  open_.pop_back();
}

std::vector<Journal::NodeRecord> Journal::Touched() const {
  std::vector<NodeRecord> records(nodes().begin(), nodes().end());
  const auto key = [](const NodeRecord& record) {
    return uint64_t{record.graph} << 32 | record.id;
  };
  std::ranges::stable_sort(records, {}, key);
  const auto same = [&](const NodeRecord& a, const NodeRecord& b) { return key(a) == key(b); };
  records.erase(std::unique(records.begin(), records.end(), same), records.end());
  return records;
}

void Journal::SaveNode(GraphId graph, NodeId id, const NodeData& before) {
  if (recording()) nodes_.push_back({graph, id, &states_.emplace_back(before)});
}

void Journal::NoteNewNode(GraphId graph, NodeId id) {
  if (recording()) nodes_.push_back({graph, id, nullptr});
}

void Journal::SaveGraph(GraphId graph, const GraphData& before) {
  if (recording()) graphs_.push_back({graph, before});
}

}  // namespace grapnel::host
