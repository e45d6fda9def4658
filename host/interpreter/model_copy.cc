#include "host/interpreter/model_copy.h"

#include <algorithm>

namespace grapnel::host {
namespace {

using NodeStates = std::vector<std::pair<NodeId, NodeData>>;

NodeStates StatesOf(const Graph& graph) {
  NodeStates states;
  states.reserve(graph.capacity());
  for (NodeId id = 0; id < graph.capacity(); ++id) states.emplace_back(id, graph[id]);
  return states;
}

void Fill(Graph& graph, NodeStates states) {
  graph.Reserve(states.size());
  graph.Resize(states.size());
  graph.Assign(states);
}

// A node whose op is a function has its types only once that function has its nodes.
void RetypeCalls(Model& model) {
  for (Graph* graph : model.Graphs()) {
    for (NodeId id = 0; id < graph->capacity(); ++id) {
      if ((*graph)[id].alive && model.FindFunction((*graph)[id].op) != nullptr)
        graph->Edit(id, [](NodeData& /*unchanged*/) {});
    }
  }
}

}  // namespace

std::unique_ptr<Model> CopyAsFound(Model& model) {
  auto copy = std::make_unique<Model>(model.ops());
  copy->producer = model.producer;
  copy->is_meta_graph = model.is_meta_graph;
  copy->may_be_trained = model.may_be_trained;
  copy->checkpoint = model.checkpoint;
  copy->Resize(model.capacity());
  const std::span<const Journal::GraphRecord> edited = model.journal().graphs();
  absl::flat_hash_map<GraphId, const GraphData*> found;
  for (const Journal::GraphRecord& record : edited) found.try_emplace(record.graph, &record.before);
  const std::vector<Journal::NodeRecord> touched = model.journal().Touched();
  for (GraphId id = 0; id < model.capacity(); ++id) {
    const GraphData& data = found.contains(id) ? *found[id] : model[id].data();
    if (!data.alive) continue;
    (*copy)[id].SetData(data);
    NodeStates states = StatesOf(model[id]);
    for (auto record = std::ranges::lower_bound(touched, id, {}, &Journal::NodeRecord::graph);
         record != touched.end() && record->graph == id; ++record) {
      states[record->id].second = record->before != nullptr ? *record->before : NodeData();
    }
    Fill((*copy)[id], std::move(states));
  }
  RetypeCalls(*copy);
  for (const Root& root : model.roots()) {
    if (root.entry == GRAPNEL_ENTRY_RESTORE) copy->AddRoot(root);
  }
  return copy;
}

void CopyCallees(const Model& from, Model& to) {
  for (GraphId next = kMainGraph; next < to.capacity(); ++next) {
    const auto copy = [&](Symbol name) {
      const Graph* function = from.FindFunction(name);
      if (function != nullptr && to.FindFunction(name) == nullptr)
        Fill(to.AddFunction(function->data()), StatesOf(*function));
    };
    for (NodeId id = 0; id < to[next].capacity(); ++id) {
      if (!to[next][id].alive) continue;
      copy(to[next][id].op);
      ForEachCallee(to[next][id], copy);
    }
  }
  RetypeCalls(to);
}

}  // namespace grapnel::host
