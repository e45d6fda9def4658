#include "absl/strings/numbers.h"
#include "host/formats/budget.h"
#include "host/formats/listing.h"
#include "host/graph/order.h"
#include "host/values/literal.h"
#include "proto/graph.pb.h"

namespace grapnel::host {
namespace {

// The GraphDef version of TensorFlow 2.19.
constexpr int32_t kProducer = 2129;

class ListingReader {
 public:
  ListingReader(std::string_view text, Model& model) : in_(text), model_(model) {}

  absl::Status Read() {
    ReadStatements(model_.main());
    if (!in_.AtEnd()) in_.Fail("expected a node or a function");
    RETURN_IF_ERROR(in_.status());
    for (const Reference& reference : references_) RETURN_IF_ERROR(Connect(reference));
    // Twice, since a call takes its types from its callee's results, wherever that stands.
    const std::vector<Graph*> graphs = model_.Graphs();
    for (auto graph = graphs.rbegin(); graph != graphs.rend(); ++graph)
      RETURN_IF_ERROR(CompleteNodes(**graph));
    for (Graph* graph : graphs) RETURN_IF_ERROR(CompleteNodes(*graph));
    for (Graph* graph : graphs) RETURN_IF_ERROR(CheckNodes(*graph));
    model_.producer = kProducer;
    WireWriter versions;
    WireWriter fields;
    versions.Varint(tensorflow::VersionDef::kProducerFieldNumber, kProducer);
    fields.Message(tensorflow::GraphDef::kVersionsFieldNumber, versions);
    model_.other_fields = fields.Flatten();
    return absl::OkStatus();
  }

 private:
  // An edge that is still a name. One with no reader marks a control output.
  struct Reference {
    Graph* graph;
    NodeId reader;
    std::vector<std::pair<std::string, int32_t>> sources;
  };

  void ReadStatements(Graph& graph) {
    while (!in_.AtEnd() && in_.Peek() != '}') {
      const std::string name = in_.Name();
      if (in_.Accept("=")) {
        ReadNode(graph, name);
      } else if (name == "function" && !graph.is_function()) {
        ReadFunction();
      } else if (name == "control_outputs" && graph.is_function()) {
        ReadSources(graph, kNoNode);
      } else {
        in_.Expect("=");
      }
    }
  }

  void ReadFunction() {
    GraphData data = {.name = Symbol(in_.Name())};
    // Of two blocks the first holds attributes. It is told by the colon after its first word.
    Scanner ahead = in_;
    ahead.Expect("{");
    if (ahead.Peek() != '}' && !ahead.Name().empty() && ahead.Accept(":"))
      ReadAttrs(data.attrs, nullptr);
    if (model_.FindFunction(data.name) != nullptr) return in_.Fail("two functions have this name");
    in_.Expect("{");
    ReadStatements(model_.AddFunction(std::move(data)));
    in_.Expect("}");
  }

  void ReadNode(Graph& graph, std::string_view name) {
    if (graph.Find(name) != kNoNode) return in_.Fail("two nodes are named " + Quoted(name));
    NodeData node = {.name = model_.Save(name), .op = Symbol(in_.Name())};
    if (node.op == "_Feed") return in_.Fail("the op _Feed is reserved");
    ReadSources(graph, graph.capacity());
    if (in_.Peek() == '{') ReadAttrs(node.attrs, model_.ops().Find(node.op));
    if (Scanner ahead = in_; ahead.Accept("on") && ahead.Peek() == '"') {
      in_ = ahead;
      node.device = Symbol(in_.String());
    }
    const AttrValue* value = node.op == "Const" ? node.attrs.Find("value") : nullptr;
    if (value != nullptr && value->tensor() && node.attrs.Find("dtype") == nullptr) {
      node.attrs.Set(Symbol("dtype"), AttrValue::Type(value->tensor()->dtype));
    }
    budget_.ChargeLists(graph[graph.Add(std::move(node))]);
    if (budget_.is_spent()) in_.Fail(ToStd(budget_.status().message()));
  }

  void ReadSources(Graph& graph, NodeId reader) {
    Reference reference = {&graph, reader};
    in_.Expect("(");
    in_.List(")", [&] {
      int32_t port = in_.Accept("^") ? kControlPort : 0;
      std::string name = in_.Name();
      if (in_.Accept(":") &&
          (!absl::SimpleAtoi(ToAbsl(in_.Word()), &port) || port < 0 || port > kMaxPort)) {
        in_.Fail("expected the number of an output");
      }
      reference.sources.emplace_back(std::move(name), port);
    });
    references_.push_back(std::move(reference));
  }

  void ReadAttrs(Attrs& attrs, const OpSignature* signature) {
    in_.Expect("{");
    in_.List("}", [&] {
      if (attrs.size() == kMaxAttrs)
        in_.Fail(Concat("more attributes than the limit of ", kMaxAttrs));
      const Symbol name(in_.Name());
      in_.Expect(":");
      const AttrSignature* declared = signature != nullptr ? signature->FindAttr(name) : nullptr;
      attrs.Set(name,
                ParseLiteral(in_, declared != nullptr && declared->kind == GRAPNEL_ATTR_FLOAT));
    });
  }

  absl::Status Connect(const Reference& reference) {
    Graph& graph = *reference.graph;
    std::vector<Edge> inputs;
    std::vector<NodeId> controls;
    for (const auto& [name, port] : reference.sources) {
      const NodeId source = graph.Find(name);
      if (source == kNoNode) return Error("no node is named ", Quoted(name));
      budget_.ChargePort(graph.id(), {source, port});
      RETURN_IF_ERROR(budget_.status());
      if (reference.reader == kNoNode) {
        graph.Edit(source, [](NodeData& node) { node.keep.control_output = true; });
      } else {
        port == kControlPort ? controls.push_back(source) : inputs.push_back(Output{source, port});
      }
    }
    if (reference.reader == kNoNode) return absl::OkStatus();
    graph.SetEdges(reference.reader, inputs, inputs.size());
    for (const NodeId source : controls) graph.AddControl(reference.reader, source);
    return absl::OkStatus();
  }

  absl::Status CompleteNodes(Graph& graph) {
    for (const NodeId id : Order(graph).nodes) {
      const OpSignature* signature = model_.SignatureOf(graph[id].op);
      if (signature == nullptr) continue;
      const Typing* before = graph[id].typing;
      DTypes types;
      for (const Edge& edge : graph[id].inputs()) types.push_back(graph.TypeOf(edge));
      graph.Edit(id, [&](NodeData& node) { CompleteAttrs(*signature, types, node.attrs); });
      if (graph[id].typing != before) budget_.ChargeLists(graph[id]);
      RETURN_IF_ERROR(budget_.status());
    }
    return absl::OkStatus();
  }

  // A listing is written by hand, so a node that does not fit its op is a slip, not an old file.
  absl::Status CheckNodes(Graph& graph) {
    for (NodeId id = 0; id < graph.capacity(); ++id) {
      if (!graph[id].is_opaque()) continue;
      if (const OpSignature* signature = model_.SignatureOf(graph[id].op)) {
        RETURN_IF_ERROR(At(Describe(graph, id), CheckAttrs(*signature, graph[id].attrs)));
      }
      if (!graph.is_function()) continue;
      NodeExtras extras;
      while (extras.port_names.size() + 1 < graph[id].use_counts.size()) {
        extras.port_names.push_back(model_.Save(Concat("output:", extras.port_names.size())));
      }
      graph.Edit(id,
                 [&](NodeData& node) { node.extras = std::make_shared<const NodeExtras>(extras); });
    }
    return absl::OkStatus();
  }

  Scanner in_;
  Model& model_;
  std::vector<Reference> references_;
  PortBudget budget_;
};

}  // namespace

absl::Status ReadListing(std::string_view text, Model& model) {
  return ListingReader(text, model).Read();
}

}  // namespace grapnel::host
