#include <algorithm>

#include "host/formats/graph_def.h"
#include "host/graph/order.h"
#include "host/values/wire.h"
#include "proto/graph.pb.h"

namespace grapnel::host {
namespace {

// A feed is no node of the file: its readers read the tensor that it stands for.
Output ThroughFeed(const Graph& graph, Output edge) {
  return graph[edge.node].role() == Role::kFeed ? Output(graph[edge.node].edges[0]) : edge;
}

std::string FormatEdgeInFunction(const Graph& graph, Output edge) {
  const Node& source = graph[edge.node];
  if (edge.port == kControlPort || source.role() == Role::kArg) return FormatEdge(graph, edge);
  if (source.is_opaque()) return Concat(source.name, ":", source.extras->port_names[edge.port]);
  const OpSignature& signature = *source.typing->signature;
  size_t index = edge.port;
  for (const ArgSignature& arg : signature.outputs) {
    const size_t count = *signature.CountOf(arg, source.attrs);
    if (index < count) return Concat(source.name, ":", arg.name, ":", index);
    index -= count;
  }
  return {};
}

// Copies the fields of `message` but for these.
void CopyOtherFields(std::string_view message, std::initializer_list<uint32_t> fields,
                     WireWriter& out) {
  for (WireReader in(message); in.Next();) {
    if (std::ranges::count(fields, in.number()) == 0) out.Raw(in.raw());
  }
}

void CopyUnlessDetached(const Model& model, std::string_view fields, uint32_t debug_info,
                        WireWriter& out) {
  model.IsDetached(GRAPNEL_PART_DEBUG_INFO) ? CopyOtherFields(fields, {debug_info}, out)
                                            : out.Raw(fields);
}

// Each after its inputs, and otherwise as created. A function's results are read before its body,
// so a walk that began at them would put the nodes of a file in another order than they came in.
std::vector<NodeId> FileOrder(const Graph& graph) {
  std::vector<NodeId> nodes;
  std::vector<bool> seen(graph.capacity());
  const auto claim = [&](NodeId id) {
    if (seen[id] || !graph[id].alive) return false;
    seen[id] = true;
    return !graph.is_function() || graph[id].role() != Role::kRetval;
  };
  for (NodeId id = 0; id < graph.capacity(); ++id) {
    VisitInputsFirst(graph, id, claim, [&](NodeId done) { nodes.push_back(done); });
  }
  return nodes;
}

void WriteNodes(const Graph& graph, uint32_t field, WireWriter& out) {
  WireWriter proto;
  for (const NodeId id : FileOrder(graph)) {
    const Node& node = graph[id];
    if (node.role() == Role::kFeed || IsSignature(graph, node)) continue;
    proto.Clear();
    proto.Bytes(tensorflow::NodeDef::kNameFieldNumber, node.name);
    proto.Bytes(tensorflow::NodeDef::kOpFieldNumber, node.op);
    for (const Edge& edge : node.edges) {
      const Output source = ThroughFeed(graph, edge);
      if (graph.is_function()) {
        proto.Bytes(tensorflow::NodeDef::kInputFieldNumber, FormatEdgeInFunction(graph, source));
      } else if (source.port == 0) {
        proto.Bytes(tensorflow::NodeDef::kInputFieldNumber, graph[source.node].name);
      } else {
        proto.Bytes(tensorflow::NodeDef::kInputFieldNumber, FormatEdge(graph, source));
      }
    }
    if (!node.device.empty()) proto.Bytes(tensorflow::NodeDef::kDeviceFieldNumber, node.device);
    for (const auto& [name, value] : node.attrs)
      value->WriteEntry(tensorflow::NodeDef::kAttrFieldNumber, name, proto);
    if (node.extras) {
      CopyUnlessDetached(graph.model(), node.extras->other_fields,
                         tensorflow::NodeDef::kExperimentalDebugInfoFieldNumber, proto);
      proto.Raw(node.extras->full_type);
    }
    out.Message(field, proto);
  }
}

void WriteStringEntry(uint32_t field, std::string_view key, std::string_view value,
                      WireWriter& out) {
  WireWriter entry;
  entry.Bytes(kMapKey, key);
  entry.Bytes(kMapValue, value);
  out.Message(field, entry);
}

class FunctionWriter {
 public:
  explicit FunctionWriter(const Graph& function)
      : function_(function),
        original_(function.data().proto),
        original_head_(FieldOf(original_, tensorflow::FunctionDef::kSignatureFieldNumber)) {}

  WireWriter Write() {
    head_.Bytes(tensorflow::OpDef::kNameFieldNumber, function_.data().name);
    WriteNodes(function_, tensorflow::FunctionDef::kNodeDefFieldNumber, body_);
    WriteArguments();
    WriteResults();
    WriteControlOutputs();
    if (IsStateful()) head_.Varint(tensorflow::OpDef::kIsStatefulFieldNumber, 1);
    for (const auto& [name, value] : function_.data().attrs) {
      if (name != "_input_shapes" || HasOriginalArguments())
        value->WriteEntry(tensorflow::FunctionDef::kAttrFieldNumber, name, body_);
    }
    using tensorflow::FunctionDef;
    using tensorflow::OpDef;
    CopyOtherFields(
        original_head_,
        {OpDef::kNameFieldNumber, OpDef::kInputArgFieldNumber, OpDef::kOutputArgFieldNumber,
         OpDef::kIsStatefulFieldNumber, OpDef::kControlOutputFieldNumber},
        head_);
    CopyOtherFields(original_,
                    {FunctionDef::kSignatureFieldNumber, FunctionDef::kNodeDefFieldNumber,
                     FunctionDef::kRetFieldNumber, FunctionDef::kAttrFieldNumber,
                     FunctionDef::kControlRetFieldNumber, FunctionDef::kArgAttrFieldNumber,
                     FunctionDef::kResourceArgUniqueIdFieldNumber},
                    body_);
    body_.Message(FunctionDef::kSignatureFieldNumber, head_);
    return std::move(body_);
  }

 private:
  void WriteArgDef(uint32_t field, std::string_view name, const Node& node) {
    WireWriter arg;
    arg.Bytes(tensorflow::OpDef::ArgDef::kNameFieldNumber, name);
    const auto type = static_cast<uint64_t>(node.attr("T")->number());
    arg.Varint(tensorflow::OpDef::ArgDef::kTypeFieldNumber, type);
    if (node.extras &&
        VarintOf(node.extras->arg_def, tensorflow::OpDef::ArgDef::kTypeFieldNumber) == type) {
      CopyOtherFields(node.extras->arg_def,
                      {tensorflow::OpDef::ArgDef::kNameFieldNumber,
                       tensorflow::OpDef::ArgDef::kTypeFieldNumber},
                      arg);
    }
    head_.Message(field, arg);
  }

  void WriteArguments() {
    for (const NodeId id : function_.Arguments()) {
      const Node& node = function_[id];
      WriteArgDef(tensorflow::OpDef::kInputArgFieldNumber, node.name, node);
      WireWriter attrs;
      WireWriter key;
      key.Varint(kMapKey, node.attr("index")->number());
      for (const auto& [name, value] : node.attrs) {
        if (name == kResourceIdAttr) {
          WireWriter entry = key;
          entry.Varint(kMapValue, value->number());
          body_.Message(tensorflow::FunctionDef::kResourceArgUniqueIdFieldNumber, entry);
        } else if (name != "T" && name != "index") {
          value->WriteEntry(tensorflow::FunctionDef::ArgAttrs::kAttrFieldNumber, name, attrs);
        }
      }
      if (attrs.size() == 0) continue;
      key.Message(kMapValue, attrs);
      body_.Message(tensorflow::FunctionDef::kArgAttrFieldNumber, key);
    }
  }

  void WriteResults() {
    const std::vector<std::string> names = ResultNames(function_);
    for (size_t index = 0; const NodeId id : function_.Results()) {
      const std::string& name = names[index++];
      WriteArgDef(tensorflow::OpDef::kOutputArgFieldNumber, name, function_[id]);
      WriteStringEntry(tensorflow::FunctionDef::kRetFieldNumber, name,
                       FormatEdgeInFunction(function_, function_[id].edges[0]), body_);
    }
  }

  void WriteControlOutputs() {
    absl::flat_hash_map<std::string_view, std::string_view> labels;
    for (WireReader in(original_); in.Next();) {
      if (!in.IsBytes(tensorflow::FunctionDef::kControlRetFieldNumber)) continue;
      labels[FieldOf(in.bytes(), kMapValue)] = FieldOf(in.bytes(), kMapKey);
    }
    absl::flat_hash_set<std::string> taken;
    for (const NodeId id : FileOrder(function_)) {
      const Node& node = function_[id];
      if (!node.keep.control_output) continue;
      std::string label(labels.try_emplace(node.name, node.name).first->second);
      while (!taken.insert(label).second) label += '_';
      head_.Bytes(tensorflow::OpDef::kControlOutputFieldNumber, label);
      WriteStringEntry(tensorflow::FunctionDef::kControlRetFieldNumber, label, node.name, body_);
    }
  }

  bool IsStateful() const {
    if (VarintOf(original_head_, tensorflow::OpDef::kIsStatefulFieldNumber) != 0) return true;
    for (NodeId id = 0; id < function_.capacity(); ++id) {
      const Node& node = function_[id];
      // Whoever wrote the function knew more of an opaque node than grapnel does.
      const bool is_stateful =
          node.is_opaque() ? original_.empty()
                           : node.typing->has_effects && node.typing->signature->is_stateful;
      if (node.alive && is_stateful) return true;
    }
    return false;
  }

  bool HasOriginalArguments() const {
    const std::vector<NodeId> arguments = function_.Arguments();
    size_t index = 0;
    for (WireReader in(original_head_); in.Next();) {
      if (!in.IsBytes(tensorflow::OpDef::kInputArgFieldNumber)) continue;
      const Node* node = index < arguments.size() ? &function_[arguments[index]] : nullptr;
      if (node == nullptr || !node->extras || node->extras->arg_def != in.bytes()) return false;
      ++index;
    }
    return index == arguments.size();
  }

  const Graph& function_;
  std::string_view original_;
  std::string_view original_head_;
  WireWriter head_;
  WireWriter body_;
};

}  // namespace

std::string FormatEdge(const Graph& graph, Output edge) {
  edge = ThroughFeed(graph, edge);
  const std::string_view name = graph[edge.node].name;
  if (edge.port == kControlPort) return Concat("^", name);
  return edge.port == 0 ? std::string(name) : Concat(name, ":", edge.port);
}

bool MayHaveDebugInfo(const Model& model) {
  if (model.is_meta_graph ||
      !FieldOf(model.other_fields, tensorflow::GraphDef::kDebugInfoFieldNumber).empty()) {
    return true;
  }
  for (const Graph* graph : model.Graphs()) {
    for (NodeId id = 0; id < graph->capacity(); ++id) {
      const Node& node = (*graph)[id];
      if (node.alive && node.extras && !node.extras->other_fields.empty()) return true;
    }
  }
  return false;
}

WireWriter WriteGraphDef(const Model& model) {
  WireWriter out;
  WriteNodes(model.main(), tensorflow::GraphDef::kNodeFieldNumber, out);
  WireWriter library;
  for (const Graph* function : model.Graphs()) {
    if (function->data().is_opaque) {
      library.Header(tensorflow::FunctionDefLibrary::kFunctionFieldNumber,
                     function->data().proto.size());
      library.Borrow(function->data().proto);
    } else if (function->is_function()) {
      library.Message(tensorflow::FunctionDefLibrary::kFunctionFieldNumber,
                      FunctionWriter(*function).Write());
    }
  }
  if (model.IsDetached(GRAPNEL_PART_OBJECTS)) {
    CopyOtherFields(model.other_library_fields,
                    {tensorflow::FunctionDefLibrary::kGradientFieldNumber,
                     tensorflow::FunctionDefLibrary::kRegisteredGradientsFieldNumber},
                    library);
  } else {
    library.Raw(model.other_library_fields);
  }
  if (library.size() > 0) out.Message(tensorflow::GraphDef::kLibraryFieldNumber, library);
  CopyUnlessDetached(model, model.other_fields, tensorflow::GraphDef::kDebugInfoFieldNumber, out);
  return out;
}

}  // namespace grapnel::host
