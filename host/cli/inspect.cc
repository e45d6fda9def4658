#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "host/cli/console.h"
#include "host/cli/time_drawing.h"
#include "host/cli/workspace.h"
#include "host/formats/listing.h"
#include "host/graph/marks.h"
#include "host/pipeline/report.h"
#include "host/values/literal.h"
#include "host/values/units.h"

namespace grapnel::host {
namespace {

bool IsAssignment(const Node& node) {
  constexpr std::string_view kOps[] = {
      "Assign",           "AssignAdd",           "AssignSub",
      "AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"};
  return std::ranges::count(kOps, node.op.view()) > 0;
}

// Of a list that may be very long, this many are printed. The JSON has them all.
constexpr size_t kMostRows = 40;

Json TensorJson(std::string_view name, DType type, const PartialShape& shape) {
  return {{"name", name},
          {"dtype", DTypeName(type)},
          {"shape", shape ? Json(std::vector(shape->begin(), shape->end())) : Json()}};
}

Json NodeJson(Inference& shapes, NodeId id) {
  const Node& node = shapes.graph()[id];
  const Facts& facts = *shapes.Of({id, 0});
  Dims dims;
  for (const grapnel_dim size : facts.sizes) dims.push_back(IsKnown(size) ? size : -1);
  Json json = TensorJson(node.name, node.output_type(0),
                         facts.has_rank ? PartialShape(dims) : std::nullopt);
  json["op"] = node.op.view();
  return json;
}

Json SignatureJson(const Signature& signature) {
  const auto list = [](const std::vector<SignatureTensor>& tensors) {
    Json items = Json::array();
    for (const SignatureTensor& tensor : tensors) {
      items.emplace_back(TensorJson(absl::StrJoin(tensor.names, " "), tensor.type,
                                    tensor.shape))["key"] = tensor.key;
    }
    return items;
  };
  return {{"name", signature.name},
          {"method", signature.method},
          {"inputs", list(signature.inputs)},
          {"outputs", list(signature.outputs)}};
}

absl::StatusOr<Json> VariablesJson(const LoadedModel& loaded, const Source& source) {
  Json variables = Json::array();
  if (!loaded.checkpoint || ListFolder(source.folder / "variables").empty()) return variables;
  ASSIGN_OR_RETURN(const CheckpointFiles::Entries* entries, loaded.checkpoint->Index());
  for (const auto& [key, entry] : *entries) {
    if (key != "_CHECKPOINTABLE_OBJECT_GRAPH")
      variables.emplace_back(TensorJson(key, entry.type, entry.shape))["bytes"] = entry.size;
  }
  return variables;
}

// From sources to sinks, each with the stages that it reads, its functions and its scalar settings.
void AppendStages(Analysis& analysis, const Graph& graph, Json& stages) {
  for (const NodeId id : analysis.structure().OrderOf(graph).nodes) {
    const Node& node = graph[id];
    if (!node.has(GRAPNEL_TRAIT_DATASET)) continue;
    Json stage = {{"name", node.name},
                  {"op", node.op.view()},
                  {"reads", Json::array()},
                  {"settings", Json::object()}};
    size_t slot = 0;
    for (const ArgSignature& arg : node.typing->signature->inputs) {
      for (size_t left = *node.typing->signature->CountOf(arg, node.attrs); left > 0; --left) {
        const Node& input = graph[node.edges[slot++].node];
        const Tensor* value = input.constant();
        if (input.has(GRAPNEL_TRAIT_DATASET)) stage["reads"].push_back(input.name);
        if (value != nullptr && value->rank == 0 && arg.type == GRAPNEL_DT_INT64)
          stage["settings"][arg.name] = value->integer(0);
      }
    }
    for (const auto& [name, value] : node.attrs) {
      if (!value->callees().empty())
        stage["settings"][std::string(name.view())] = value->callees()[0].view();
    }
    stages.push_back(std::move(stage));
  }
}

absl::StatusOr<Json> GraphJson(const Workspace& workspace, const LoadedModel& loaded,
                               const Source& source) {
  Model& model = *loaded.model;
  const auto analysis = workspace.Analyse(model);
  Json json = {{"tags", loaded.meta ? loaded.meta->tags() : std::vector<std::string>()},
               {"producer", model.producer},
               {"nodes", model.NodeCount()},
               {"functions", model.Graphs().size() - 1}};
  for (const char* key : {"signatures", "inputs", "outputs", "dataset_stages", "unknown_ops"})
    json[key] = Json::array();
  for (const Signature& signature :
       loaded.meta ? loaded.meta->signatures() : std::vector<Signature>()) {
    json["signatures"].push_back(SignatureJson(signature));
  }
  int64_t constants = 0;
  double bytes = 0;
  std::set<std::string_view> unknown;
  for (const Graph* graph : model.Graphs()) {
    AppendStages(*analysis, *graph, json["dataset_stages"]);
    for (NodeId id = 0; id < graph->capacity(); ++id) {
      const Node& node = (*graph)[id];
      if (node.is_opaque()) unknown.insert(node.op);
      if (const Tensor* value = node.constant()) {
        ++constants;
        bytes += static_cast<double>(value->elements) *
                 static_cast<double>(grapnel_dtype_size(value->dtype));
      }
      if (graph->is_function()) continue;
      // Unread constants and initializers are leftovers, not what anyone fetches.
      const bool is_input =
          (node.role() == Role::kPlaceholder && !IsFence(node)) || node.role() == Role::kArg;
      const bool is_output =
          node.uses.empty() && node.role() != Role::kConst && !IsAssignment(node);
      if (is_input || is_output)
        json[is_input ? "inputs" : "outputs"].push_back(NodeJson(analysis->ShapesOf(*graph), id));
    }
  }
  json["unknown_ops"] = unknown;
  json["ops"] = CountOps(model);
  json["weights"] = {{"constants", constants},
                     {"bytes", static_cast<int64_t>(std::min(bytes, 0x1p62))}};
  ASSIGN_OR_RETURN(json["variables"], VariablesJson(loaded, source));
  return json;
}

std::string Text(const Json& json) {
  return json.is_string() ? json.get<std::string>() : json.dump();
}

std::string TypeText(const Json& tensor) {
  if (tensor["dtype"] == "invalid") return "";
  if (tensor["shape"].is_null()) return Text(tensor["dtype"]) + "<*>";
  const auto dims = tensor["shape"].get<std::vector<int64_t>>();
  return Text(tensor["dtype"]) + FormatShape({dims.data(), static_cast<int32_t>(dims.size())});
}

template <typename Row>
void PrintList(std::string_view title, const Json& items, std::string_view alignment, Row row) {
  if (items.empty()) return;
  PrintLine();
  PrintLine(title);
  Table table(alignment);
  for (size_t i = 0; i < std::min(items.size(), kMostRows); ++i) row(table, items[i]);
  table.Print();
  if (items.size() > kMostRows)
    PrintLine("  and ", items.size() - kMostRows, " more; --json lists all");
}

void PrintGraph(const Json& graph) {
  if (!graph["tags"].empty())
    PrintLine("tags: ", absl::StrJoin(graph["tags"].get<std::vector<std::string>>(), ","));
  PrintLine(Text(graph["nodes"]), " nodes, ", Text(graph["functions"]), " functions, ",
            FormatBytes(graph["weights"]["bytes"]), " in ", Text(graph["weights"]["constants"]),
            " constants; GraphDef version ", Text(graph["producer"]));
  for (const Json& signature : graph["signatures"]) {
    PrintLine();
    PrintLine("signature ", Text(signature["name"]), " (", Text(signature["method"]), ")");
    Table table("llll");
    for (const std::string side : {"input", "output"}) {
      for (const Json& tensor : signature[side + "s"])
        table.Row(side, Text(tensor["key"]), TypeText(tensor), Text(tensor["name"]));
    }
    table.Print();
  }
  const auto node_row = [](Table& table, const Json& node) {
    table.Row(Text(node["name"]), Text(node["op"]), TypeText(node));
  };
  if (graph["signatures"].empty()) {
    PrintList("inputs", graph["inputs"], "lll", node_row);
    PrintList("likely outputs", graph["outputs"], "lll", node_row);
  }
  PrintList("variables", graph["variables"], "llr", [](Table& table, const Json& variable) {
    table.Row(Text(variable["name"]), TypeText(variable), FormatBytes(variable["bytes"]));
  });
  PrintList("dataset stages", graph["dataset_stages"], "llll", [](Table& table, const Json& stage) {
    std::string settings;
    for (const auto& item : stage["settings"].items())
      settings += Concat(item.key(), "=", Text(item.value()), " ");
    const std::string reads = absl::StrJoin(stage["reads"].get<std::vector<std::string>>(), ", ");
    table.Row(Text(stage["name"]), Text(stage["op"]), reads.empty() ? "" : "<- " + reads, settings);
  });
  Json ops = Json::array();
  for (const auto& item : graph["ops"].items())
    ops.push_back(Json::array({item.value(), item.key()}));
  std::stable_sort(ops.begin(), ops.end(),
                   [](const Json& a, const Json& b) { return a[0] > b[0]; });
  PrintList("ops", ops, "rl",
            [](Table& table, const Json& op) { table.Row(Text(op[0]), Text(op[1])); });
  PrintList("unknown ops, which are left as they are", graph["unknown_ops"], "l",
            [](Table& table, const Json& op) { table.Row(Text(op)); });
}

// Of the run that `cost` predicts.
absl::Status PrintTimesAsDot(const Workspace& workspace, const Arguments& arguments) {
  LoadOptions options = arguments.load;
  options.one_signature = true;
  ASSIGN_OR_RETURN(OpenModel open, workspace.Load(arguments.input, options));
  RETURN_IF_ERROR(workspace.SettleShapes(open.graphs.front()));
  ASSIGN_OR_RETURN(const Drawing drawing,
                   DrawTimes(*workspace.Analyse(open.first()), arguments.max_nodes));
  Write(WriteDot(drawing));
  return absl::OkStatus();
}

}  // namespace

absl::Status Inspect(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments));
  RETURN_IF_ERROR(workspace->Configure(arguments));
  if (arguments.dot) return PrintTimesAsDot(*workspace, arguments);
  ASSIGN_OR_RETURN(const OpenModel open, workspace->Load(arguments.input, arguments.load));
  if (arguments.listing) {
    for (const LoadedModel& loaded : open.graphs) Write(WriteListing(*loaded.model));
    return absl::OkStatus();
  }
  Json json = {{"kind", open.first().is_dataset ? "dataset" : KindName(open.source.message.kind)},
               {"graphs", Json::array()}};
  for (const LoadedModel& loaded : open.graphs) {
    ASSIGN_OR_RETURN(json["graphs"].emplace_back(), GraphJson(*workspace, loaded, open.source));
  }
  if (arguments.json) {
    Write(DumpJson(json));
    return absl::OkStatus();
  }
  PrintLine(arguments.input, ": ", Text(json["kind"]));
  for (const Json& graph : json["graphs"]) PrintGraph(graph);
  return absl::OkStatus();
}

}  // namespace grapnel::host
