#include "host/formats/variable_collection.h"

#include <map>

#include "host/formats/graph_def.h"
#include "host/formats/message.h"
#include "host/formats/saver.h"
#include "proto/checkpoint.pb.h"

namespace grapnel::host {
namespace {

// A node that gives the value of the variable. A reference does that itself.
std::string AddSnapshot(const Graph& graph, const Node& variable, WireWriter& graph_def) {
  if (variable.output_type(0) != GRAPNEL_DT_RESOURCE) return std::string(variable.name);
  for (const Use use : variable.uses) {
    const Node& reader = graph[use.reader];
    if (reader.op == "ReadVariableOp" && reader.edges.size() == 1) return std::string(reader.name);
  }
  std::string name = Concat(variable.name, "/Read/ReadVariableOp");
  while (graph.Find(name) != kNoNode) name += '_';
  WireWriter node;
  node.Bytes(tensorflow::NodeDef::kNameFieldNumber, name);
  node.Bytes(tensorflow::NodeDef::kOpFieldNumber, "ReadVariableOp");
  node.Bytes(tensorflow::NodeDef::kInputFieldNumber, variable.name);
  variable.attr("dtype")->WriteEntry(tensorflow::NodeDef::kAttrFieldNumber, "dtype", node);
  graph_def.Message(tensorflow::GraphDef::kNodeFieldNumber, node);
  return name;
}

// TensorFlow gives the listed node a new variable, which a namesake in a function would not see.
std::map<VariableName, int> CountNodesOfVariables(const Model& model) {
  std::map<VariableName, int> counts;
  for (const Graph* graph : model.Graphs()) {
    for (NodeId id = 0; id < graph->capacity(); ++id) {
      if (IsVariable((*graph)[id])) ++counts[VariableNameOf((*graph)[id])];
    }
  }
  return counts;
}

}  // namespace

void RelistVariables(const Model& model, tensorflow::CollectionDef& listed, WireWriter& graph_def) {
  const Graph& graph = model.main();
  const NodeId restore_op = RestoreOpOf(model);
  // By name, since the order of the nodes differs from one run to the next.
  std::map<std::string_view, tensorflow::VariableDef> entries;
  for (const std::string& bytes : listed.bytes_list().value()) {
    tensorflow::VariableDef entry;
    if (!entry.ParseFromString(bytes)) continue;
    const NodeId id = graph.Find(TensorName(entry.variable_name()).node);
    if (id != kNoNode && IsVariable(graph[id])) entries[graph[id].name] = std::move(entry);
  }
  if (restore_op != kNoNode) {
    std::map<VariableName, int> counts = CountNodesOfVariables(model);
    for (const auto& [home, id, place] : FindRestorations(model)) {
      if (home == &graph && IsVariable(graph[id]) && counts[VariableNameOf(graph[id])] == 1)
        entries[graph[id].name].set_variable_name(Concat(graph[id].name, ":0"));
    }
  }
  listed.Clear();
  for (auto& [name, entry] : entries) {
    const Node& variable = graph[graph.Find(name)];
    const auto is_there = [&](const std::string& tensor) {
      return graph.Find(TensorName(tensor).node) != kNoNode;
    };
    entry.set_is_resource(variable.output_type(0) == GRAPNEL_DT_RESOURCE);
    entry.set_snapshot_name(AddSnapshot(graph, variable, graph_def) + ":0");
    entry.clear_initial_value_name();
    if (!is_there(entry.initializer_name()))
      entry.set_initializer_name(
          std::string(restore_op != kNoNode ? graph[restore_op].name : name));
    listed.mutable_bytes_list()->add_value(SerializeDeterministically(entry));
  }
}

}  // namespace grapnel::host
