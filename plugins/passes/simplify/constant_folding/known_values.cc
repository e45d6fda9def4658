#include "known_values.h"

#include <algorithm>

namespace grapnel::folding {
namespace {

// Shape arithmetic is shallow. The bound keeps the search from growing with the graph.
constexpr size_t kMostAncestors = 32;

bool IsFollowed(DType type) {
  return type == DType::kInt32 || type == DType::kInt64 || type == DType::kBool;
}

Tensor KnownValue(Output output) {
  const Facts facts = output.facts();
  const auto values = facts.ints();
  if (!values || !IsFollowed(output.type()) || !facts.shape().known()) return {};
  const std::vector<int64_t> dims = facts.shape().sizes();
  if (output.type() != DType::kBool) return Tensor::Ints(output.type(), dims, *values);
  const auto [tensor, flags] = Tensor::Allocate<bool>(DType::kBool, dims);
  for (size_t i = 0; i < flags.size(); ++i) flags[i] = (*values)[i] != 0;
  return tensor;
}

// What the constants of a branch or loop wait for. Folding it would only call for another.
bool IsAnchor(Node node) {
  const Node source = node.input(0).node();
  return node.is("Identity") && (source.is_control_flow() || source.is("_Feed"));
}

}  // namespace

bool HasIntegerOutputs(Node node) {
  return node.output_count() != 0 && IsFollowed(node.output().type());
}

bool FoldKnownValues(Node node, Context context) {
  if (IsAnchor(node)) return false;
  std::vector<Output> outputs(node.output_count());
  std::vector<size_t> unknown;
  bool found = false;
  for (size_t port = 0; port < outputs.size(); ++port) {
    const Output output = node.output(port);
    if (output.use_count() == 0 && !output.is_kept()) continue;
    if (const Tensor value = KnownValue(output)) {
      outputs[port] = Builder(node).Const(value);
      found = true;
    } else {
      unknown.push_back(port);
    }
  }
  // If the readers of a part had to go on waiting for the node, nothing would be gained.
  if (!found || (!unknown.empty() && (node.is_guarded() || node.is_kept()))) return false;
  // A copy supplies the other outputs, as for `batch, height, width = Unpack(Shape(x))`.
  const Node rest = unknown.empty() ? Node() : Builder(node).Copy(node, node.inputs());
  for (const size_t port : unknown) outputs[port] = rest.output(port);
  if (!node.graph().ReplaceOutputs(node, outputs)) return false;
  context.Count("known values folded");
  return true;
}

bool BypassShapeChain(Node node, Context context) {
  if (node.output_count() != 1 || node.is("Identity")) return false;
  const Facts facts = node.output().facts();
  const auto values = facts.values();
  const auto is_named = [](Dim value) { return value.known() || value.is_symbol(); };
  if (!values || !std::ranges::all_of(*values, is_named)) return false;

  std::vector<Output> ancestors = node.inputs();
  for (size_t i = 0; i < std::min(ancestors.size(), kMostAncestors); ++i) {
    const Output ancestor = ancestors[i];
    if (!IsFollowed(ancestor.type()) || ancestor.constant()) continue;
    if (ancestor.type() == node.output().type() && ancestor.facts() == facts) {
      if (!node.graph().Replace(node, ancestor)) return false;
      context.Count("shape chains bypassed");
      return true;
    }
    const Node source = ancestor.node();
    if (!source.is_pure() || source.input_count() > kMostAncestors) continue;
    for (const Output input : source.inputs()) {
      if (!input.constant()) ancestors.push_back(input);
    }
  }
  return false;
}

}  // namespace grapnel::folding
