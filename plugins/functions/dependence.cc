#include "functions/dependence.h"

#include <functional>
#include <utility>

namespace grapnel::functions {
namespace {

void Mark(std::vector<Node> todo, std::vector<Node> (*neighbours)(Node), NodeMap<bool>& marks) {
  while (!todo.empty()) {
    const Node node = todo.back();
    todo.pop_back();
    if (std::exchange(marks[node], true)) continue;
    for (const Node next : neighbours(node)) todo.push_back(next);
  }
}

}  // namespace

std::vector<Node> SourcesOf(Node node) {
  std::vector<Node> sources = node.control_inputs();
  const size_t count = node.input_count();
  for (size_t slot = 0; slot < count; ++slot) sources.push_back(node.input(slot).node());
  return sources;
}

std::vector<Node> ReadersOf(Node node) {
  std::vector<Node> readers = node.control_readers();
  for (const Use& use : node.uses()) readers.push_back(use.reader);
  return readers;
}

void MarkUpstream(std::vector<Node> seeds, NodeMap<bool>& marks) {
  Mark(std::move(seeds), SourcesOf, marks);
}

void MarkDownstream(std::vector<Node> seeds, NodeMap<bool>& marks) {
  Mark(std::move(seeds), ReadersOf, marks);
}

bool HasEffects(Node node) {
  return !node.is_pure() && !node.is_control_flow() && node.op() != "_Feed" &&
         !node.is("_Arg", "_Retval", "Placeholder", "PlaceholderV2", "PlaceholderWithDefault");
}

bool LeavesTrace(Node node) {
  if (node.is_opaque()) return HasEffects(node);
  return HasEffects(node) && !node.op().starts_with("Random") &&
         !node.is("VarHandleOp", "Variable", "VariableV2", "ReadVariableOp", "ResourceGather",
                  "VariableShape", "Identity", "TruncatedNormal");
}

NodeMap<bool> FindAfter(Graph graph, bool (*is_cause)(Node)) {
  std::vector<Node> causes = graph.Nodes().list();
  std::erase_if(causes, std::not_fn(is_cause));
  NodeMap<bool> marks;
  MarkDownstream(std::move(causes), marks);
  return marks;
}

bool IsWorthWaitingFor(Output tensor) {
  // A node without inputs that gives a resource only names it.
  const Node node = tensor.node();
  const bool is_bare_handle =
      tensor.type() == DType::kResource && node.input_count() == 0 && !node.has_control_inputs();
  return !is_bare_handle && node.is_guarded();
}

bool HasControlFlow(Graph graph) {
  return !graph.NodesWithOp("Switch", "RefSwitch", "_SwitchN", "Enter", "RefEnter", "_Recv")
              .empty();
}

bool HasInPlaceOps(Graph graph) {
  return !graph.NodesWithOp("InplaceAdd", "InplaceSub", "InplaceUpdate", "_ParallelConcatUpdate")
              .empty();
}

}  // namespace grapnel::functions
