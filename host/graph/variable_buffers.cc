#include "host/graph/variable_buffers.h"

#include <algorithm>

namespace grapnel::host {
namespace {

// The edges that a search may follow.
constexpr int kBufferBudget = 96;

// Their kernels hand on the buffer of the first input, always or when the part is aligned.
constexpr std::string_view kViews[] = {
    "Bitcast",         "CheckNumerics", "CheckNumericsV2", "EnsureShape", "ExpandDims",
    "PreventGradient", "Print",         "Reshape",         "Slice",       "SplitV",
    "Squeeze",         "StopGradient",  "StridedSlice",    "Unpack"};

std::span<const Edge> SourcesOfView(const Node& node, int32_t port) {
  const std::span<const Edge> inputs = node.inputs();
  if (inputs.empty() || node.is_opaque()) return {};
  if (node.role() == Role::kMerge) return port == 0 ? inputs : inputs.first(0);
  if (node.op == "IdentityN") return inputs.subspan(std::min<size_t>(port, inputs.size() - 1), 1);
  if (node.op == "Split") return inputs.last(1);
  const bool hands_on = node.role() == Role::kIdentity || node.role() == Role::kFeed ||
                        IsControlFlow(node.role()) ||
                        std::ranges::count(kViews, node.op.view()) > 0;
  return inputs.first(hands_on ? 1 : 0);
}

}  // namespace

bool MayBeView(const Node& node) { return !SourcesOfView(node, 0).empty(); }

VariableBuffers::VariableBuffers(const Model& model) {
  const Graph& main = model.main();
  for (const char* op : {"Variable", "VariableV2", "TemporaryVariable"}) {
    has_variables_ |= !main.WithOp(Symbol(op)).empty();
  }
  for (NodeId id = 0; has_variables_ && !reaches_functions_ && id < main.capacity(); ++id) {
    const auto shares = [&](Output input) { return MayShare(main, input); };
    reaches_functions_ = main[id].calls_functions && std::ranges::any_of(main[id].inputs(), shares);
  }
}

bool VariableBuffers::MayShare(const Graph& graph, Output tensor) const {
  if (!has_variables_) return false;
  absl::InlinedVector<Output, 8> reached = {tensor};
  for (size_t next = 0; next < reached.size(); ++next) {
    const Output at = reached[next];
    const Node& node = graph[at.node];
    if (IsRef(graph.TypeOf(at))) return true;
    if (reaches_functions_ && (node.role() == Role::kArg || node.calls_functions)) return true;
    for (const Output source : SourcesOfView(node, at.port)) {
      if (reached.size() == kBufferBudget) return true;
      if (std::ranges::count(reached, source) == 0) reached.push_back(source);
    }
  }
  return false;
}

}  // namespace grapnel::host
