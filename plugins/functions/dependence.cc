#include "functions/dependence.h"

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
  for (const Output input : node.inputs()) sources.push_back(input.node());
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

NodeMap<bool> FindAfterEffects(Graph graph) {
  std::vector<Node> effects = graph.Nodes().list();
  std::erase_if(effects, [](Node node) { return !HasEffects(node); });
  NodeMap<bool> marks;
  MarkDownstream(std::move(effects), marks);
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
