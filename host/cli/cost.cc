#include <nlohmann/json.hpp>
#include <set>

#include "host/cli/console.h"
#include "host/cli/cost_summary.h"
#include "host/cli/html_report.h"
#include "host/cli/workspace.h"
#include "host/formats/extension.h"
#include "host/formats/replacing.h"
#include "host/pipeline/patch.h"
#include "host/values/suggestions.h"

namespace grapnel::host {
namespace {

// A whole number where one holds it exactly.
Json Figure(double value) {
  return value < 0x1p53 && value == static_cast<double>(static_cast<int64_t>(value))
             ? Json(static_cast<int64_t>(value))
             : Json(value);
}

// Long lists are written an item at a time, since a tree of a million objects would not be small.
void AppendItem(const Json& item, std::string& out) {
  if (out.back() != '[') out += ',';
  out += "\n  " + item.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json ShapesToJson(const Inference& shapes, NodeId id) {
  const Node& node = shapes.graph()[id];
  Json list = Json::array();
  // How many outputs an opaque node has is unknown, but those that are read exist.
  const size_t count =
      node.is_opaque() ? std::max<size_t>(node.use_counts.size(), 2) - 1 : node.output_count();
  for (int32_t port = 0; std::cmp_less(port, count); ++port) {
    const Facts& facts = *shapes.Peek({id, port});
    Json& shape = list.emplace_back(facts.has_rank ? Json::array() : Json());
    for (const grapnel_dim size : facts.sizes) shape.push_back(IsKnown(size) ? size : -1);
  }
  return list;
}

void PrintJson(const Inference& shapes, const Timeline& run, const Device& device) {
  const Graph& graph = shapes.graph();
  Json totals = {{"device", device.name},           {"seconds", run.seconds},
                 {"flops", Figure(run.operations)}, {"bytes", Figure(run.bytes)},
                 {"peak_bytes", run.peak_bytes()},  {"critical_path_seconds", CriticalSeconds(run)},
                 {"inaccurate", run.is_inaccurate}, {"devices", Json::array()}};
  for (const DeviceUse& use : run.devices) {
    totals["devices"].push_back({{"name", use.name},
                                 {"peak_bytes", use.peak_bytes},
                                 {"persistent_bytes", use.persistent_bytes}});
  }
  std::string out = DumpJson(totals, -1);
  out.replace(out.size() - 2, 2, ",\"nodes\":[");
  Json item;
  for (const Step& step : run.steps) {
    const Node& node = graph[step.node];
    if (node.role() == Role::kFeed) continue;
    item["name"] = node.name;
    item["op"] = node.op.view();
    item["handler"] = step.cost.handler != nullptr ? Json(step.cost.handler->name) : Json();
    const std::string_view family = step.cost.family;
    item["family"] = family.substr(0, family.find('/'));
    item["rates"] = family;
    item["device"] = run.devices[step.device].name;
    item["flops"] = Figure(step.operations());
    item["bytes"] = Figure(step.bytes());
    item["seconds"] = step.seconds();
    item["inaccurate"] = step.cost.is_inaccurate();
    item["shapes"] = ShapesToJson(shapes, step.node);
    AppendItem(item, out);
    if (out.size() > 1 << 16) Write(std::exchange(out, " "));
  }
  Write(out + "\n]}\n");
}

// Chrome's trace format: a track for each device, and a counter of its memory.
std::string TraceOf(const Graph& graph, const Timeline& run) {
  std::string out = "{\"traceEvents\":[";
  for (uint32_t device = 0; device < run.devices.size(); ++device) {
    AppendItem({{"ph", "M"},
                {"pid", device},
                {"name", "process_name"},
                {"args", {{"name", run.devices[device].name}}}},
               out);
    const std::vector<int64_t> held = run.MemoryCurve(device);
    for (size_t now = 0; now < run.steps.size(); ++now) {
      const Step& step = run.steps[now];
      if (step.device != device) continue;
      const uint32_t lane = (step.cost.flags & (GRAPNEL_COST_TO_HOST | GRAPNEL_COST_FROM_HOST)) /
                            GRAPNEL_COST_TO_HOST;
      AppendItem(
          {{"ph", "X"},
           {"pid", device},
           {"tid", lane},
           {"ts", step.start * 1e6},
           {"dur", step.seconds() * 1e6},
           {"name", graph[step.node].name},
           {"cat", graph[step.node].op.view()},
           {"args", {{"flops", Figure(step.operations())}, {"bytes", Figure(step.bytes())}}}},
          out);
      AppendItem({{"ph", "C"},
                  {"pid", device},
                  {"ts", step.start * 1e6},
                  {"name", "memory"},
                  {"args", {{"bytes", held[now]}}}},
                 out);
    }
  }
  return out + "\n]}\n";
}

// Handlers name the families, so a device's can be told to be misspelt only beside those of a run.
void WarnOfMisspeltFamilies(const Device& device, const Timeline& run) {
  const auto stem = [](std::string_view family) { return family.substr(0, family.find('/')); };
  std::set<std::string_view> used;
  for (const Step& step : run.steps) used.insert(stem(step.cost.family));
  for (const auto& [family, rates] : device.families) {
    const std::string_view given = stem(family);
    const auto meant = std::ranges::find_if(
        used, [&](std::string_view name) { return EditDistance(given, name) <= 2; });
    if (used.contains(given) || meant == used.end()) continue;
    Warn(Concat(device.name, ": families.", family, ": no node is of it; did you mean ",
                Quoted(*meant), "?"));
  }
}

}  // namespace

absl::Status Cost(const Arguments& arguments) {
  for (const std::string& report : arguments.reports) {
    if (!HasExtension(report, ".html"))
      return UsageError("--report ", report, ": the name must end in .html; --json prints JSON");
  }
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments));
  RETURN_IF_ERROR(workspace->Configure(arguments));
  if (!NamesIn(workspace->pipeline().root).empty()) {
    Say("`cost` runs no passes, and takes only cost handlers and devices from the pipeline; "
        "`grapnel check` predicts the cost of what the passes make");
  }
  LoadOptions options = arguments.load;
  options.one_signature = true;
  ASSIGN_OR_RETURN(OpenModel loaded, workspace->Load(arguments.input, options));
  RETURN_IF_ERROR(workspace->SettleShapes(loaded.graphs.front()));
  Model& model = KeepUntilExit(std::move(loaded)).first();
  Analysis& analysis = *KeepUntilExit(workspace->Analyse(model));
  Simulator simulator(analysis);
  const Timeline run = simulator.Run(model.main());
  RETURN_IF_ERROR(analysis.handlers().TakeFailure());
  WarnOfMisspeltFamilies(workspace->device(), run);
  if (!arguments.trace.empty())
    RETURN_IF_ERROR(ReplaceFile(arguments.trace, TraceOf(model.main(), run)));
  for (const std::string& report : arguments.reports) {
    RETURN_IF_ERROR(ReplaceFile(
        report, RenderCostHtml(arguments.input, workspace->device().name, TakeSnapshot(analysis))));
  }
  const Inference& shapes = analysis.ShapesOf(model.main());
  arguments.json ? PrintJson(shapes, run, workspace->device())
                 : PrintCostSummary(shapes, run, simulator.Flatten(shapes, run),
                                    workspace->device(), arguments.top);
  return absl::OkStatus();
}

}  // namespace grapnel::host
