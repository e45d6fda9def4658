#include "host/formats/ends.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "host/formats/graph_def.h"
#include "host/graph/overwriting.h"
#include "host/values/literal.h"
#include "host/values/spelling.h"
#include "host/values/tensor_proto.h"

namespace grapnel::host {
namespace {

constexpr std::string_view kDoNotRemove = "_grappler_do_not_remove";
// The mark of an input that the graph implies, as against one that a flag or a signature names.
constexpr int32_t kImpliedInput = -1;

Output FindTensor(const Graph& graph, const TensorName& name) {
  const NodeId id = graph.Find(name.node);
  if (id == kNoNode || graph[id].role() == Role::kFeed) return {};
  // An op without outputs is often named as "op:0" all the same.
  const bool exists =
      name.port <= 0 || graph[id].is_opaque() || std::cmp_less(name.port, graph[id].output_count());
  return exists ? Output{id, name.port} : Output{};
}

std::string FeedName(const Graph& graph, Output tensor) {
  return Concat(graph[tensor.node].name, ":", tensor.port);
}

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

absl::Status BindFlags(Model& model, const Ends& ends) {
  Graph& graph = model.main();
  for (const std::string& text : ends.constants) RETURN_IF_ERROR(FixValue(model, text));
  for (const std::string& name : ends.feeds) {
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
  for (const std::string& text : ends.shapes) RETURN_IF_ERROR(FixShape(model, text));
  for (const std::string& name : ends.fetches) {
    if (!KeepTensor(model, name, false, 0, GRAPNEL_ENTRY_SERVED))
      return NoSuchTensor(graph, "--fetch", name);
  }
  for (const std::string& name : ends.keeps) {
    if (!KeepTensor(model, name, true)) return NoSuchTensor(graph, "--keep", name);
  }
  return absl::OkStatus();
}

void KeepNode(Graph& graph, NodeId id, bool pin, int32_t entry = 0) {
  const Keep keep = {.ports = UINT32_MAX, .name = true, .op = pin};
  if (graph.is_function()) {
    graph.Edit(id, [&](NodeData& node) {
      node.keep = {keep.ports, true, pin, node.keep.control_output};
    });
  } else {
    graph.model().AddRoot({std::string(graph[id].name), keep, 0, entry});
  }
}

void BindMarkedNodes(Graph& graph) {
  const Symbol do_not_remove(kDoNotRemove);
  Model& model = graph.model();
  for (NodeId id = 0; id < graph.capacity(); ++id) {
    const Node& node = graph[id];
    if (node.attrs.Find(do_not_remove) != nullptr) KeepNode(graph, id, true);
    if (graph.is_function()) continue;
    if (node.role() == Role::kArg) KeepNode(graph, id, true);
    if (node.role() == Role::kRetval) KeepNode(graph, id, true, GRAPNEL_ENTRY_SERVED);
    if (node.role() == Role::kRetval && node.typing->inputs[0] == GRAPNEL_DT_VARIANT) {
      model.is_dataset = true;
    }
  }
}

// An input that the results need today may be fed, so it must stay even if they cease to need it.
void KeepNeededPlaceholders(Model& model) {
  Graph& graph = model.main();
  std::vector<bool> seen(graph.capacity());
  std::vector<NodeId> todo;
  for (const Root& root : model.roots()) {
    if (root.entry == GRAPNEL_ENTRY_SERVED) todo.push_back(graph.Find(root.name));
  }
  while (!todo.empty()) {
    const NodeId id = todo.back();
    todo.pop_back();
    if (seen[id] || graph[id].role() == Role::kFeed) continue;
    seen[id] = true;
    if (graph[id].role() == Role::kPlaceholder && !graph[id].keep.op)
      KeepNode(graph, id, true, kImpliedInput);
    for (const Edge& edge : graph[id].edges) todo.push_back(edge.node);
  }
}

}  // namespace

bool KeepTensor(Model& model, std::string_view text, bool pin, uint32_t part, int32_t entry) {
  const TensorName name(text);
  if (FindTensor(model.main(), name).node == kNoNode) return false;
  const uint32_t ports = name.has_port ? Keep::Bit(name.port) : UINT32_MAX;
  return model.AddRoot({std::string(name.node), {ports, true, pin}, part, entry});
}

bool FeedTensor(Model& model, std::string_view text, uint32_t part) {
  Graph& graph = model.main();
  const Output tensor = FindTensor(graph, TensorName(text));
  if (tensor.node == kNoNode || tensor.port < 0) return false;
  const Node& node = graph[tensor.node];
  if ((!node.is_opaque() && node.output_count() == 0) || node.role() == Role::kNextIteration)
    return false;
  const std::string name = FeedName(graph, tensor);
  KeepTensor(model, name, true, part);
  if (node.role() == Role::kPlaceholder || graph.Find(name) != kNoNode) return true;

  NodeData feed = {.name = model.Save(name), .op = Symbol("_Feed"), .device = node.device};
  feed.edges = {tensor};
  feed.input_count = 1;
  feed.attrs.Set(Symbol("T"), AttrValue::Type(graph.TypeOf(tensor)));
  const std::vector<Use> uses(node.uses.begin(), node.uses.end());
  const NodeId id = graph.Add(std::move(feed));
  for (const Use use : uses) {
    if (graph[use.reader].edges[use.slot] == tensor) graph.SetInput(use.reader, use.slot, {id});
  }
  return true;
}

absl::StatusOr<bool> BindEnds(Model& model, const Ends& ends) {
  Graph& graph = model.main();
  RETURN_IF_ERROR(BindFlags(model, ends));
  for (Graph* each : model.Graphs()) BindMarkedNodes(*each);
  MarkOverwrittenBuffers(model);
  const bool keeps_unread =
      std::ranges::count(model.roots(), GRAPNEL_ENTRY_SERVED, &Root::entry) == 0;
  for (NodeId id = 0; keeps_unread && id < graph.capacity(); ++id) {
    if (graph[id].uses.empty() && graph[id].role() != Role::kFeed)
      KeepNode(graph, id, false, GRAPNEL_ENTRY_SERVED);
  }
  if (ends.feeds.empty()) KeepNeededPlaceholders(model);
  return keeps_unread;
}

void MarkUnreadInputs(Model& model) {
  Graph& graph = model.main();
  absl::flat_hash_set<std::string_view> fetched;
  for (const Root& root : model.roots()) {
    if (root.entry == GRAPNEL_ENTRY_SERVED) fetched.insert(root.name);
  }
  for (const Root& root : model.roots()) {
    if (root.entry != kImpliedInput || fetched.contains(root.name)) continue;
    const NodeId id = graph.Find(root.name);
    if (!graph[id].uses.empty()) continue;
    graph.Edit(id, [](NodeData& node) {
      node.attrs.Set(Symbol(kDoNotRemove), AttrValue::Number(GRAPNEL_ATTR_BOOL, 1));
    });
  }
}

}  // namespace grapnel::host
