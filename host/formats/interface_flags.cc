// --fetch, --feed, --keep, --shape and --constant, applied to a model.

#include <algorithm>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "host/formats/constant_text.h"
#include "host/formats/interface.h"
#include "host/values/suggestions.h"
#include "host/values/tensor_proto.h"

namespace grapnel::host {
namespace {

absl::Status NoSuchTensor(const Graph& graph, std::string_view flag, std::string_view text) {
  const TensorName name(text);
  if (const NodeId id = graph.Find(name.node); id != kNoNode) {
    return UsageError(flag, " ", Quoted(text), ": ", Describe(graph, id), " has ",
                      graph[id].output_count(), " outputs");
  }
  std::vector<std::string_view> names;
  for (NodeId id = 0; id < graph.capacity(); ++id) {
    if (graph[id].role() != Role::kFeed) names.push_back(graph[id].name);
  }
  return UsageError(flag, ": no node is named ", Quoted(name.node), DidYouMean(name.node, names));
}

// The node that takes the place of a fed tensor: its _Feed, or itself.
NodeId InputNode(const Graph& graph, Output tensor) {
  const NodeId feed = graph.Find(FeedName(graph, tensor));
  return feed != kNoNode ? feed : tensor.node;
}

struct Assignment {
  Output tensor;
  std::string_view name;
  std::string_view value;
};

absl::StatusOr<Assignment> ParseAssignment(const Graph& graph, std::string_view flag,
                                           std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos)
    return UsageError(flag, " ", Quoted(text), ": expected NAME=VALUE");
  const std::string_view name = text.substr(0, equals);
  const Output tensor = FindTensor(graph, TensorName(name));
  if (tensor.node == kNoNode) return NoSuchTensor(graph, flag, name);
  return Assignment{tensor, name, text.substr(equals + 1)};
}

PartialShape DeclaredShape(const Model& model, const Node& node) {
  const auto shapes = node.attr("shape")->Items<grapnel_shape>(GRAPNEL_ATTR_SHAPE);
  // Up to that version, an empty shape on a Placeholder meant an unknown one.
  if (shapes[0].rank < 0 || (shapes[0].rank == 0 && model.producer <= 21)) return std::nullopt;
  return Dims(shapes[0].dims, shapes[0].dims + shapes[0].rank);
}

struct GivenShape {
  Assignment place;
  Dims dims;
};

absl::StatusOr<GivenShape> ParseShape(const Graph& graph, std::string_view text) {
  ASSIGN_OR_RETURN(const Assignment given, ParseAssignment(graph, "--shape", text));
  Dims dims;
  for (const absl::string_view word :
       absl::StrSplit(ToAbsl(given.value), absl::ByAnyChar(",x"), absl::SkipEmpty())) {
    int64_t size = -1;
    if (word != "?" && (!absl::SimpleAtoi(word, &size) || size < -1 || dims.size() == kMaxRank)) {
      return UsageError("--shape ", Quoted(text),
                        ": expected sizes such as 1,224,224,3, with -1 for an open one");
    }
    dims.push_back(size);
  }
  return GivenShape{given, dims};
}

void ForgetRecordedShapes(Graph& graph) {
  const Symbol recorded("_output_shapes");
  for (NodeId id = 0; id < graph.capacity(); ++id) {
    if (graph[id].attrs.Find(recorded) == nullptr) continue;
    graph.Edit(id, [&](NodeData& node) { node.attrs.Set(recorded, nullptr); });
  }
  GraphData data = graph.data();
  data.attrs.Set(Symbol("_input_shapes"), nullptr);
  graph.SetData(std::move(data));
}

absl::Status FixShape(Model& model, std::string_view text) {
  Graph& graph = model.main();
  ASSIGN_OR_RETURN(const GivenShape given, ParseShape(graph, text));
  const Node& input = graph[given.place.tensor.node];
  const bool was_allowed =
      input.role() == Role::kPlaceholder && Refines(given.dims, DeclaredShape(model, input));
  if (!FeedTensor(model, given.place.name)) return NoSuchTensor(graph, "--shape", given.place.name);
  const grapnel_shape shape = {given.dims.data(), static_cast<int32_t>(given.dims.size())};
  graph.Edit(InputNode(graph, given.place.tensor), [&](NodeData& node) {
    node.attrs.Set(Symbol("shape"), AttrValue::FromItems(GRAPNEL_ATTR_SHAPE, false, &shape, 1));
  });
  // TensorFlow refuses a graph whose recorded shapes contradict the new one. Those of a function
  // hold for all that the input allowed.
  for (Graph* each : model.Graphs()) {
    if (!each->is_function() || (!was_allowed && !each->data().is_opaque))
      ForgetRecordedShapes(*each);
  }
  return absl::OkStatus();
}

const SignatureTensor* FindInput(const Graph& graph, std::span<const Signature> signatures,
                                 Output tensor) {
  for (const Signature& signature : signatures) {
    for (const SignatureTensor& input : signature.inputs) {
      if (input.names.size() == 1 && FindTensor(graph, TensorName(input.names[0])) == tensor)
        return &input;
    }
  }
  return nullptr;
}

// `input` is the signature's entry for the tensor, if it has one.
absl::Status FixValue(Model& model, const Assignment& given, const SignatureTensor* input,
                      PartialShape shape) {
  Graph& graph = model.main();
  const NodeId id = given.tensor.node;
  const std::string place = "--constant " + Quoted(Concat(given.name, "=", given.value));
  const DType type = graph[id].output_type(0);
  if (graph[id].role() == Role::kPlaceholder) {
    if (!shape) shape = DeclaredShape(model, graph[id]);
  } else if (input == nullptr || graph[id].output_count() != 1 || type > GRAPNEL_DT_REF) {
    return UsageError(place, ": ", Describe(graph, id), " is no Placeholder");
  } else if (!shape) {
    shape = input->shape;
  }
  const TensorPtr value = ParseConstant(given.value, type, shape);
  if (!value) {
    return UsageError(place, ": that is no ", DTypeName(type), " value of the input's shape",
                      shape && std::ranges::count(*shape, -1) > 1
                          ? "; --shape gives its open sizes, and so do nested lists"
                          : "");
  }
  const std::vector<Edge> controls(graph[id].controls().begin(), graph[id].controls().end());
  graph.SetEdges(id, controls, 0);
  graph.Edit(id, [&](NodeData& node) {
    node.op = Symbol("Const");
    node.attrs = {};
    node.attrs.Set(Symbol("dtype"), AttrValue::Type(type));
    node.attrs.Set(Symbol("value"), AttrValue::Of(value));
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status FixInputs(Model& model, MetaGraph* meta, Interface& interface) {
  const Graph& graph = model.main();
  if (interface.shapes.empty() && interface.constants.empty()) return absl::OkStatus();
  std::map<Output, Dims> shapes;
  for (const std::string& text : interface.shapes) {
    ASSIGN_OR_RETURN(const GivenShape given, ParseShape(graph, text));
    shapes[given.place.tensor] = given.dims;
    if (meta != nullptr) meta->SetInputShape(TensorName(given.place.name), given.dims);
  }
  const auto signatures = meta != nullptr ? meta->signatures() : std::vector<Signature>();
  for (const std::string& text : interface.constants) {
    ASSIGN_OR_RETURN(const Assignment given, ParseAssignment(graph, "--constant", text));
    const auto shape = shapes.find(given.tensor);
    RETURN_IF_ERROR(FixValue(model, given, FindInput(graph, signatures, given.tensor),
                             shape != shapes.end() ? PartialShape(shape->second) : std::nullopt));
    if (meta != nullptr) meta->DropInput(TensorName(given.name));
    if (shape != shapes.end()) ForgetRecordedShapes(model.main());
    std::erase_if(interface.shapes, [&](const std::string& other) {
      return ParseShape(graph, other)->place.tensor == given.tensor;
    });
  }
  return absl::OkStatus();
}

absl::Status BindFlags(Model& model, const Interface& interface) {
  Graph& graph = model.main();
  for (const std::string& name : interface.feeds) {
    const Output tensor = FindTensor(graph, TensorName(name));
    if (tensor.node != kNoNode && graph[tensor.node].role() == Role::kNextIteration) {
      return UsageError("--feed ", Quoted(name), ": it closes a loop, so it cannot be fed");
    }
    if (!FeedTensor(model, name)) return NoSuchTensor(graph, "--feed", name);
    // A MetaGraph's signatures and saver may run the same tensor without feeding it.
    const NodeId input = InputNode(graph, tensor);
    if (graph[input].role() != Role::kFeed || (model.is_meta_graph && !interface.is_only_way_in))
      continue;
    graph.Edit(input, [](NodeData& node) {
      node.attrs.Set(Symbol("always"), AttrValue::Number(GRAPNEL_ATTR_BOOL, 1));
    });
  }
  for (const std::string& text : interface.shapes) RETURN_IF_ERROR(FixShape(model, text));
  for (const std::string& name : interface.fetches) {
    if (!KeepTensor(model, name, false, 0, GRAPNEL_ENTRY_SERVED))
      return NoSuchTensor(graph, "--fetch", name);
  }
  for (const std::string& name : interface.keeps) {
    if (!KeepTensor(model, name, true)) return NoSuchTensor(graph, "--keep", name);
  }
  return absl::OkStatus();
}

}  // namespace grapnel::host
