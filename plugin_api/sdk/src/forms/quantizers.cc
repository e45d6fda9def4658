#include <algorithm>
#include <set>

#include "grapnel/sdk/forms.hpp"

namespace grapnel::forms {
namespace {

constexpr std::string_view kQuantizers[] = {"FakeQuantWithMinMaxArgs",
                                            "FakeQuantWithMinMaxVars",
                                            "FakeQuantWithMinMaxVarsPerChannel",
                                            "QuantizeAndDequantize",
                                            "QuantizeAndDequantizeV2",
                                            "QuantizeAndDequantizeV3",
                                            "QuantizeAndDequantizeV4",
                                            "QuantizeV2",
                                            "UniformQuantize"};

// A search that meets no quantizer in this many edges gives up, so that it takes constant time.
constexpr size_t kMostEdges = 1024;

bool HasQuantizers(Graph graph) {
  return std::ranges::any_of(kQuantizers,
                             [&](std::string_view op) { return !graph.NodesWithOp(op).empty(); });
}

// Whether what `node` reads may go on by another way than its outputs.
bool HandsOn(Node node) {
  return node.calls_functions() || node.is("_Retval") ||
         !(node.is_pure() || node.is_control_flow() || node.is("_Feed"));
}

}  // namespace

bool MustKeepBits(Node node) {
  if (std::ranges::none_of(Model().graphs(), HasQuantizers)) return false;
  std::set<Node> seen = {node};
  size_t edges = 0;
  for (std::vector<Node> todo = {node}; !todo.empty();) {
    const Node at = todo.back();
    todo.pop_back();
    edges += at.use_count();
    if (std::ranges::count(kQuantizers, at.op()) > 0 || HandsOn(at) || edges > kMostEdges)
      return true;
    for (const Use& use : at.uses()) {
      if (seen.insert(use.reader).second) todo.push_back(use.reader);
    }
  }
  return false;
}

bool MustKeepBits(Node node, Context context) {
  if (!MustKeepBits(node)) return false;
  context.Remark(node, "it would round differently, and a quantizer may read the result");
  return true;
}

}  // namespace grapnel::forms
