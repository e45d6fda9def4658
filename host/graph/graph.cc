#include "host/graph/graph.h"

#include <algorithm>

#include "host/graph/marks.h"
#include "host/graph/model.h"

namespace grapnel::host {

Graph::NameKey::NameKey(std::string_view name)
    : hash(static_cast<uint32_t>(absl::HashOf(ToAbsl(name)))), name(name) {}

Graph::Graph(Model& model, GraphId id)
    : model_(model), id_(id), names_(0, NameLookup{&nodes_}, NameLookup{&nodes_}) {}

NodeId Graph::Find(std::string_view name) const {
  const auto found = names_.find(NameKey(name));
  return found == names_.end() ? kNoNode : found->id;
}

std::span<const NodeId> Graph::WithOp(Symbol op) const {
  const auto found = by_op_.find(op);
  if (found == by_op_.end()) return {};
  std::vector<NodeId>& ids = found->second.ids;
  if (std::exchange(found->second.cleaned_at, revision_) != revision_) {
    std::erase_if(ids, [&](NodeId id) {
      return id >= capacity() || !nodes_[id].alive || nodes_[id].op != op || nodes_[id].is_opaque();
    });
    if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  }
  return ids;
}

std::vector<NodeId> Graph::WithTraits(uint32_t traits) const {
  std::vector<NodeId> found;
  if ((traits_ & traits) == 0) return found;
  for (const auto& [op, index] : by_op_) {
    if ((index.traits & traits) == 0) continue;
    std::ranges::copy_if(WithOp(op), std::back_inserter(found),
                         [&](NodeId id) { return nodes_[id].has(traits); });
  }
  std::ranges::sort(found);
  return found;
}

std::vector<NodeId> Graph::ByIndex(Symbol op) const {
  const std::span<const NodeId> found = WithOp(op);
  std::vector<NodeId> ids(found.begin(), found.end());
  std::ranges::stable_sort(ids, {}, [&](NodeId id) { return nodes_[id].attr("index")->number(); });
  return ids;
}

std::vector<NodeId> Graph::Arguments() const { return ByIndex(Symbol("_Arg")); }
std::vector<NodeId> Graph::Results() const { return ByIndex(Symbol("_Retval")); }

void Graph::Reserve(size_t nodes) {
  // Room that is never written costs no memory, and spares a copy when passes add nodes.
  nodes_.reserve(nodes + nodes / 2);
  names_.reserve(nodes + nodes / 4);
}

NodeId Graph::Add(NodeData data) {
  const NodeId id = capacity();
  Resize(id + 1);
  data.alive = true;
  static_cast<NodeData&>(nodes_[id]) = std::move(data);
  IndexName(id);
  Derive(id);
  LinkAll(id);
  return id;
}

void Graph::Resize(NodeId new_capacity) {
  if (new_capacity < capacity()) nodes_.resize(new_capacity);
  while (capacity() < new_capacity) {
    nodes_.emplace_back().typing = model_.opaque_typing();
    model_.journal().NoteNewNode(id_, capacity() - 1);
    nodes_.back().saved_in = model_.journal().transaction();
    nodes_.back().stamp = revision_ = model_.NextStamp();
  }
}

void Graph::Remove(NodeId id) {
  SetEdges(id, {}, 0);
  node_count_ -= IsCounted(nodes_[id]);
  nodes_[id].alive = false;
}

void Graph::Rename(NodeId id, std::string_view name) {
  Touch(id);
  nodes_[id].name = name;
  IndexName(id);
}

void Graph::SetInput(NodeId id, uint32_t slot, Output source) {
  Touch(id);
  Unlink(id, slot);
  nodes_[id].edges[slot] = source;
  Link(id, slot);
}

void Graph::SetEdges(NodeId id, std::span<const Edge> edges, uint32_t input_count) {
  Touch(id);
  UnlinkAll(id);
  nodes_[id].edges.assign(edges.begin(), edges.end());
  nodes_[id].input_count = input_count;
  LinkAll(id);
}

int64_t Graph::FindControl(NodeId reader, NodeId source) const {
  // Either list may be very long, so both are searched in step.
  const Node& node = nodes_[reader];
  const std::span<const Edge> controls = node.controls();
  const std::span<const Use> uses = nodes_[source].uses;
  for (size_t i = 0; i < std::min(controls.size(), uses.size()); ++i) {
    if (controls[i].node == source) return static_cast<int64_t>(node.input_count + i);
    if (uses[i].reader == reader && uses[i].slot >= node.input_count) return uses[i].slot;
  }
  return -1;
}

void Graph::AddControl(NodeId id, NodeId source) {
  if (const int64_t slot = FindControl(id, source); slot >= 0) {
    // Both may be long, and one edge asked for again and again. So it moves halfway to the front.
    Edge& edge = nodes_[id].edges[slot];
    auto& uses = nodes_[source].uses;
    const Use other = uses[edge.use_index / 2];
    std::swap(uses[edge.use_index], uses[edge.use_index / 2]);
    std::swap(edge.use_index, nodes_[other.reader].edges[other.slot].use_index);
    return;
  }
  Touch(id);
  nodes_[id].edges.emplace_back(Output{source, kControlPort});
  Link(id, nodes_[id].edges.size() - 1);
}

void Graph::RemoveControl(NodeId id, NodeId source) {
  const int64_t slot = FindControl(id, source);
  if (slot < 0) return;
  Touch(id);
  Unlink(id, slot);
  auto& edges = nodes_[id].edges;
  edges[slot] = edges.back();
  edges.pop_back();
  if (slot < std::ssize(edges)) nodes_[edges[slot].node].uses[edges[slot].use_index].slot = slot;
}

void Graph::SetData(GraphData data) {
  model_.journal().SaveGraph(id_, data_);
  revision_ = model_.NextStamp();
  model_.Reindex(id_, data_, data);
  data_ = std::move(data);
}

bool Graph::Assign(std::span<std::pair<NodeId, NodeData>> states) {
  const uint32_t start = model_.NextStamp();
  std::vector<NodeId> ids;
  for (auto& [id, data] : states) {
    if (nodes_[id].stamp < start) {
      ids.push_back(id);
      if (nodes_[id].alive) Remove(id);
      Touch(id);
    }
    static_cast<NodeData&>(nodes_[id]) = std::move(data);
  }
  bool names_are_unique = true;
  for (const NodeId id : ids) {
    if (!nodes_[id].alive) continue;
    // A namesake may have an entry from before, so this node is hidden while the name is sought.
    nodes_[id].alive = false;
    names_are_unique &= Find(nodes_[id].name) == kNoNode;
    nodes_[id].alive = true;
    IndexName(id);
    Derive(id);
    LinkAll(id);
  }
  return names_are_unique;
}

void Graph::Touch(NodeId id) {
  Node& node = nodes_[id];
  Journal& journal = model_.journal();
  if (std::exchange(node.saved_in, journal.transaction()) != journal.transaction()) {
    journal.SaveNode(id_, id, node);
  }
  node.stamp = revision_ = model_.NextStamp();
}

void Graph::Derive(NodeId id) {
  static const Symbol kColocation("_class");
  Node& node = nodes_[id];
  const OpSignature* signature = model_.ops().Find(node.op);
  node.calls_functions = signature == nullptr && model_.FindFunction(node.op) != nullptr;
  if (node.calls_functions) signature = model_.SignatureOf(node.op);
  node.typing = model_.typings().Resolve(node.has_mismatch ? nullptr : signature, node.attrs);
  node.marks = 0;
  for (const Attr& attr : node.attrs) {
    node.marks |= MarksOf(attr);
    node.calls_functions |= !attr.value->callees().empty();
    has_colocation_ |= attr.name == kColocation;
  }
  has_marks_ |= node.marks != 0;
  if (!first_device_) first_device_ = node.device;
  has_several_devices_ |= node.device != *first_device_;
  OpIndex& index = by_op_[node.op];
  index.ids.push_back(id);
  if (!node.is_opaque()) traits_ |= index.traits |= node.typing->traits;
  node_count_ += IsCounted(node);
}

bool Graph::IsCounted(const Node& node) const {
  const bool is_signature = node.role() == Role::kArg || node.role() == Role::kRetval;
  return node.alive && node.role() != Role::kFeed && !(is_function() && is_signature);
}

void Graph::IndexName(NodeId id) { names_.insert({NameKey(nodes_[id].name).hash, id}); }

void Graph::Link(NodeId id, uint32_t slot) {
  Edge& edge = nodes_[id].edges[slot];
  Node& source = nodes_[edge.node];
  edge.use_index = source.uses.size();
  source.uses.push_back({id, slot});
  const size_t index = edge.port + 1;
  if (index >= source.use_counts.size()) source.use_counts.resize(index + 1);
  ++source.use_counts[index];
}

void Graph::Unlink(NodeId id, uint32_t slot) {
  const Edge edge = nodes_[id].edges[slot];
  Node& source = nodes_[edge.node];
  const Use moved = source.uses[edge.use_index] = source.uses.back();
  nodes_[moved.reader].edges[moved.slot].use_index = edge.use_index;
  source.uses.pop_back();
  --source.use_counts[edge.port + 1];
}

void Graph::LinkAll(NodeId id) {
  for (uint32_t slot = 0; slot < nodes_[id].edges.size(); ++slot) Link(id, slot);
}

void Graph::UnlinkAll(NodeId id) {
  for (uint32_t slot = 0; slot < nodes_[id].edges.size(); ++slot) Unlink(id, slot);
}

std::string Describe(const Graph& graph, NodeId id) {
  const std::string op = Quoted(graph[id].op);
  return Concat("node ", Quoted(graph[id].name), " (", op.substr(1, op.size() - 2), ")",
                graph.is_function() ? " in function " + Quoted(graph.data().name) : "");
}

}  // namespace grapnel::host
