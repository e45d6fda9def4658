#include "host/analysis/candidates.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "host/formats/graph_def.h"
#include "host/formats/replacing.h"
#include "host/formats/sha256.h"

namespace grapnel::host {
namespace {

// A form is a few nodes, so a longer path has missed the inputs.
constexpr int kMaxCandidateDepth = 64;

class Excerpt {
 public:
  explicit Excerpt(const Graph& graph) : graph_(graph), model_(graph.model().ops()) {}

  bool AddInput(Output tensor, const Facts& facts) {
    if (!facts.has_whole_shape()) return false;
    const grapnel_shape shape = {facts.sizes.data(), static_cast<int32_t>(facts.sizes.size())};
    NodeData input = {.op = Symbol("Placeholder")};
    input.attrs.Set(Symbol("dtype"), AttrValue::Type(WithoutRef(graph_.TypeOf(tensor))));
    input.attrs.Set(Symbol("shape"), AttrValue::FromItems(GRAPNEL_ATTR_SHAPE, false, &shape, 1));
    inputs_[tensor] = Add(std::move(input));
    return true;
  }

  bool AddOutputs(std::span<const Output> tensors) {
    NodeData outputs = {.name = "outputs", .op = Symbol("IdentityN")};
    std::vector<int64_t> types;
    for (const Output tensor : tensors) {
      if (!Read(tensor, outputs, 0)) return false;
      types.push_back(graph_.TypeOf(tensor));
    }
    outputs.attrs.Set(Symbol("T"),
                      AttrValue::FromItems(GRAPNEL_ATTR_TYPE, true, types.data(), types.size()));
    model_.main().Add(std::move(outputs));
    return true;
  }

  WireWriter Write() const { return WriteGraphDef(model_); }

 private:
  NodeId Add(NodeData node) {
    node.name = model_.Save(Concat("node_", model_.main().capacity()));
    return model_.main().Add(std::move(node));
  }

  // Makes `tensor` the next input of `reader`, and copies what it needs.
  bool Read(Output tensor, NodeData& reader, int depth) {
    ++reader.input_count;
    if (const auto input = inputs_.find(tensor); input != inputs_.end()) {
      reader.edges.emplace_back(Output{input->second});
      return true;
    }
    if (!copies_.contains(tensor.node) && !Copy(tensor.node, depth)) return false;
    reader.edges.emplace_back(Output{copies_[tensor.node], tensor.port});
    return true;
  }

  bool Copy(NodeId id, int depth) {
    const Node& node = graph_[id];
    const bool is_plain = node.role() == Role::kPlain || node.role() == Role::kConst ||
                          node.role() == Role::kIdentity;
    if (depth > kMaxCandidateDepth || !is_plain || node.is_opaque() || node.calls_functions ||
        node.typing->signature->is_stateful) {
      return false;
    }
    NodeData copy = {.op = node.op};
    for (const Attr& attr : node.attrs) {
      if (!attr.name.view().starts_with('_')) copy.attrs.Set(attr.name, attr.value);
    }
    for (const Edge& edge : node.inputs()) {
      if (!Read(edge, copy, depth + 1)) return false;
    }
    copies_[id] = Add(std::move(copy));
    return true;
  }

  const Graph& graph_;
  Model model_;
  std::map<Output, NodeId> inputs_;
  std::map<NodeId, NodeId> copies_;
};

}  // namespace

absl::Status WriteCandidate(const Candidate& candidate, Inference& shapes, const Path& folder) {
  constexpr size_t kDigits = 16;
  const auto is_plain = [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; };
  if (candidate.form.empty() || !std::ranges::all_of(candidate.form, is_plain))
    return Error("named a form ", Quoted(candidate.form), ", which is not letters, digits and _");
  const Path own = folder / Sha256(candidate.region).substr(0, kDigits);
  const Path file = own / Concat(candidate.form, ".pb");
  if (Exists(file)) return absl::OkStatus();
  Excerpt excerpt(shapes.graph());
  for (const Output input : candidate.inputs) {
    if (!excerpt.AddInput(input, *shapes.Of(input))) return absl::OkStatus();
  }
  if (!excerpt.AddOutputs(candidate.outputs)) return absl::OkStatus();
  RETURN_IF_ERROR(ReplaceFile(own / "region.txt", candidate.region));
  const WireWriter graph_def = excerpt.Write();
  return ReplaceFile(file, graph_def.Pieces());
}

}  // namespace grapnel::host
