#include "host/cli/edits.h"

#include "host/cli/console.h"
#include "host/formats/serving_signature.h"

namespace grapnel::host {

DeclaredInputs DeclaredInputsOf(const LoadedModel& loaded) {
  DeclaredInputs declared;
  if (!loaded.meta) return declared;
  const Graph& graph = loaded.model->main();
  for (const Signature& signature : loaded.meta->signatures()) {
    for (const SignatureTensor& input : signature.inputs) {
      const NodeId id =
          input.names.size() == 1 ? graph.Find(TensorName(input.names[0]).node) : kNoNode;
      if (id == kNoNode || graph[id].role() != Role::kPlaceholder) continue;
      const auto shapes = graph[id].attr("shape")->Items<grapnel_shape>(GRAPNEL_ATTR_SHAPE);
      if (!shapes.empty() && shapes[0].rank > 0)
        declared[input.names[0]] = Dims(shapes[0].dims, shapes[0].dims + shapes[0].rank);
    }
  }
  return declared;
}

void FollowInputs(const Workspace& workspace, const DeclaredInputs& before, LoadedModel& loaded) {
  bool differs = false;
  for (const auto& [name, shape] : DeclaredInputsOf(loaded)) {
    const auto old = before.find(name);
    if (old == before.end() || old->second == shape) continue;
    loaded.meta->SetInputShape(TensorName(name), shape);
    differs = true;
  }
  if (differs) loaded.meta->UpdateOutputShapes(workspace.InferShapes(*loaded.model));
}

absl::StatusOr<RenamedTensors> FinishInterface(const Workspace& workspace, OpenModel& open,
                                               bool is_new_saved_model, bool is_graph_def) {
  LoadedModel& first = open.graphs.front();
  if (is_new_saved_model) {
    RETURN_IF_ERROR(MakeServable(first, workspace.InferShapes(*first.model)));
  } else if (is_graph_def) {
    return RenameNodes(first);
  }
  for (LoadedModel& graph : open.graphs) RETURN_IF_ERROR(RenameKeys(graph));
  return RenamedTensors();
}

void PrintInterface(const LoadedModel& graph, const RenamedTensors& renamed, bool is_graph_def) {
  Table table("lll");
  const auto add = [&](const char* side, const SignatureTensor& tensor) {
    std::string names;
    for (const std::string& name : tensor.names)
      names += Concat(names.empty() ? "" : " ", renamed.NameOf(name));
    table.Row(side, tensor.key, names);
  };
  for (const Signature& signature :
       graph.meta ? graph.meta->signatures() : std::vector<Signature>()) {
    for (const SignatureTensor& input : signature.inputs) add("input", input);
    for (const SignatureTensor& output : signature.outputs) add("output", output);
  }
  if (is_graph_def) {
    for (const std::string& feed : graph.interface.feeds) add("input", {"", {feed}});
    for (const std::string& fetch : graph.interface.fetches) add("output", {"", {fetch}});
  }
  table.Print("");
}

void WarnOfStaleObjects(const OpenModel& open) {
  const auto is_stale = [](const LoadedModel& graph) {
    return (graph.model->object_flags & GRAPNEL_MODEL_HAS_OBJECTS) != 0 &&
           !graph.model->IsDetached(GRAPNEL_PART_OBJECTS) && graph.meta->is_overridden();
  };
  if (std::ranges::none_of(open.graphs, is_stale)) return;
  Warn(
      "the saved objects stay, and with them tf.saved_model.load sees the inputs and outputs as "
      "they were before --constant, --shape and the edits; `--pipeline serving` drops them where "
      "it can");
}

}  // namespace grapnel::host
