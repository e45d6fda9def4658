#include <chrono>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "host/analysis/feasibility.h"
#include "host/cli/console.h"
#include "host/cli/debugging.h"
#include "host/cli/edits.h"
#include "host/cli/evaluation.h"
#include "host/cli/gallery.h"
#include "host/cli/html_report.h"
#include "host/cli/provenance.h"
#include "host/formats/asset_paths.h"
#include "host/formats/extension.h"
#include "host/formats/foreign_formats.h"
#include "host/formats/replacing.h"
#include "host/formats/streams.h"
#include "host/pipeline/report.h"
#include "host/values/units.h"

namespace grapnel::host {
namespace {

bool IsHtml(const Path& report) { return HasExtension(report, ".html"); }

absl::Status CheckReports(const Arguments& arguments) {
  for (const Path report : arguments.reports) {
    if (!IsHtml(report) && !HasExtension(report, ".json"))
      return UsageError("--report ", report.string(), ": the name must end in .json or .html");
  }
  return absl::OkStatus();
}

size_t CountNodes(const OpenModel& open) {
  size_t count = 0;
  for (const LoadedModel& graph : open.graphs) count += graph.model->NodeCount();
  return count;
}

void PrintTable(std::span<const StepRecord> records, const Registry& registry) {
  Table table("lrrrl");
  table.Row("pass", "runs", "time", "nodes", "what it did");
  for (const PassTotal& total : TotalsByPass(records)) {
    table.Row(total.pass, total.runs, FormatSeconds(total.seconds),
              total.node_change == 0 ? "" : absl::StrFormat("%+d", total.node_change),
              total.Summary());
  }
  table.Print("");
  for (const PassTotal& total : TotalsByPass(records)) {
    if (total.check) PrintLine(total.pass, ": ", total.check->Summary());
    for (const Remark& remark : total.remarks) {
      if (remark.node.empty()) PrintLine(total.pass, ": ", remark.text);
    }
  }
  for (const Pass* pass : PassesThatGaveUp(records, registry)) PrintLine(FormatGivesUp(*pass));
  for (const StepRecord& record : records) {
    if (!record.cost) continue;
    PrintLine("predicted with ", record.nodes_after,
              " nodes: ", FormatSeconds(record.cost->seconds), ", peak memory ",
              FormatBytes(static_cast<double>(record.cost->peak_bytes)),
              record.cost->is_inaccurate ? " (inaccurate)" : "");
  }
}

// Fails if one is an error.
absl::Status SayFindings(const Arguments& arguments, std::span<const StepRecord> records) {
  size_t errors = 0;
  for (const Finding& finding : FindingsOf(records)) {
    errors += finding.severity == GRAPNEL_SEVERITY_ERROR;
    if (!arguments.quiet || finding.severity != GRAPNEL_SEVERITY_NOTE)
      Say(Concat(SeverityName(finding.severity), ": ", FormatFinding(finding)));
  }
  if (errors == 0) return absl::OkStatus();
  return Error(arguments.output, " is not written, for ", errors,
               errors == 1 ? " error" : " errors");
}

// `overfills` is how often the pipeline has already taken the file past its limit.
absl::StatusOr<std::vector<LoadedModel>> LoadToOptimize(const Arguments& arguments,
                                                        const Workspace& workspace,
                                                        const Source& source,
                                                        const LoadOptions& options, int overfills) {
  ASSIGN_OR_RETURN(std::vector<LoadedModel> graphs,
                   LoadModels(source, workspace.registry().ops(), options));
  for (LoadedModel& graph : graphs) {
    graph.model->overfills = overfills;
    uint32_t& objects = graph.model->object_flags;
    if ((objects & GRAPNEL_MODEL_HAS_OBJECTS) != 0 &&
        (arguments.batch || !options.interface.renames.empty())) {
      objects |= GRAPNEL_MODEL_STALE_OBJECTS;
    }
    if (overfills == 0) std::ranges::for_each(graph.warnings, Warn);
    RETURN_IF_ERROR(workspace.SettleShapes(graph));
  }
  return graphs;
}

class Optimization {
 public:
  Optimization(const Arguments& arguments, const Workspace& workspace, OpenModel& open,
               const LoadOptions& options)
      : arguments_(arguments),
        options_(options),
        workspace_(workspace),
        open_(open),
        nodes_before_(CountNodes(open)) {}

  absl::Status Run() {
    page_ = {};
    for (const LoadedModel& graph : open_.graphs)
      std::ranges::copy(graph.warnings, std::back_inserter(page_.warnings));
    const bool wants_page = std::ranges::any_of(arguments_.reports, IsHtml);
    for (size_t index = 0; index < open_.graphs.size(); ++index) {
      Model& model = *open_.graphs[index].model;
      Analysis& analysis = *KeepUntilExit(workspace_.Analyse(model));
      if (wants_page && index == 0) page_.before = TakeSnapshot(analysis);
      RunSettings settings = workspace_.settings();
      settings.services = {arguments_.candidates,
                           ResultErrorOf(arguments_, workspace_, open_, index, options_)};
      AddDebugHooks(arguments_, open_, index, settings);
      Gallery gallery;
      if (wants_page && index == 0) gallery.Watch(model, settings);
      const DeclaredInputs inputs = DeclaredInputsOf(open_.graphs[index]);
      Runner runner(analysis, settings);
      absl::Status status = runner.Run(workspace_.pipeline().root).status();
      std::ranges::copy(runner.records(), std::back_inserter(page_.records));
      for (const std::string& warning : runner.warnings())
        Warn(page_.warnings.emplace_back(warning));
      if (wants_page && index == 0) {
        page_.after = TakeSnapshot(analysis);
        page_.gallery = gallery.Render(runner.records());
      }
      if (!status.ok()) {
        page_.warnings.emplace_back(status.message());
        return status;
      }
      MarkUnreadInputs(model);
      FollowInputs(workspace_, inputs, open_.graphs[index]);
      if (arguments_.batch && !open_.graphs[index].keeps_unread)
        RETURN_IF_ERROR(At("--batch", CheckFeasible(analysis)));
    }
    return absl::OkStatus();
  }

  // Before OUT is written, which may take the place of IN.
  absl::Status WriteReports() {
    if (arguments_.reports.empty()) return absl::OkStatus();
    page_.input = arguments_.input;
    page_.device = workspace_.device().name;
    page_.gave_up = PassesThatGaveUp(page_.records, workspace_.registry());
    report_ = {{"version", kConfigVersion},
               {"input", arguments_.input},
               {"output", arguments_.output},
               {"nodes_before", nodes_before_},
               {"nodes_after", CountNodes(open_)}};
    RETURN_IF_ERROR(AddInputHashes(arguments_, open_, report_));
    report_["output_sha256"] = nullptr;
    ASSIGN_OR_RETURN(run_, RunToJson(workspace_.pipeline(), workspace_.registry(), page_.records,
                                     page_.warnings));
    return SaveReports(/*is_last=*/false);
  }

  absl::Status AddOutputToReports() {
    if (arguments_.reports.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(AddOutputHashes(arguments_, open_, report_));
    return SaveReports(/*is_last=*/true);
  }

  std::span<const StepRecord> records() const { return page_.records; }
  size_t nodes_before() const { return nodes_before_; }

 private:
  absl::Status SaveReports(bool is_last) const {
    Json json = report_;
    json.update(run_);
    for (const Path path : arguments_.reports) {
      // A pipe can be written only once.
      if (is_last && IsSink(path)) continue;
      RETURN_IF_ERROR(ReplaceFile(path, IsHtml(path) ? RenderHtml(page_, json) : DumpJson(json)));
    }
    return absl::OkStatus();
  }

  const Arguments& arguments_;
  const LoadOptions& options_;
  const Workspace& workspace_;
  OpenModel& open_;
  size_t nodes_before_;
  ReportPage page_;
  // What a report says of the models, and of the run.
  Json report_;
  Json run_;
};

}  // namespace

absl::Status Optimize(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  RETURN_IF_ERROR(ReserveStandardOutput(arguments.output));
  std::optional<Progress> progress(!arguments.quiet);
  Progress::Show("reading " + arguments.input);
  RETURN_IF_ERROR(CheckReports(arguments));
  ASSIGN_OR_RETURN(const auto workspace,
                   Workspace::Open(arguments, /*is_lazy=*/arguments.dump_after.empty()));
  ASSIGN_OR_RETURN(Source source, Source::Open(arguments.input));
  source.follows_links = arguments.load.follows_links;
  LoadOptions options = arguments.load;
  const bool is_new_saved_model = AsksForNewSavedModel(source, arguments.output);
  // A GraphDef names no saver, so as a SavedModel it has no variables either.
  const bool freezes = options.one_signature =
      is_new_saved_model ? source.message.kind != MessageKind::kMetaGraph
                         : AsksForFrozenGraph(source, options, arguments.output);
  RETURN_IF_ERROR(workspace->Configure(arguments, "default", freezes ? "freeze" : ""));
  RETURN_IF_ERROR(CheckDebugFlags(arguments, workspace->registry()));
  if (!arguments.quiet) std::ranges::for_each(workspace->Notes(), Say);
  RETURN_IF_ERROR(CheckDestination(source, freezes, arguments.output));
  ASSIGN_OR_RETURN(std::vector<LoadedModel> graphs,
                   LoadToOptimize(arguments, *workspace, source, options, 0));
  OpenModel& open = KeepUntilExit(OpenModel{std::move(source), std::move(graphs)});
  if (!arguments.quiet && std::ranges::any_of(open.graphs, &LoadedModel::keeps_unread)) {
    Say("nothing says what to fetch, so every node that nothing reads is kept; --fetch names the "
        "results");
  }

  Optimization optimization(arguments, *workspace, open, options);
  absl::Status status = optimization.Run();
  // Each try halves the room for the values of variables, so more of them stay in the checkpoint.
  constexpr int kMaxOverfills = 8;
  for (int overfills = 1;
       status.ok() && !freezes && overfills <= kMaxOverfills && IsOverfilled(open.graphs);
       ++overfills) {
    ASSIGN_OR_RETURN(open.graphs,
                     LoadToOptimize(arguments, *workspace, open.source, options, overfills));
    status = optimization.Run();
  }
  status.Update(SayFindings(arguments, optimization.records()));
  // A report helps most when a step failed. And if it cannot be written, OUT must stay as it is.
  status.Update(optimization.WriteReports());
  RETURN_IF_ERROR(status);
  std::string agreement;
  if (arguments.verify) {
    Progress::Show("verifying");
    ASSIGN_OR_RETURN(agreement, VerifyOptimized(arguments, *workspace, open, options));
  }
  Progress::Show("writing " + arguments.output);
  const bool is_graph_def = !is_new_saved_model && (freezes || !open.graphs.front().meta);
  ASSIGN_OR_RETURN(const RenamedTensors renamed,
                   FinishInterface(*workspace, open, is_new_saved_model, is_graph_def));
  RETURN_IF_ERROR(is_new_saved_model
                      ? SaveNewSavedModel(open.source, open.graphs, arguments.output)
                      : SaveModels(open.source, open.graphs, freezes, arguments.output));
  RETURN_IF_ERROR(optimization.AddOutputToReports());
  progress.reset();
  if (!freezes) std::ranges::for_each(LinkWarnings(open.source, arguments.output), Warn);
  if (!freezes) WarnOfStaleObjects(open);
  if (freezes) std::ranges::for_each(AssetPathWarnings(open.source, open.first()), Warn);
  std::ranges::for_each(ForeignNameWarnings(arguments.output), Warn);

  if (!arguments.quiet) {
    PrintTable(optimization.records(), workspace->registry());
    if (arguments.verify) PrintLine("verified: ", agreement);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    PrintLine(arguments.output, ": ", optimization.nodes_before(), " -> ", CountNodes(open),
              " nodes in ", FormatSeconds(elapsed.count()));
    if (freezes || is_new_saved_model || !RenamesOf(open.first()).empty())
      PrintInterface(open.graphs.front(), renamed, is_graph_def);
  }
  PrintExplanations(arguments, open, optimization.records());
  return absl::OkStatus();
}

}  // namespace grapnel::host
