#include "host/formats/serving_signature.h"

#include <algorithm>

namespace grapnel::host {
namespace {

struct Served {
  std::set<Output> inputs;
  std::set<Output> outputs;
  std::set<NodeId> initializers;
};

bool GivesNothing(const Node& node) { return !node.is_opaque() && node.output_count() == 0; }

absl::Status FindServedOutputs(const LoadedModel& loaded, Served& served) {
  const Graph& graph = loaded.model->main();
  for (const std::string& name : loaded.interface.fetches) {
    const Output tensor = FindTensor(graph, TensorName(name));
    if (GivesNothing(graph[tensor.node]) || tensor.port < 0) {
      served.initializers.insert(tensor.node);
    } else {
      served.outputs.insert(tensor);
    }
  }
  for (const Root& root : loaded.model->roots()) {
    if (root.entry != GRAPNEL_ENTRY_SERVED || !loaded.interface.fetches.empty()) continue;
    const NodeId id = graph.Find(root.name);
    // It could be a training step or a saver as well as an initializer.
    if (id == kNoNode || GivesNothing(graph[id]) || root.part != 0) {
      return UsageError("a signature needs results, and ", Quoted(root.name),
                        " is none; --fetch names them, and any initializer");
    }
    for (int32_t port = 0; std::cmp_less(port, std::max<size_t>(graph[id].output_count(), 1));
         ++port) {
      served.outputs.insert({id, port});
    }
  }
  return served.outputs.empty() ? UsageError("a signature needs results; --fetch names them")
                                : absl::OkStatus();
}

void FindServedInputs(const LoadedModel& loaded, Served& served) {
  const Graph& graph = loaded.model->main();
  for (const std::string& name : loaded.interface.feeds)
    served.inputs.insert(FindTensor(graph, TensorName(name)));
  std::vector<bool> seen(graph.capacity());
  for (std::vector<Output> todo(served.outputs.begin(), served.outputs.end()); !todo.empty();) {
    const Output tensor = todo.back();
    todo.pop_back();
    if (served.inputs.contains(tensor) || seen[tensor.node]) continue;
    seen[tensor.node] = true;
    const Node& node = graph[tensor.node];
    if (node.role() == Role::kPlaceholder && node.input_count == 0)
      served.inputs.insert({tensor.node});
    todo.insert(todo.end(), node.edges.begin(), node.edges.end());
  }
}

// A loader runs just one op. Empty if there is nothing to run.
std::string AddMainOp(Model& model, std::set<NodeId> initializers) {
  Graph& graph = model.main();
  for (const Root& root : model.roots()) {
    const bool is_gone = root.part != 0 && model.IsDetached(root.part);
    if (root.entry == GRAPNEL_ENTRY_INITIALIZER && !is_gone)
      initializers.insert(graph.Find(root.name));
  }
  initializers.erase(kNoNode);
  if (initializers.empty()) return "";
  if (initializers.size() == 1) return std::string(graph[*initializers.begin()].name);
  std::string name = "main_op";
  while (graph.Find(name) != kNoNode) name += '_';
  const NodeId group = graph.Add({.name = model.Save(name), .op = Symbol("NoOp")});
  for (const NodeId id : initializers) graph.AddControl(group, id);
  return name;
}

absl::Status CheckHasValues(const LoadedModel& loaded) {
  const Graph& graph = loaded.model->main();
  if (loaded.checkpoint || RestoreOpOf(*loaded.model) == kNoNode) return absl::OkStatus();
  const std::vector<NodeId> variables = graph.WithTraits(GRAPNEL_TRAIT_VARIABLE);
  if (variables.empty()) return absl::OkStatus();
  return UsageError("a SavedModel holds the values of its variables, such as ",
                    Quoted(graph[variables[0]].name), "; --checkpoint gives them");
}

}  // namespace

SignatureTensor EntryFor(const Graph& graph, Output tensor, PartialShape shape) {
  const std::string_view node = graph[tensor.node].name;
  return {tensor.port == 0 ? std::string(node) : Concat(node, "_", tensor.port),
          {FeedName(graph, tensor)},
          WithoutRef(graph.TypeOf(tensor)),
          std::move(shape)};
}

absl::Status MakeServable(LoadedModel& loaded, const InferShape& infer) {
  RETURN_IF_ERROR(CheckHasValues(loaded));
  if (!loaded.meta) {
    ASSIGN_OR_RETURN(loaded.meta, MetaGraph::Read(""));
  }
  MetaGraph& meta = *loaded.meta;
  Served served;
  if (meta.signatures().empty() || !loaded.interface.fetches.empty()) {
    RETURN_IF_ERROR(FindServedOutputs(loaded, served));
    FindServedInputs(loaded, served);
    const std::string signature(kServingDefault);
    meta.DropSignature(signature);
    const Graph& graph = loaded.model->main();
    for (const bool is_input : {true, false}) {
      for (const Output tensor : is_input ? served.inputs : served.outputs) {
        const std::string name = FeedName(graph, tensor);
        meta.AddToSignature(signature, is_input, EntryFor(graph, tensor, infer(TensorName(name))));
      }
    }
  }
  meta.Serve(AddMainOp(*loaded.model, served.initializers));
  return absl::OkStatus();
}

}  // namespace grapnel::host
