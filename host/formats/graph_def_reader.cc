#include <algorithm>
#include <charconv>
#include <map>

#include "host/formats/budget.h"
#include "host/formats/function_pins.h"
#include "host/formats/graph_def.h"
#include "host/ops/op_def.h"
#include "host/values/wire.h"
#include "proto/graph.pb.h"

namespace grapnel::host {
namespace {

absl::Status Malformed(std::string_view what) { return Error(what, " is cut short or malformed"); }

std::optional<int32_t> ParsePort(std::string_view text) {
  int32_t port = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  if (end != text.data() + text.size() || port < 0 || port > kMaxPort) return std::nullopt;
  return port;
}

std::vector<std::string_view> FieldsOf(std::string_view message, uint32_t field) {
  std::vector<std::string_view> found;
  for (WireReader in(message); in.Next();) {
    if (in.IsBytes(field)) found.push_back(in.bytes());
  }
  return found;
}

class Reader {
 public:
  explicit Reader(Model& model) : model_(model) {}

  absl::Status Read(std::string_view proto) {
    size_t node_count = 0;
    std::vector<std::string_view> libraries;
    WireReader in(proto);
    while (in.Next()) {
      if (in.IsBytes(tensorflow::GraphDef::kNodeFieldNumber)) {
        ++node_count;
      } else if (in.IsBytes(tensorflow::GraphDef::kLibraryFieldNumber)) {
        libraries.push_back(in.bytes());
      } else {
        if (in.IsBytes(tensorflow::GraphDef::kVersionsFieldNumber))
          model_.producer = VarintOf(in.bytes(), tensorflow::VersionDef::kProducerFieldNumber);
        model_.other_fields += in.raw();
      }
    }
    if (!in.ok()) return Malformed("the GraphDef");
    // A call takes its types from its callee, so every signature is read before any body.
    for (const std::string_view library : libraries) RETURN_IF_ERROR(DeclareFunctions(library));
    for (Graph* function : model_.Graphs()) {
      if (function->is_function() && !function->data().is_opaque)
        RETURN_IF_ERROR(ReadBody(*function));
    }
    model_.main().Reserve(node_count);
    RETURN_IF_ERROR(ReadNodes(model_.main(), proto, tensorflow::GraphDef::kNodeFieldNumber));
    PinNamedFunctions(model_);
    return absl::OkStatus();
  }

 private:
  absl::Status DeclareFunctions(std::string_view library) {
    WireReader in(library);
    while (in.Next()) {
      if (in.IsBytes(tensorflow::FunctionDefLibrary::kFunctionFieldNumber)) {
        RETURN_IF_ERROR(Declare(in.bytes()));
      } else {
        model_.other_library_fields += in.raw();
      }
    }
    return in.ok() ? absl::OkStatus() : Malformed("the function library");
  }

  absl::Status Declare(std::string_view proto) {
    const std::string_view head = FieldOf(proto, tensorflow::FunctionDef::kSignatureFieldNumber);
    const std::optional<OpSignature> signature = DecodeOpDef(head);
    if (!signature || signature->name.empty()) return Malformed("a function's signature");
    if (const Graph* twin = model_.FindFunction(signature->name)) {
      if (twin->data().proto == proto) return absl::OkStatus();
      return Error("two functions are named ", Quoted(signature->name));
    }
    GraphData data = {.name = signature->name,
                      .proto = proto,
                      .is_opaque = model_.is_live || !IsPlain(*signature, proto)};
    for (const std::string_view entry :
         FieldsOf(proto, tensorflow::FunctionDef::kAttrFieldNumber)) {
      if (!ReadAttr(entry, data.attrs)) return Malformed("function " + Quoted(data.name));
    }
    Graph& function = model_.AddFunction(std::move(data));
    return function.data().is_opaque ? absl::OkStatus()
                                     : DeclareSignature(function, *signature, head);
  }

  // Whether it can be shown as a graph: it is not generic, and no two of its parts share a name.
  static bool IsPlain(const OpSignature& signature, std::string_view proto) {
    const auto is_typed = [](const ArgSignature& arg) { return arg.type > 0 && !arg.is_ref; };
    absl::flat_hash_set<std::string_view> arguments;
    for (const ArgSignature& arg : signature.inputs) arguments.insert(arg.name);
    for (const std::string_view node :
         FieldsOf(proto, tensorflow::FunctionDef::kNodeDefFieldNumber)) {
      const std::string_view op = FieldOf(node, tensorflow::NodeDef::kOpFieldNumber);
      if (op == "_Arg" || op == "_Retval" ||
          arguments.contains(FieldOf(node, tensorflow::NodeDef::kNameFieldNumber))) {
        return false;
      }
    }
    return signature.attrs.empty() && arguments.size() == signature.inputs.size() &&
           std::ranges::all_of(signature.inputs, is_typed) &&
           std::ranges::all_of(signature.outputs, is_typed);
  }

  absl::Status DeclareSignature(Graph& function, const OpSignature& signature,
                                std::string_view head) {
    const auto node_for = [&](std::string_view op, const ArgSignature& arg, size_t index,
                              std::string_view proto) {
      NodeData node = {.name = FieldOf(proto, tensorflow::OpDef::ArgDef::kNameFieldNumber),
                       .op = Symbol(op)};
      node.attrs.Set(Symbol("T"), AttrValue::Type(arg.type));
      node.attrs.Set(Symbol("index"), AttrValue::Int(static_cast<int64_t>(index)));
      node.extras = std::make_shared<const NodeExtras>(NodeExtras{.arg_def = proto});
      return node;
    };
    std::vector<NodeData> arguments;
    for (const std::string_view proto : FieldsOf(head, tensorflow::OpDef::kInputArgFieldNumber)) {
      arguments.push_back(
          node_for("_Arg", signature.inputs[arguments.size()], arguments.size(), proto));
    }
    WireReader in(function.data().proto);
    while (in.Next()) {
      if (!in.IsBytes(tensorflow::FunctionDef::kArgAttrFieldNumber) &&
          !in.IsBytes(tensorflow::FunctionDef::kResourceArgUniqueIdFieldNumber))
        continue;
      const uint64_t index = VarintOf(in.bytes(), kMapKey);
      if (index >= arguments.size()) continue;
      Attrs& attrs = arguments[index].attrs;
      if (in.IsBytes(tensorflow::FunctionDef::kResourceArgUniqueIdFieldNumber)) {
        attrs.Set(Symbol(kResourceIdAttr), AttrValue::Int(VarintOf(in.bytes(), kMapValue)));
      }
      for (const std::string_view entry :
           FieldsOf(FieldOf(in.bytes(), kMapValue),
                    tensorflow::FunctionDef::ArgAttrs::kAttrFieldNumber)) {
        const std::string_view key = FieldOf(entry, kMapKey);
        if (key != "T" && key != "index" && !ReadAttr(entry, attrs))
          return Malformed("an argument");
      }
    }
    if (!in.ok()) return Malformed("function " + Quoted(function.data().name));
    for (NodeData& argument : arguments) function.Add(std::move(argument));
    size_t index = 0;
    for (const std::string_view proto : FieldsOf(head, tensorflow::OpDef::kOutputArgFieldNumber)) {
      NodeData result = node_for("_Retval", signature.outputs[index], index, proto);
      // Results have a namespace of their own, and no real node's name has a colon.
      result.name = model_.Save(Concat(result.name, ":result"));
      if (function.Find(result.name) != kNoNode)
        return Error("two results are named ", Quoted(result.name));
      function.Add(std::move(result));
      ++index;
    }
    return absl::OkStatus();
  }

  absl::Status ReadBody(Graph& function) {
    const std::string_view proto = function.data().proto;
    RETURN_IF_ERROR(ReadNodes(function, proto, tensorflow::FunctionDef::kNodeDefFieldNumber));
    for (const std::string_view entry : FieldsOf(proto, tensorflow::FunctionDef::kRetFieldNumber)) {
      const NodeId result = function.Find(Concat(FieldOf(entry, kMapKey), ":result"));
      inputs_ = {FieldOf(entry, kMapValue)};
      if (result != kNoNode) RETURN_IF_ERROR(Connect(function, result));
    }
    KeepPortNames(function);
    for (const std::string_view entry :
         FieldsOf(proto, tensorflow::FunctionDef::kControlRetFieldNumber)) {
      const std::string_view name = FieldOf(entry, kMapValue);
      const NodeId id = function.Find(name);
      if (id == kNoNode) {
        return Error("function ", Quoted(function.data().name), " waits for the missing node ",
                     Quoted(name));
      }
      function.Edit(id, [](NodeData& node) { node.keep.control_output = true; });
    }
    return absl::OkStatus();
  }

  absl::Status ReadNodes(Graph& graph, std::string_view message, uint32_t field) {
    // Most nodes follow their inputs, and are connected while those are still in the cache.
    std::vector<std::pair<NodeId, std::string_view>> early;
    for (WireReader in(message); in.Next();) {
      if (!in.IsBytes(field)) continue;
      ASSIGN_OR_RETURN(const NodeId id, ReadNode(graph, in.bytes()));
      if (FindEdges(graph) == nullptr) {
        SetEdges(graph, id);
      } else {
        early.emplace_back(id, in.bytes());
      }
    }
    for (const auto& [id, proto] : early) {
      inputs_ = FieldsOf(proto, tensorflow::NodeDef::kInputFieldNumber);
      RETURN_IF_ERROR(Connect(graph, id));
    }
    return absl::OkStatus();
  }

  // Adds the node without edges, and leaves their names in `inputs_`.
  absl::StatusOr<NodeId> ReadNode(Graph& graph, std::string_view proto) {
    NodeData node;
    std::string_view full_type;
    std::string other_fields;
    bool ok = true;
    inputs_.clear();
    WireReader in(proto);
    while (in.Next()) {
      if (in.IsBytes(tensorflow::NodeDef::kNameFieldNumber)) {
        node.name = in.bytes();
      } else if (in.IsBytes(tensorflow::NodeDef::kOpFieldNumber)) {
        node.op = Symbol(in.bytes());
      } else if (in.IsBytes(tensorflow::NodeDef::kInputFieldNumber)) {
        inputs_.push_back(in.bytes());
      } else if (in.IsBytes(tensorflow::NodeDef::kDeviceFieldNumber)) {
        node.device = Symbol(in.bytes());
      } else if (in.IsBytes(tensorflow::NodeDef::kAttrFieldNumber)) {
        ok &= ReadAttr(in.bytes(), node.attrs);
      } else if (in.IsBytes(tensorflow::NodeDef::kExperimentalTypeFieldNumber)) {
        full_type = in.raw();
      } else {
        other_fields += in.raw();
      }
    }
    if (node.attrs.size() > kMaxAttrs)
      return Error("node ", Quoted(node.name), " has more attributes than the limit of ",
                   kMaxAttrs);
    if (!ok || !in.ok()) return Malformed("node " + Quoted(node.name));
    if (node.name.empty() || node.op.empty())
      return Error("node ", Quoted(node.name), " lacks a name or an op");
    if (node.op == "_Feed") return Error("node ", Quoted(node.name), " has the reserved op _Feed");
    if (const NodeId twin = graph.Find(node.name); twin != kNoNode) {
      return Error(Describe(graph, twin), " is not the only node of that name");
    }
    if (!full_type.empty() || !other_fields.empty()) {
      node.extras =
          std::make_shared<const NodeExtras>(NodeExtras{full_type, model_.Save(other_fields)});
    }
    const NodeId id = graph.Add(std::move(node));
    budget_.ChargeLists(graph[id]);
    RETURN_IF_ERROR(budget_.status());
    // In a function one name may stand for several inputs, so there the verifier counts them.
    const auto is_data = [](std::string_view input) { return !input.starts_with('^'); };
    const bool is_short = !graph.is_function() && std::ranges::count_if(inputs_, is_data) <
                                                      std::ssize(graph[id].typing->inputs);
    if (graph[id].is_opaque() || is_short)
      graph.Edit(id, [](NodeData& data) { data.has_mismatch = true; });
    return id;
  }

  // A graph repeats a few small attributes many times, so each of those is decoded once.
  bool ReadAttr(std::string_view entry, Attrs& attrs) {
    constexpr size_t kLongestShared = 48;
    if (attrs.size() > kMaxAttrs) return false;
    Attr unshared;
    Attr& attr = entry.size() <= kLongestShared ? shared_attrs_[entry] : unshared;
    if (!attr.value) {
      attr = {Symbol(FieldOf(entry, kMapKey)), AttrValue::Decode(FieldOf(entry, kMapValue))};
    }
    attrs.Set(attr.name, attr.value);
    return attr.value != nullptr;
  }

  absl::Status Connect(Graph& graph, NodeId id) {
    if (const std::string_view* missing = FindEdges(graph)) {
      RETURN_IF_ERROR(budget_.status());
      return Error(Describe(graph, id), " reads ", Quoted(*missing), ", which does not exist");
    }
    SetEdges(graph, id);
    return absl::OkStatus();
  }

  void SetEdges(Graph& graph, NodeId id) {
    if (!edges_.empty()) graph.SetEdges(id, edges_, edges_.size());
    for (const NodeId source : controls_) graph.AddControl(id, source);
  }

  // From `inputs_` into `edges_` and `controls_`. Returns the first that names nothing, or null.
  const std::string_view* FindEdges(Graph& graph) {
    edges_.clear();
    controls_.clear();
    for (const std::string_view& input : inputs_) {
      if (graph.is_function() && !input.starts_with('^')) {
        if (!FindInFunction(graph, input)) return &input;
        continue;
      }
      const TensorName name(input);
      const NodeId source = graph.Find(name.node);
      if (source == kNoNode) return &input;
      budget_.ChargePort(graph.id(), {source, name.port});
      if (budget_.is_spent()) return &input;
      name.port == kControlPort ? controls_.push_back(source)
                                : edges_.push_back(Output{source, name.port});
    }
    return nullptr;
  }

  // "argument", "node:output:index", or "node:output" for all that the output stands for.
  bool FindInFunction(Graph& graph, std::string_view input) {
    const size_t colon = input.find(':');
    const NodeId id = graph.Find(input.substr(0, colon));
    if (id == kNoNode) return false;
    const Node& node = graph[id];
    if (colon == std::string_view::npos || node.role() == Role::kArg) {
      edges_.emplace_back(Output{id, 0});
      return node.role() == Role::kArg;
    }
    const std::string_view rest = input.substr(colon + 1);
    if (node.is_opaque()) {
      edges_.emplace_back(Output{id, NamePort(id, rest)});
      return true;
    }
    const std::string_view output = rest.substr(0, rest.find(':'));
    int32_t first = 0;
    for (const ArgSignature& arg : node.typing->signature->outputs) {
      const auto count = static_cast<int32_t>(*node.typing->signature->CountOf(arg, node.attrs));
      if (arg.name != output) {
        first += count;
      } else if (output.size() == rest.size()) {
        budget_.ChargeEdges(count);
        for (int32_t i = 0; i < count; ++i) edges_.emplace_back(Output{id, first + i});
        return !budget_.is_spent();
      } else {
        const int32_t index = ParsePort(rest.substr(output.size() + 1)).value_or(count);
        edges_.emplace_back(Output{id, first + index});
        return index < count;
      }
    }
    return false;
  }

  int32_t NamePort(NodeId id, std::string_view name) {
    std::vector<std::string_view>& names = port_names_[id];
    const auto [entry, is_new] = ports_.try_emplace({id, name}, names.size());
    if (is_new) names.push_back(name);
    return entry->second;
  }

  void KeepPortNames(Graph& function) {
    for (auto& entry : std::exchange(port_names_, {})) {
      function.Edit(entry.first, [&](NodeData& node) {
        NodeExtras extras = node.extras ? *node.extras : NodeExtras();
        extras.port_names = std::move(entry.second);
        node.extras = std::make_shared<const NodeExtras>(std::move(extras));
      });
    }
    ports_.clear();
  }

  Model& model_;
  absl::flat_hash_map<std::string_view, Attr> shared_attrs_;
  std::vector<std::string_view> inputs_;
  std::vector<Edge> edges_;
  std::vector<NodeId> controls_;
  // For the opaque nodes of the function at hand.
  std::map<NodeId, std::vector<std::string_view>> port_names_;
  absl::flat_hash_map<std::pair<NodeId, std::string_view>, int32_t> ports_;
  PortBudget budget_;
};

}  // namespace

TensorName::TensorName(std::string_view text) : node(text) {
  if (text.starts_with('^')) {
    node.remove_prefix(1);
    port = kControlPort;
    return;
  }
  const size_t colon = text.find_last_not_of("0123456789");
  if (colon == std::string_view::npos || text[colon] != ':') return;
  if (const std::optional<int32_t> number = ParsePort(text.substr(colon + 1))) {
    node = text.substr(0, colon);
    port = *number;
    has_port = true;
  }
}

absl::Status ReadGraphDef(std::string_view proto, Model& model) {
  return Reader(model).Read(proto);
}

}  // namespace grapnel::host
