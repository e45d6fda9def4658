// --fetch, --feed, --keep, --shape and --constant, applied to a model.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "host/formats/interface.h"
#include "host/values/literal.h"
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

absl::Status FixShape(Model& model, std::string_view text) {
  Graph& graph = model.main();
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
  if (!FeedTensor(model, given.name)) return NoSuchTensor(graph, "--shape", given.name);
  const grapnel_shape shape = {dims.data(), static_cast<int32_t>(dims.size())};
  graph.Edit(InputNode(graph, given.tensor), [&](NodeData& node) {
    node.attrs.Set(Symbol("shape"), AttrValue::FromItems(GRAPNEL_ATTR_SHAPE, false, &shape, 1));
  });
  // TensorFlow refuses a graph whose recorded shapes contradict the new one.
  const Symbol recorded("_output_shapes");
  for (NodeId id = 0; id < graph.capacity(); ++id) {
    if (graph[id].attrs.Find(recorded) == nullptr) continue;
    graph.Edit(id, [&](NodeData& node) { node.attrs.Set(recorded, nullptr); });
  }
  return absl::OkStatus();
}

absl::Status FixValue(Model& model, std::string_view text) {
  Graph& graph = model.main();
  ASSIGN_OR_RETURN(const Assignment given, ParseAssignment(graph, "--constant", text));
  const NodeId id = given.tensor.node;
  const std::string place = "--constant " + Quoted(text);
  if (graph[id].role() != Role::kPlaceholder)
    return UsageError(place, ": ", Describe(graph, id), " is no Placeholder");
  if (graph[id].keep.op)
    return UsageError(place, ": it is a feed, or the model's signatures or collections name it");
  const DType type = graph[id].output_type(0);
  std::string elements = absl::AsciiStrToLower(ToAbsl(given.value));
  std::erase_if(elements, [](char letter) { return letter == '[' || letter == ']'; });
  const auto count = std::ranges::count(elements, ',') + 1;
  const bool is_list = count > 1 || given.value.starts_with('[');
  Dims dims = DeclaredShape(model, graph[id]).value_or(is_list ? Dims{count} : Dims{});
  if (dims.size() == 1 && dims[0] < 0) dims[0] = count;
  if (type == GRAPNEL_DT_STRING) {
    elements = Quoted(given.value);
  } else if (count > 1 && ElementCount(dims) != count) {
    return UsageError(place, ": ", count, " values do not fill the input's shape");
  }
  elements += ']';
  Scanner in(elements);
  const TensorPtr value = ParseElements(in, type, dims);
  if (!in.ok() || given.value.empty())
    return UsageError(place, ": that is no ", DTypeName(type), " value of the input's shape");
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

absl::Status BindFlags(Model& model, const Interface& interface) {
  Graph& graph = model.main();
  for (const std::string& text : interface.constants) RETURN_IF_ERROR(FixValue(model, text));
  for (const std::string& name : interface.feeds) {
    const Output tensor = FindTensor(graph, TensorName(name));
    if (tensor.node != kNoNode && graph[tensor.node].role() == Role::kNextIteration) {
      return UsageError("--feed ", Quoted(name), ": it closes a loop, so it cannot be fed");
    }
    if (!FeedTensor(model, name)) return NoSuchTensor(graph, "--feed", name);
    // A MetaGraph's signatures and saver may run the same tensor without feeding it.
    const NodeId input = InputNode(graph, tensor);
    if (graph[input].role() != Role::kFeed || model.is_meta_graph) continue;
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
