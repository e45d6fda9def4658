#include "host/formats/inner_tensors.h"

#include <algorithm>

#include "host/formats/serving_signature.h"
#include "host/graph/editor.h"
#include "host/graph/order.h"

namespace grapnel::host {
namespace {

// The nodes that name a function, from the main graph inward, and last the node that is meant.
using CallPath = std::vector<std::pair<const Graph*, NodeId>>;

std::string PathName(const CallPath& path) {
  std::string name;
  for (const auto& [graph, id] : path) name += Concat(name.empty() ? "" : "/", (*graph)[id].name);
  return name;
}

// Finds two paths at most, which is enough to know whether there is just one.
class PathSearch {
 public:
  // Only the `needed` nodes of the main graph are entered.
  PathSearch(const Model& model, std::string_view name, const std::vector<bool>& needed)
      : model_(model), name_(name), needed_(needed) {
    Search(model.main());
  }

  const std::vector<CallPath>& found() const { return found_; }

 private:
  static constexpr size_t kDeepestCall = 48;

  bool MayEnter(const Graph& graph, NodeId id) const {
    return graph[id].alive && graph[id].calls_functions && (graph.is_function() || needed_[id]);
  }

  // The first call in `graph` whose name and a slash begin `name`.
  NodeId CallNamedIn(const Graph& graph, std::string_view name) const {
    for (size_t cut = name.find('/'); cut != std::string_view::npos;
         cut = name.find('/', cut + 1)) {
      const NodeId id = graph.Find(name.substr(0, cut));
      if (id != kNoNode && MayEnter(graph, id) && PlainCallee(model_, graph[id]) != nullptr)
        return id;
    }
    return kNoNode;
  }

  void MatchFrom(const Graph* graph) {
    CallPath path = path_;
    for (std::string_view rest = name_; path.size() <= kDeepestCall;) {
      if (const NodeId id = graph->Find(rest); id != kNoNode) {
        path.emplace_back(graph, id);
        if ((*graph)[id].role() != Role::kRetval) found_.push_back(std::move(path));
        return;
      }
      const NodeId call = CallNamedIn(*graph, rest);
      if (call == kNoNode) return;
      path.emplace_back(graph, call);
      rest.remove_prefix((*graph)[call].name.size() + 1);
      graph = PlainCallee(model_, (*graph)[call]);
    }
  }

  void Search(const Graph& graph) {
    if (found_.size() > 1 || path_.size() > kDeepestCall || !shunned_.insert(&graph).second) return;
    const size_t before = found_.size();
    MatchFrom(&graph);
    for (NodeId id = 0; id < graph.capacity(); ++id) {
      if (!MayEnter(graph, id)) continue;
      path_.emplace_back(&graph, id);
      ForEachCallee(graph[id], [&](Symbol name) {
        if (const Graph* callee = model_.FindFunction(name)) Search(*callee);
      });
      path_.pop_back();
    }
    if (found_.size() > before) shunned_.erase(&graph);
  }

  const Model& model_;
  std::string_view name_;
  const std::vector<bool>& needed_;
  CallPath path_;
  // Those that are being searched, and those that lead to nothing.
  absl::flat_hash_set<const Graph*> shunned_;
  std::vector<CallPath> found_;
};

class InnerTensors {
 public:
  explicit InnerTensors(LoadedModel& loaded)
      : loaded_(loaded), model_(*loaded.model), structure_(model_), editor_(structure_) {}

  absl::Status Expose(const std::vector<std::string>& names, bool is_fed) {
    std::map<std::string_view, std::set<int32_t>> ports;
    for (const std::string& text : names) {
      const TensorName name(text);
      if (name.port >= 0 && model_.main().Find(name.node) == kNoNode)
        ports[name.node].insert(name.port);
    }
    for (const auto& [name, wanted] : ports) {
      RETURN_IF_ERROR(At(Concat(is_fed ? "--feed " : "--fetch ", Quoted(name)),
                         ExposeNode(name, wanted, is_fed)));
    }
    return absl::OkStatus();
  }

 private:
  // A graph of which this path is the only caller, and a node in it.
  struct Stop {
    Graph* graph;
    NodeId id;
  };

  std::vector<bool> NeededByOutputs(std::span<const Signature> signatures) const {
    const Graph& graph = model_.main();
    std::vector<bool> needed(graph.capacity(), signatures.empty());
    const auto claim = [&](NodeId id) { return !needed[id] && (needed[id] = true); };
    for (const Signature& signature : signatures) {
      for (const SignatureTensor& output : signature.outputs) {
        for (const std::string& name : output.names) {
          const NodeId id = graph.Find(TensorName(name).node);
          if (id != kNoNode) VisitInputsFirst(graph, id, claim, [](NodeId) {});
        }
      }
    }
    return needed;
  }

  // An export often has one function under several signatures, and then the usual one is meant.
  std::vector<CallPath> FindPaths(std::string_view name) const {
    const std::vector<Signature>& all = loaded_.keyed_signatures;
    const auto usual = std::ranges::find(all, kServingDefault, &Signature::name);
    if (usual != all.end()) {
      std::vector<CallPath> paths = PathSearch(model_, name, NeededByOutputs({&*usual, 1})).found();
      if (!paths.empty()) return paths;
    }
    return PathSearch(model_, name, NeededByOutputs(all)).found();
  }

  absl::Status CheckPath(const CallPath& path, int32_t last_port) const {
    for (const auto& [graph, id] : std::span(path).first(path.size() - 1)) {
      if (PlainCallee(model_, (*graph)[id]) != nullptr) continue;
      return UsageError("it lies in a function of ", Describe(*graph, id),
                        ", and has no single value for a run in a loop, a branch or a dataset");
    }
    const auto& [graph, id] = path.back();
    if ((*graph)[id].is_opaque())
      return UsageError("the type of ", Describe(*graph, id), " is unknown");
    if (std::cmp_less(last_port, (*graph)[id].output_count())) return absl::OkStatus();
    return UsageError(Describe(*graph, id), " has ", (*graph)[id].output_count(), " outputs");
  }

  absl::Status ExposeNode(std::string_view name, const std::set<int32_t>& ports, bool is_fed) {
    const std::vector<CallPath> paths = FindPaths(name);
    if (paths.empty()) return absl::OkStatus();
    if (paths.size() > 1) {
      return UsageError("several calls reach a node of that name; say which, as in ",
                        Quoted(PathName(paths[0])), " or ", Quoted(PathName(paths[1])));
    }
    RETURN_IF_ERROR(CheckPath(paths[0], *ports.rbegin()));
    const std::vector<Stop> stops = CopyFunctions(paths[0]);
    RETURN_IF_ERROR(is_fed ? ThreadIn(name, stops, ports)
                           : ThreadOut(name, stops, *ports.rbegin()));
    if (!loaded_.interface.is_only_way_in) AddToSignatures(name, stops, ports, is_fed);
    return absl::OkStatus();
  }

  std::vector<Stop> CopyFunctions(const CallPath& path) {
    std::vector<Stop> stops = {{&model_.main(), path[0].second}};
    for (const auto& [function, id] : std::span(path).subspan(1)) {
      Graph* own = &model_[function->id()];
      if (!copies_.contains(own)) {
        own = &editor_.AddFunction(function->data().name, function);
        copies_.insert(own);
        // No other implementation of its interface could stand in for it any more.
        GraphData data = own->data();
        for (const char* attr : {"api_implements", "api_preferred_device", "_implements"})
          data.attrs.Set(Symbol(attr), nullptr);
        own->SetData(std::move(data));
      }
      stops.push_back({own, id});
    }
    return stops;
  }

  // Makes the call fit `function`, with this further input if one is given.
  void Refit(Stop call, const Graph& function, std::optional<Output> input) {
    Graph& graph = *call.graph;
    if (model_.FindFunction(graph[call.id].op) != nullptr) {
      graph.Edit(call.id, [&](NodeData& node) { node.op = function.data().name; });
    } else {
      std::vector<int64_t> types;
      for (const NodeId id : function.Results()) types.push_back(function[id].attr("T")->number());
      const grapnel_string name = ToC(function.data().name);
      editor_.SetAttr(graph, call.id, Symbol("f"),
                      AttrValue::FromItems(GRAPNEL_ATTR_FUNCTION, false, &name, 1));
      editor_.SetAttr(graph, call.id, Symbol("Tout"),
                      AttrValue::FromItems(GRAPNEL_ATTR_TYPE, true, types.data(), types.size()));
    }
    std::vector<Output> inputs(graph[call.id].inputs().begin(), graph[call.id].inputs().end());
    if (input) inputs.push_back(*input);
    editor_.SetInputs(graph, call.id, inputs);
  }

  absl::Status ThreadOut(std::string_view name, std::span<const Stop> stops, int32_t last_port) {
    NodeSpec exposed = {.name = name, .op = Symbol(last_port == 0 ? "Identity" : "IdentityN")};
    for (int32_t port = 0; port <= last_port; ++port) {
      Output tensor = {stops.back().id, port};
      for (size_t level = stops.size() - 1; level > 0; --level) {
        Graph& function = *stops[level].graph;
        const auto index = static_cast<int32_t>(function.Results().size());
        RETURN_IF_ERROR(editor_
                            .Add(function, {.name = "fetched",
                                            .op = Symbol("_Retval"),
                                            .inputs = {tensor},
                                            .attrs = {{Symbol("index"), AttrValue::Int(index)}}})
                            .status());
        Refit(stops[level - 1], function, std::nullopt);
        tensor = {stops[level - 1].id, index};
      }
      exposed.inputs.push_back(tensor);
    }
    return editor_.Add(model_.main(), exposed).status();
  }

  // What TensorFlow recorded holds for all inputs that the model allowed.
  PartialShape RecordedShape(Stop stop, int32_t port) const {
    const AttrValue* recorded = (*stop.graph)[stop.id].attrs.Find("_output_shapes");
    if (recorded == nullptr || !loaded_.interface.shapes.empty()) return std::nullopt;
    const auto shapes = recorded->Items<grapnel_shape>(GRAPNEL_ATTR_SHAPE);
    if (std::cmp_greater_equal(port, shapes.size()) || shapes[port].rank < 0) return std::nullopt;
    return Dims(shapes[port].dims, shapes[port].dims + shapes[port].rank);
  }

  absl::StatusOr<NodeId> AddPlaceholder(std::string_view name, Stop like, int32_t port) {
    const PartialShape dims = RecordedShape(like, port);
    const grapnel_shape shape = {dims ? dims->data() : nullptr,
                                 dims ? static_cast<int32_t>(dims->size()) : -1};
    const AttrPtr type = AttrValue::Type(like.graph->TypeOf({like.id, port}));
    return editor_.Add(
        model_.main(),
        {.name = name,
         .op = Symbol("Placeholder"),
         .attrs = {{Symbol("dtype"), type},
                   {Symbol("shape"), AttrValue::FromItems(GRAPNEL_ATTR_SHAPE, false, &shape, 1)}}});
  }

  absl::Status ThreadIn(std::string_view name, std::span<const Stop> stops,
                        const std::set<int32_t>& ports) {
    const int32_t last_port = *ports.rbegin();
    NodeSpec group = {.name = name, .op = Symbol("IdentityN")};
    for (int32_t port = 0; port <= last_port; ++port) {
      ASSIGN_OR_RETURN(
          const NodeId placeholder,
          AddPlaceholder(Concat(name, last_port > 0 ? "/Placeholder" : ""), stops.back(), port));
      group.inputs.push_back({placeholder});
    }
    ASSIGN_OR_RETURN(const NodeId exposed,
                     last_port > 0 ? editor_.Add(model_.main(), group) : group.inputs[0].node);
    for (const int32_t port : ports) RETURN_IF_ERROR(PassIn({exposed, port}, stops));
    return absl::OkStatus();
  }

  absl::Status PassIn(Output tensor, std::span<const Stop> stops) {
    const Output cut = {stops.back().id, tensor.port};
    const AttrPtr type = AttrValue::Type(model_.main().TypeOf(tensor));
    for (size_t level = 1; level < stops.size(); ++level) {
      Graph& function = *stops[level].graph;
      const AttrPtr index = AttrValue::Int(std::ssize(function.Arguments()));
      ASSIGN_OR_RETURN(
          const NodeId argument,
          editor_.Add(function, {.name = "fed",
                                 .op = Symbol("_Arg"),
                                 .attrs = {{Symbol("T"), type}, {Symbol("index"), index}}}));
      Refit(stops[level - 1], function, std::exchange(tensor, {argument}));
    }
    Graph& home = *stops.back().graph;
    for (const Use use : std::vector(home[cut.node].uses.begin(), home[cut.node].uses.end())) {
      if (home[use.reader].edges[use.slot] == cut) home.SetInput(use.reader, use.slot, tensor);
    }
    return absl::OkStatus();
  }

  void AddToSignatures(std::string_view name, std::span<const Stop> stops,
                       const std::set<int32_t>& ports, bool is_fed) {
    if (!loaded_.meta) return;
    const Graph& graph = model_.main();
    for (const Signature& signature : loaded_.meta->signatures()) {
      if (!NeededByOutputs({&signature, 1})[stops.front().id]) continue;
      for (const int32_t port : ports) {
        const Output tensor = {graph.Find(name), port};
        if (tensor.node == kNoNode) continue;
        loaded_.meta->AddToSignature(signature.name, is_fed,
                                     EntryFor(graph, tensor, RecordedShape(stops.back(), port)));
      }
    }
  }

  LoadedModel& loaded_;
  Model& model_;
  Structure structure_;
  Editor editor_;
  absl::flat_hash_set<const Graph*> copies_;
};

}  // namespace

absl::Status ExposeInnerTensors(LoadedModel& loaded) {
  InnerTensors tensors(loaded);
  RETURN_IF_ERROR(tensors.Expose(loaded.interface.feeds, /*is_fed=*/true));
  return tensors.Expose(loaded.interface.fetches, /*is_fed=*/false);
}

}  // namespace grapnel::host
