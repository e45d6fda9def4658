#include "host/graph/editor.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "host/graph/colocation.h"
#include "host/graph/marks.h"
#include "host/graph/ties.h"
#include "host/values/suggestions.h"
#include "host/values/wire.h"
#include "proto/graph.pb.h"

namespace grapnel::host {
namespace {

// TensorFlow takes [A-Za-z0-9.][A-Za-z0-9_./>-]* for a node, and `extra` is the part of that
// allowed.
std::string Sanitized(std::string_view wanted, std::string_view extra) {
  std::string name(wanted);
  for (char& letter : name) {
    if (!absl::ascii_isalnum(letter) && extra.find(letter) == std::string::npos) letter = '_';
  }
  return name;
}

DTypes TypesOf(const Graph& graph, std::span<const Output> outputs) {
  DTypes types;
  for (const Output output : outputs) types.push_back(graph.TypeOf(output));
  return types;
}

// What a file records about a node's outputs is stale once the node computes something else.
void ForgetOutputs(NodeData& node) {
  static const Symbol kOutputShapes("_output_shapes");
  node.attrs.Set(kOutputShapes, nullptr);
  if (!node.extras || node.extras->full_type.empty()) return;
  NodeExtras extras = *node.extras;
  extras.full_type = {};
  node.extras = std::make_shared<const NodeExtras>(std::move(extras));
}

}  // namespace

Editor::Editor(Structure& structure) : structure_(structure), model_(structure.model()) {}

bool Editor::IsNew(const Graph& graph, NodeId id) {
  const auto found = first_new_.find(graph.id());
  return found != first_new_.end() && id >= found->second;
}

std::string_view Editor::UniqueName(const Graph& graph, std::string_view wanted) {
  std::string name = Sanitized(wanted, "_./>-");
  if (name.empty() || !(absl::ascii_isalnum(name[0]) || name[0] == '.')) name = Concat("n", name);
  if (graph.Find(name) == kNoNode) return model_.Save(name);
  uint32_t& suffix = suffixes_[{graph.id(), name}];
  while (graph.Find(Concat(name, "_", ++suffix)) != kNoNode) {
  }
  return model_.Save(Concat(name, "_", suffix));
}

void Editor::Complete(const OpSignature& signature, const DTypes& inputs, Attrs& attrs,
                      bool overwrite) {
  CompleteAttrs(signature, inputs, attrs, overwrite);
  for (const Attr& attr : attrs) {
    if (attr.value.use_count() == 1) derived_attrs_.push_back(attr.value);
  }
}

absl::Status Editor::FillAttrs(const Graph& graph, const NodeSpec& spec, NodeData& node) {
  const bool is_copy = spec.op.empty();
  const OpSignature* signature = model_.SignatureOf(node.op);
  if (signature == nullptr && !is_copy) return Error("no op ", Quoted(node.op), " is known");
  for (const auto& [name, value] : spec.attrs) {
    if (value && signature != nullptr && !name.view().starts_with('_') &&
        !signature->FindAttr(name)) {
      std::vector<std::string_view> names;
      for (const AttrSignature& attr : signature->attrs) names.push_back(attr.name);
      return Error(node.op, " has no attribute ", Quoted(name), DidYouMean(name, names));
    }
    node.attrs.Set(name, value);
  }
  if (signature != nullptr && !node.has_mismatch) {
    Complete(*signature, TypesOf(graph, spec.inputs), node.attrs, /*overwrite=*/false);
  }
  return absl::OkStatus();
}

void Editor::Inherit(const Node& like, NodeData& node) {
  node.device = like.device;
  for (const Attr& attr : like.attrs) {
    if (IsInherited(attr)) node.attrs.Set(attr.name, attr.value);
  }
  for (WireReader in(like.extras ? like.extras->other_fields : ""); in.Next();) {
    if (!in.IsBytes(tensorflow::NodeDef::kExperimentalDebugInfoFieldNumber)) continue;
    node.extras = std::make_shared<const NodeExtras>(NodeExtras{.other_fields = in.raw()});
  }
}

absl::StatusOr<NodeId> Editor::Add(Graph& graph, const NodeSpec& spec) {
  NodeData node;
  if (spec.op.empty()) {
    if (spec.like == nullptr) return Error("a new node needs an op, or a node to copy");
    node = *spec.like;
    node.keep = {};
    ForgetOutputs(node);
  } else {
    node.op = spec.op;
    if (spec.like != nullptr) Inherit(*spec.like, node);
  }
  RETURN_IF_ERROR(FillAttrs(graph, spec, node));
  node.name = UniqueName(graph, spec.name);
  node.edges.assign(spec.inputs.begin(), spec.inputs.end());
  node.input_count = spec.inputs.size();
  const NodeId id = graph.Add(std::move(node));
  NodeId& first = first_new_.try_emplace(graph.id(), id).first->second;
  first = std::min(first, id);
  TieConstants(graph, id);
  return id;
}

absl::Status Editor::Mutate(Graph& graph, NodeId id, const NodeSpec& spec) {
  NodeData node = {.op = spec.op};
  if (spec.op.empty()) return Error("a node needs an op");
  for (const auto& [name, value] : graph[id].attrs) {
    if (name.view().starts_with('_')) node.attrs.Set(name, value);
  }
  RETURN_IF_ERROR(FillAttrs(graph, spec, node));
  Rewrite(graph, id, spec.op, std::move(node.attrs), spec.inputs);
  return absl::OkStatus();
}

void Editor::SetInputs(Graph& graph, NodeId id, std::span<const Output> sources) {
  Attrs attrs = graph[id].attrs;
  if (!graph[id].is_opaque()) {
    Complete(*graph[id].typing->signature, TypesOf(graph, sources), attrs, /*overwrite=*/true);
  }
  Rewrite(graph, id, graph[id].op, std::move(attrs), sources);
}

void Editor::Rewrite(Graph& graph, NodeId id, Symbol op, Attrs attrs,
                     std::span<const Output> inputs) {
  std::vector<Edge> edges(inputs.begin(), inputs.end());
  std::ranges::copy(graph[id].controls(), std::back_inserter(edges));
  graph.SetEdges(id, edges, inputs.size());
  graph.Edit(id, [&](NodeData& node) {
    node.has_mismatch &= node.op == op;
    node.op = op;
    node.attrs = std::move(attrs);
    ForgetOutputs(node);
  });
  TieConstants(graph, id);
}

void Editor::SetInput(Graph& graph, NodeId id, uint32_t slot, Output source) {
  if (graph[id].edges[slot] == source) return;
  graph.SetInput(id, slot, source);
  if (IsBareConstant(graph[source.node])) TieConstants(graph, id);
}

void Editor::SetAttr(Graph& graph, NodeId id, Symbol name, AttrPtr value) {
  const AttrValue* old = graph[id].attrs.Find(name);
  const bool alike = old != nullptr && value && old->encoded.size > 0 &&
                     FromC(old->encoded) == FromC(value->encoded);
  if (old == value.get() || alike) return;
  graph.Edit(id, [&](NodeData& node) {
    if (!name.view().starts_with('_')) ForgetOutputs(node);
    node.attrs.Set(name, std::move(value));
  });
}

// All inputs of a node must come from one frame, and a constant joins a frame by a control edge.
void Editor::TieConstants(Graph& graph, NodeId id) {
  const auto is_bare = [&](Output edge) { return IsUntied(*this, graph, edge.node); };
  if (graph[id].role() == Role::kMerge || std::ranges::none_of(graph[id].inputs(), is_bare)) return;
  const auto& edges = graph[id].edges;
  const auto* sibling = std::ranges::find_if_not(edges, is_bare);
  if (sibling == edges.end() || structure_.FrameOf(graph, sibling->node) == kRootFrame) return;
  const NodeId anchor = sibling->port == kControlPort ? sibling->node : Anchor(graph, *sibling);
  for (uint32_t slot = 0; slot < graph[id].input_count; ++slot) {
    const Output input = graph[id].edges[slot];
    if (is_bare(input))
      graph.SetInput(id, slot, {TiedCopy(*this, graph, input.node, {&anchor, 1}), input.port});
  }
}

// TensorFlow inlines a call, a branch or a loop. Each result then waits for its own arguments and
// effects, and a control edge for others.
bool Editor::FinishesIncrementally(const Node& node) {
  return node.calls_functions && (node.has(GRAPNEL_TRAIT_CALLS) || !structure_.IsPure(node));
}

// Whether a control edge from the node would not mean "after this output".
bool Editor::NeedsAnchor(const Node& source) {
  return source.role() == Role::kSwitch || source.role() == Role::kFeed ||
         FinishesIncrementally(source);
}

NodeId Editor::Anchor(Graph& graph, Output output) {
  const Node& source = graph[output.node];
  if (!NeedsAnchor(source)) return output.node;
  const auto anchors = [&](NodeId id) {
    return id < graph.capacity() && graph[id].alive && graph[id].role() == Role::kIdentity &&
           graph[id].edges.size() == 1 && graph[id].edges[0] == output;
  };
  NodeId& found = anchors_.try_emplace({graph.id(), output}, kNoNode).first->second;
  if (anchors(found)) return found;
  found = kNoNode;
  for (const Use use : source.uses) {
    if (anchors(use.reader)) found = std::min(found, use.reader);
  }
  if (found != kNoNode) return found;
  const std::string name = Concat(source.name, "/anchor");
  return found = *Add(
             graph, {.name = name, .op = Symbol("Identity"), .like = &source, .inputs = {output}});
}

Graph& Editor::AddFunction(std::string_view wanted, const Graph* original) {
  const std::string stem = wanted.empty() ? "function" : Sanitized(wanted, "_");
  Symbol name(stem);
  uint32_t& suffix = suffixes_[{UINT32_MAX, stem}];
  while (model_.FindFunction(name) != nullptr || model_.ops().Find(name) != nullptr) {
    name = Symbol(Concat(stem, "_", ++suffix));
  }
  if (original == nullptr) return model_.AddFunction({.name = name});
  Graph& copy = model_.AddFunction({name, original->data().attrs, original->data().proto});
  std::vector<std::pair<NodeId, NodeData>> states;
  for (NodeId id = 0; id < original->capacity(); ++id) states.emplace_back(id, (*original)[id]);
  copy.Resize(original->capacity());
  copy.Assign(states);
  return copy;
}

void Editor::RemoveIfUnread(Graph& graph, std::vector<NodeId> candidates, NodeId first) {
  while (!candidates.empty()) {
    const NodeId id = candidates.back();
    candidates.pop_back();
    const Node& node = graph[id];
    if (id < first || !node.alive || !node.uses.empty() || node.keep.any()) continue;
    if (!structure_.IsPure(node)) continue;
    for (const Edge& edge : node.edges) candidates.push_back(edge.node);
    graph.Remove(id);
  }
}

bool Editor::Finish() {
  for (const auto& [id, first] : std::map(first_new_.begin(), first_new_.end())) {
    // A trial may have undone the function, or the nodes.
    if (id >= model_.capacity() || first >= model_[id].capacity()) continue;
    std::vector<NodeId> added(model_[id].capacity() - first);
    std::iota(added.begin(), added.end(), first);
    RemoveIfUnread(model_[id], std::move(added), first);
  }
  MendColocation(model_);
  const Journal& journal = model_.journal();
  return !journal.graphs().empty() || std::ranges::any_of(journal.nodes(), [&](const auto& record) {
    const Graph& graph = model_[record.graph];
    return graph[record.id].alive || !IsNew(graph, record.id);
  });
}

}  // namespace grapnel::host
