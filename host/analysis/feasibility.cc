#include "host/analysis/feasibility.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "host/formats/saver.h"
#include "host/graph/order.h"

namespace grapnel::host {
namespace {

class Feasibility {
 public:
  explicit Feasibility(Analysis& analysis) : analysis_(analysis) {}

  absl::Status Check(Inference& shapes, std::vector<NodeId> roots, int depth) {
    const Graph& graph = shapes.graph();
    std::vector<bool> needed(graph.capacity());
    while (!roots.empty()) {
      const NodeId id = roots.back();
      roots.pop_back();
      if (needed[id] || graph[id].role() == Role::kFeed) continue;
      needed[id] = true;
      for (const Edge& edge : graph[id].edges) roots.push_back(edge.node);
    }
    // How many branches and loops lie around each node.
    std::vector<int> nesting(graph.capacity());
    for (const NodeId id : std::vector(analysis_.structure().OrderOf(graph).nodes)) {
      const Node& node = graph[id];
      for (const Edge& edge : node.edges) nesting[id] = std::max(nesting[id], nesting[edge.node]);
      if (node.role() == Role::kSwitch) ++nesting[id];
      const auto closes_loop = [&](Output edge) { return graph.IsBackEdge(node, edge); };
      const bool joins = node.role() == Role::kMerge && node.input_count > 1 &&
                         std::ranges::none_of(node.inputs(), closes_loop);
      if ((joins || node.role() == Role::kExit) && nesting[id] > 0) --nesting[id];
      if (needed[id] && nesting[id] == 0) RETURN_IF_ERROR(CheckNode(shapes, id, depth));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status CheckNode(Inference& shapes, NodeId id, int depth) {
    const Node& node = shapes.graph()[id];
    if (node.is_opaque() || node.role() != Role::kPlain) return absl::OkStatus();
    OpCall call = {GRAPNEL_SHAPE_FUNCTION, node.op, node.typing, &node.attrs, &shapes, id};
    for (const Edge& edge : node.inputs()) call.input_facts.push_back(shapes.Of(edge));
    if (const Graph* callee = PlainCallee(analysis_.model(), node)) {
      Inference* body =
          depth < kMaxCallDepth ? analysis_.Instantiate(*callee, call.input_facts) : nullptr;
      if (body == nullptr || !checked_.insert(body).second) return absl::OkStatus();
      return Check(*body, callee->Results(), depth + 1);
    }
    call.output_facts.assign(node.output_count(), analysis_.facts().unknown());
    if (node.calls_functions || analysis_.handlers().Ask(call) == nullptr || call.rejection.empty())
      return absl::OkStatus();
    std::vector<std::string> inputs;
    std::vector<grapnel_dim> letters;
    for (const Facts* facts : call.input_facts) inputs.push_back(FormatFacts(*facts, letters));
    return Error(Describe(shapes.graph(), id), " cannot run: ", call.rejection, "; its inputs are ",
                 absl::StrJoin(inputs, ", "));
  }

  Analysis& analysis_;
  absl::flat_hash_set<const Inference*> checked_;
};

}  // namespace

absl::Status CheckFeasible(Analysis& analysis) {
  const Model& model = analysis.model();
  std::vector<NodeId> fetches;
  for (const Root& root : model.roots()) {
    if (root.entry == GRAPNEL_ENTRY_SERVED) fetches.push_back(model.main().Find(root.name));
  }
  analysis.Refresh();
  RETURN_IF_ERROR(
      Feasibility(analysis).Check(analysis.ShapesOf(model.main()), std::move(fetches), 0));
  return analysis.handlers().TakeFailure();
}

}  // namespace grapnel::host
