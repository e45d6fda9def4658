#include "nodes.h"

#include <algorithm>

#include "attributes.h"
#include "originals.h"

namespace grapnel {
namespace {

// It records what was inferred, and has no bearing on what is computed.
constexpr std::string_view kRecordedShapes = "_output_shapes";

bool IsMergeable(Node node) {
  if (!node.is_pure() && !node.is("Switch")) return false;
  if (!node.is_rewritable()) return false;
  const size_t outputs = node.output_count();
  for (size_t port = 0; port < outputs; ++port) {
    const DType type = node.output(port).type();
    if (type == DType::kResource || type == DType::kVariant) return false;
  }
  return outputs > 0;
}

// Whether swapping the two inputs leaves every bit of the result. Three addends are rounded in
// their order, strings are joined, and a complex product may use a fused multiply-add.
bool Commutes(Node node) {
  if (node.input_count() != 2 || !(node.is_commutative() || node.op() == "Add")) return false;
  const DType type = WithoutRef(node.input(0).type());
  return type != DType::kString && !IsComplex(type);
}

// The inputs, then the control inputs, in an order that equal nodes share.
void ListEdges(Node node, std::vector<Output>& edges) {
  edges.resize(node.input_count());
  for (size_t slot = 0; slot < edges.size(); ++slot) edges[slot] = node.input(slot);
  if (edges.size() == 2 && edges[1] < edges[0] && Commutes(node)) std::swap(edges[0], edges[1]);
  std::vector<Node> controls = node.control_inputs();
  std::ranges::sort(controls);
  edges.insert(edges.end(), controls.begin(), std::unique(controls.begin(), controls.end()));
}

class NodeTable {
 public:
  // The first node put in that computes what `node` does, which may be `node`.
  Node Find(Node node) {
    ListEdges(node, edges_);
    uint64_t sketch = reinterpret_cast<uintptr_t>(node.op().data());
    for (const Output edge : edges_) sketch = Mix(Mix(sketch, edge.node().index()), edge.port());
    if (const Tensor value = node.output().constant()) sketch = Mix(sketch, Sketch(value));
    return originals_.Find(node, sketch, Hash, [this](Node a, Node b) { return Same(a, b); });
  }

 private:
  static uint64_t Hash(Node node) {
    return Mix(HashAttrs(AttrsWithout(node, kRecordedShapes)), node.device());
  }

  bool Same(Node first, Node node) {
    if (first.op() != node.op() || first.device() != node.device() ||
        first.input_count() != node.input_count() || !first.alive()) {
      return false;
    }
    ListEdges(first, other_edges_);
    return edges_ == other_edges_ &&
           SameAttrs(AttrsWithout(first, kRecordedShapes), AttrsWithout(node, kRecordedShapes));
  }

  Originals<Node> originals_;
  // Those of the node being looked up, and of the one that it is compared with.
  std::vector<Output> edges_;
  std::vector<Output> other_edges_;
};

}  // namespace

void MergeNodes(Graph graph, Context context) {
  NodeTable table;
  int64_t constants = 0;
  int64_t others = 0;
  for (const Node node : graph.Nodes()) {
    if (!IsMergeable(node)) continue;
    const Node original = table.Find(node);
    // A kept duplicate stays as an Identity of the original, which is no gain if it is one already.
    if (original == node || (node.is_kept() && node.is("Identity", "IdentityN"))) continue;
    const bool is_constant = node.op() == "Const";
    if (!graph.ReplaceOutputs(node, original.outputs())) continue;
    ++(is_constant ? constants : others);
    if (node.alive()) table.Find(node);
  }
  if (constants > 0) context.Count("constants merged", constants);
  if (others > 0) context.Count("nodes merged", others);
}

}  // namespace grapnel
