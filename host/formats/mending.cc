#include "host/formats/mending.h"

#include <algorithm>

#include "host/values/status.h"

namespace grapnel::host {
namespace {

struct Mend {
  std::string_view op;
  std::string_view new_op;
  // The inputs from `first` up to `end` stay inputs, and the rest are waited for.
  uint32_t first;
  uint32_t end;
  // Whether its outputs stand for the variable.
  bool forwards = false;
};

constexpr Mend kMends[] = {
    {"RefSwitch", "Switch", 0, 2, true},     {"Switch", "Switch", 0, 2, true},
    {"RefEnter", "Enter", 0, 1, true},       {"Enter", "Enter", 0, 1, true},
    {"RefIdentity", "Identity", 0, 1, true}, {"Identity", "Identity", 0, 1, true},
    {"Assign", "Identity", 1, 2, true},      {"AssignAdd", "Add", 0, 2, true},
    {"AssignSub", "Sub", 0, 2, true},        {"ReadVariableOp", "Identity", 0, 1},
    {"VariableShape", "Shape", 0, 1},        {"AssignVariableOp", "NoOp", 0, 0},
    {"AssignAddVariableOp", "NoOp", 0, 0},   {"AssignSubVariableOp", "NoOp", 0, 0},
};

bool TakesVariable(const Node& node) {
  if (node.is_opaque() || node.typing->inputs.empty()) return false;
  return node.typing->inputs[0] > GRAPNEL_DT_REF || node.typing->inputs[0] == GRAPNEL_DT_RESOURCE;
}

// A control edge from a Switch would not say which branch.
NodeId AnchorFor(Graph& graph, NodeId reader, Output tensor) {
  if (graph[tensor.node].role() != Role::kSwitch) return tensor.node;
  std::string name = Concat(graph[reader].name, "/anchor");
  while (graph.Find(name) != kNoNode) name += '_';
  NodeData anchor = {.name = graph.model().Save(name), .op = Symbol("Identity")};
  anchor.edges = {tensor};
  anchor.input_count = 1;
  anchor.attrs.Set(Symbol("T"), AttrValue::Type(graph.TypeOf(tensor) % GRAPNEL_DT_REF));
  return graph.Add(std::move(anchor));
}

void Apply(const Mend& mend, Graph& graph, NodeId id) {
  const std::vector<Edge> old(graph[id].edges.begin(), graph[id].edges.end());
  const DType type = graph.TypeOf(old[0]);
  graph.SetEdges(id, std::span(old).subspan(mend.first, mend.end - mend.first),
                 mend.end - mend.first);
  for (uint32_t slot = 0; slot < old.size(); ++slot) {
    if (slot >= mend.first && slot < mend.end) continue;
    const bool is_control = old[slot].port == kControlPort;
    graph.AddControl(id, is_control ? old[slot].node : AnchorFor(graph, id, old[slot]));
  }
  const OpSignature& signature = *graph.model().SignatureOf(Symbol(mend.new_op));
  graph.Edit(id, [&](NodeData& node) {
    node.op = signature.name;
    for (const auto& [name, value] : Attrs(node.attrs)) {
      if (signature.FindAttr(name) == nullptr && name != "_class") node.attrs.Set(name, nullptr);
    }
    if (signature.FindAttr("T") != nullptr) node.attrs.Set(Symbol("T"), AttrValue::Type(type));
  });
}

}  // namespace

std::optional<std::string> MendFrozenVariables(Model& model) {
  Graph& graph = model.main();
  const std::span<const NodeId> constants = graph.WithOp(Symbol("Const"));
  std::vector<std::string> mended;
  for (std::vector<NodeId> todo(constants.begin(), constants.end()); !todo.empty();) {
    const std::vector<Use> uses(graph[todo.back()].uses.begin(), graph[todo.back()].uses.end());
    todo.pop_back();
    for (const Use use : uses) {
      const Node& reader = graph[use.reader];
      const Mend* mend = std::ranges::find(kMends, reader.op.view(), &Mend::op);
      if (use.slot != 0 || mend == std::end(kMends) || !TakesVariable(reader) ||
          reader.input_count != reader.typing->inputs.size() ||
          graph.TypeOf(reader.edges[0]) == GRAPNEL_DT_RESOURCE)
        continue;
      mended.push_back(Describe(graph, use.reader));
      Apply(*mend, graph, use.reader);
      if (mend->forwards) todo.push_back(use.reader);
    }
  }
  if (mended.empty()) return std::nullopt;
  return Concat("a freezer left ", mended.size(),
                " ops that take a constant for a variable, such as ", mended.front(),
                "; they now take its value, and their updates are not stored");
}

}  // namespace grapnel::host
