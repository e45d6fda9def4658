#include "host/graph/journal_codec.h"

#include <algorithm>
#include <map>

#include "host/values/wire.h"
#include "proto/graph.pb.h"

namespace grapnel::host {
namespace {

// The edits are a list of graphs, each with its nodes. Fields that both have come first.
enum Field : uint32_t {
  kGraph = 1,
  kId = 1,
  kName = 2,
  kFlags = 3,
  kAttr = 4,
  // Names an attribute that is as it was, so that weights need not travel.
  kSameAttr = 5,
  // Of a graph.
  kNode = 6,
  kProto = 7,
  kDetached = 8,
  // Of a node.
  kOp = 6,
  kDevice = 7,
  kInputCount = 8,
  // Packed: the node, and the port plus one, of each edge.
  kEdges = 9,
  kKeptPorts = 10,
  kFullType = 11,
  kOtherFields = 12,
  kArgDef = 13,
  kPortName = 14,
};

template <typename Data>
auto FlagsOf(Data& data) {
  if constexpr (requires { data.keep; }) {
    return std::array{&data.alive,     &data.has_mismatch, &data.is_overwritten,
                      &data.keep.name, &data.keep.op,      &data.keep.control_output};
  } else {
    return std::array{&data.alive, &data.is_pinned, &data.is_opaque, &data.has_gradient};
  }
}

template <typename Data>
void EncodeShared(uint32_t id, const Data& data, const Attrs* before, WireWriter& out) {
  out.Varint(kId, id);
  out.Bytes(kName, data.name);
  uint64_t bits = 0;
  for (int bit = 0; const bool* flag : FlagsOf(data)) bits |= uint64_t{*flag} << bit++;
  out.Varint(kFlags, bits);
  if (!data.alive) return;
  for (const auto& [name, value] : data.attrs) {
    const bool is_same = before != nullptr && before->Find(name) == value.get();
    is_same ? out.Bytes(kSameAttr, name) : value->WriteEntry(kAttr, name, out);
  }
}

template <typename Data>
bool DecodeShared(std::string_view proto, const Attrs& before, Data& data) {
  data.name = decltype(data.name)(FieldOf(proto, kName));
  const uint64_t bits = VarintOf(proto, kFlags);
  for (int bit = 0; bool* flag : FlagsOf(data)) *flag = (bits >> bit++ & 1) != 0;
  WireReader in(proto);
  while (in.Next()) {
    if (!in.IsBytes(kAttr) && !in.IsBytes(kSameAttr)) continue;
    const Symbol name(in.IsBytes(kAttr) ? FieldOf(in.bytes(), kMapKey) : in.bytes());
    const AttrValue* same = before.Find(name);
    const AttrPtr value = in.IsBytes(kAttr) ? AttrValue::Decode(FieldOf(in.bytes(), kMapValue))
                          : same != nullptr ? same->shared_from_this()
                                            : nullptr;
    if (!value) return false;
    data.attrs.Set(name, value);
  }
  return in.ok();
}

WireWriter EncodeNode(const NodeData& node, const Journal::NodeRecord& record) {
  WireWriter out;
  EncodeShared(record.id, node, record.before != nullptr ? &record.before->attrs : nullptr, out);
  out.Bytes(kOp, node.op);
  out.Bytes(kDevice, node.device);
  out.Varint(kInputCount, node.input_count);
  out.Varint(kKeptPorts, node.keep.ports);
  WireWriter edges;
  for (const Edge& edge : node.edges) {
    edges.RawVarint(edge.node);
    edges.RawVarint(edge.port + 1);
  }
  out.Message(kEdges, edges);
  if (!node.extras) return out;
  out.Bytes(kFullType, node.extras->full_type);
  out.Bytes(kOtherFields, node.extras->other_fields);
  out.Bytes(kArgDef, node.extras->arg_def);
  for (const std::string_view name : node.extras->port_names) out.Bytes(kPortName, name);
  return out;
}

// What no edit of the API can break, so that the verifier takes it for granted.
bool IsWritable(const NodeData& node, const Node& before, const Graph& graph) {
  constexpr uint32_t kLastKnownNodeField = tensorflow::NodeDef::kAttrFieldNumber;
  const bool is_signature = IsSignature(graph, node);
  const bool is_plain = node.name.find_first_of(":^") == std::string_view::npos;
  const bool is_result = is_signature && node.op == "_Retval";
  if (node.name.empty() || node.op.empty() || !(is_plain || is_result || node.name == before.name))
    return false;
  if (node.op == "_Feed" ? before.role() != Role::kFeed : before.role() == Role::kFeed)
    return false;
  if (node.has_mismatch && (is_signature || node.op == "_Feed")) return false;
  return !node.extras || (HasWholeFields(node.extras->full_type, kLastKnownNodeField) &&
                          HasWholeFields(node.extras->other_fields, kLastKnownNodeField) &&
                          HasWholeFields(node.extras->arg_def));
}

std::optional<NodeData> DecodeNode(std::string_view proto, const Graph& graph, NodeId id) {
  NodeData node = {.op = Symbol(FieldOf(proto, kOp)), .device = Symbol(FieldOf(proto, kDevice))};
  if (!DecodeShared(proto, graph[id].attrs, node)) return std::nullopt;
  node.keep.ports = VarintOf(proto, kKeptPorts);
  NodeExtras extras = {FieldOf(proto, kFullType), FieldOf(proto, kOtherFields),
                       FieldOf(proto, kArgDef)};
  bool has_extras = false;
  std::vector<uint64_t> numbers;
  for (WireReader in(proto); in.Next();) {
    has_extras |= in.IsBytes(kFullType);
    if (in.IsBytes(kPortName)) extras.port_names.push_back(in.bytes());
    if (in.IsBytes(kEdges)) in.ForEachVarint([&](uint64_t number) { numbers.push_back(number); });
  }
  if (has_extras) node.extras = std::make_shared<const NodeExtras>(std::move(extras));
  if (node.alive && !IsWritable(node, graph[id], graph)) return std::nullopt;
  const uint64_t input_count = VarintOf(proto, kInputCount);
  if (input_count > numbers.size() / 2 || (!node.alive && !numbers.empty())) return std::nullopt;
  node.input_count = input_count;
  for (size_t i = 0; i + 1 < numbers.size(); i += 2) {
    const bool is_data = i / 2 < input_count;
    if (numbers[i] >= graph.capacity() || numbers[i + 1] > kMaxPort + 1 ||
        is_data != (numbers[i + 1] > 0))
      return std::nullopt;
    node.edges.emplace_back(
        Output{static_cast<NodeId>(numbers[i]), static_cast<int32_t>(numbers[i + 1]) - 1});
  }
  return node;
}

bool ReplayData(std::string_view proto, const absl::flat_hash_set<std::string_view>& known,
                Graph& graph) {
  GraphData data = {.proto = FieldOf(proto, kProto)};
  if (!DecodeShared(proto, graph.data().attrs, data)) return false;
  // Only a copy of a function brings one, which is that of its original.
  if (!data.proto.empty() && (graph.capacity() > 0 || !known.contains(data.proto))) return false;
  if (data.proto.empty()) data.proto = graph.data().proto;
  data.detached_parts = VarintOf(proto, kDetached);
  const Graph* namesake = graph.model().FindFunction(data.name);
  const bool is_fit =
      graph.is_function()
          ? !data.alive || (!data.name.empty() && (namesake == nullptr || namesake == &graph))
          : data.alive;
  const bool is_renamed = graph.data().alive && data.name != graph.data().name;
  if (!is_fit || is_renamed || data.is_opaque != graph.data().is_opaque) return false;
  graph.SetData(std::move(data));
  return true;
}

bool ReplayNodes(std::string_view proto, Graph& graph) {
  std::vector<std::pair<NodeId, std::string_view>> protos;
  for (WireReader in(proto); in.Next();) {
    if (!in.IsBytes(kNode)) continue;
    // New nodes come in order, so no count in the message decides how much is allocated.
    const uint64_t id = VarintOf(in.bytes(), kId);
    if (id > graph.capacity()) return false;
    if (id == graph.capacity()) graph.Resize(id + 1);
    protos.emplace_back(id, in.bytes());
  }
  std::vector<std::pair<NodeId, NodeData>> states;
  for (const auto& [id, bytes] : protos) {
    std::optional<NodeData> node = DecodeNode(bytes, graph, id);
    if (!node) return false;
    states.emplace_back(id, *std::move(node));
  }
  return graph.Assign(states);
}

}  // namespace

WireWriter EncodeEdits(Model& model) {
  std::map<GraphId, WireWriter> graphs;
  for (const auto& [id, before] : model.journal().graphs()) {
    const auto [entry, is_first] = graphs.try_emplace(id);
    if (!is_first) continue;
    const GraphData& data = model[id].data();
    EncodeShared(id, data, &before.attrs, entry->second);
    if (data.proto.data() != before.proto.data()) entry->second.Bytes(kProto, data.proto);
    entry->second.Varint(kDetached, data.detached_parts);
  }
  for (const Journal::NodeRecord& record : model.journal().Touched()) {
    const auto [entry, is_first] = graphs.try_emplace(record.graph);
    if (is_first) entry->second.Varint(kId, record.graph);
    entry->second.Message(kNode, EncodeNode(model[record.graph][record.id], record));
  }
  WireWriter out;
  for (const auto& entry : graphs) out.Message(kGraph, entry.second);
  return out;
}

absl::Status ReplayEdits(std::string_view edits, Model& model) {
  absl::Status malformed = Error("sent back edits that are malformed");
  std::vector<std::pair<GraphId, std::string_view>> graphs;
  absl::flat_hash_set<std::string_view> protos;
  for (GraphId id = 0; id < model.capacity(); ++id) protos.insert(model[id].data().proto);
  WireReader in(edits);
  while (in.Next()) {
    const uint64_t id = in.IsBytes(kGraph) ? VarintOf(in.bytes(), kId) : UINT64_MAX;
    if (id > model.capacity()) return malformed;
    if (id == model.capacity()) model.Resize(id + 1);
    graphs.emplace_back(id, in.bytes());
    for (WireReader field(in.bytes()); field.Next();) {
      if (field.IsVarint(kFlags) && !ReplayData(in.bytes(), protos, model[id])) return malformed;
    }
  }
  if (!in.ok()) return malformed;
  // Later functions first, since they are what new calls are most likely to name.
  std::ranges::reverse(graphs);
  for (const auto& [id, proto] : graphs) {
    if (!ReplayNodes(proto, model[id])) return malformed;
  }
  return absl::OkStatus();
}

}  // namespace grapnel::host
