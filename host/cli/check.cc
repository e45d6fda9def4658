// A gate for CI: what `optimize` would make of a model, linted and held to budgets.

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "host/analysis/simulator.h"
#include "host/cli/console.h"
#include "host/cli/evaluation.h"
#include "host/cli/provenance.h"
#include "host/cli/workspace.h"
#include "host/formats/model_parts.h"
#include "host/formats/side_file_writing.h"
#include "host/pipeline/report.h"
#include "host/values/units.h"

namespace grapnel::host {
namespace {

constexpr std::string_view kBundledLint = "deployment_lint";

// One figure of the result, and the most that a flag allows.
struct Budget {
  std::string_view flag;
  // In the JSON.
  std::string_view key;
  std::string_view title;
  std::string (*format)(double);
  bool is_predicted;
  std::optional<double> limit;
  double value = 0;
};

struct Budgets {
  std::array<Budget*, 4> all() { return {&flops, &size, &memory, &seconds}; }

  Budget flops = {"max-flops", "flops", "operations", FormatCount, true};
  Budget size = {"max-size", "size_bytes", "size", FormatBytes, false};
  Budget memory = {"max-memory", "peak_bytes", "peak memory", FormatBytes, true};
  Budget seconds = {"max-seconds", "seconds", "predicted time", FormatSeconds, true};
  bool is_inaccurate = false;
  // The predictions are of a saver, and say nothing of the model.
  bool only_saves = false;
};

absl::StatusOr<Budgets> ReadBudgets(const Arguments& arguments) {
  Budgets budgets;
  budgets.flops.limit = arguments.max_flops;
  budgets.seconds.limit = arguments.max_seconds;
  for (const auto& [budget, text] : {std::pair(&budgets.size, arguments.max_size),
                                     std::pair(&budgets.memory, arguments.max_memory)}) {
    if (text.empty()) continue;
    ASSIGN_OR_RETURN(budget->limit, At(Concat("--", budget->flag), ParseSize(text)));
  }
  for (const Budget* budget : budgets.all()) {
    if (const double limit = budget->limit.value_or(0); !std::isfinite(limit) || limit < 0)
      return UsageError("--", budget->flag, ": expected a number that is not negative");
  }
  return budgets;
}

// The bytes of the variables and assets that a SavedModel would take with it.
double CarriedBytes(const OpenModel& open) {
  if (open.source.folder.empty()) return 0;
  std::vector<std::string_view> parts = {"assets", "assets.extra"};
  const auto has_variables = [](const LoadedModel& graph) {
    return !graph.model->IsDetached(GRAPNEL_PART_SAVER);
  };
  if (std::ranges::any_of(open.graphs, has_variables)) parts.emplace_back("variables");
  double bytes = 0;
  for (const std::string_view part : parts) {
    for (const Path& file : FilesOfPart(open.source.folder, part))
      bytes += static_cast<double>(std::filesystem::file_size(open.source.folder / file));
  }
  return bytes;
}

// The figures are those that `cost` gives for what `optimize` writes.
absl::Status Measure(const Workspace& workspace, const OpenModel& open, bool freezes,
                     LoadOptions options, Budgets& budgets) {
  const auto [kind, message] = EncodeModels(open.source, open.graphs, freezes);
  ASSIGN_OR_RETURN(const SideFiles side_files, SideFilesOfAll(open.graphs));
  budgets.size.value = static_cast<double>(message.size()) + (freezes ? 0 : CarriedBytes(open));
  for (const auto& entry : side_files)
    budgets.size.value += static_cast<double>(entry.second.size());
  Model* model = &open.first();
  std::vector<LoadedModel> reloaded;
  // One run serves one signature, and the pipeline has kept them all.
  if (kind != MessageKind::kGraphDef) {
    options.one_signature = true;
    options.interface.constants.clear();
    const Source& source = KeepUntilExit(
        Source{open.source.path, open.source.folder, {kind, Bytes::Of(message.Flatten())}});
    ASSIGN_OR_RETURN(reloaded, LoadModels(source, workspace.registry().ops(), options));
    model = reloaded.front().model.get();
    budgets.only_saves = reloaded.front().only_saves;
  }
  const auto analysis = workspace.Analyse(*model);
  const Timeline run = Simulator(*analysis).Run(model->main());
  budgets.flops.value = run.operations;
  budgets.memory.value = static_cast<double>(run.peak_bytes());
  budgets.seconds.value = run.seconds;
  budgets.is_inaccurate = run.is_inaccurate;
  return analysis->handlers().TakeFailure();
}

std::optional<Finding> Judge(const Budget& budget, const Budgets& all) {
  if (!budget.limit) return std::nullopt;
  Finding finding = {GRAPNEL_SEVERITY_ERROR, "budget", std::string(budget.flag)};
  if (budget.is_predicted && all.only_saves) {
    finding.remark.text =
        Concat("--", budget.flag, " cannot be judged, since the SavedModel has no signature");
    return finding;
  }
  if (budget.value > *budget.limit) {
    const bool look_alike = budget.format(budget.value) == budget.format(*budget.limit);
    const auto show = [&](double figure) {
      return look_alike ? absl::StrFormat("%.15g", figure) : budget.format(figure);
    };
    finding.remark.text = Concat(budget.title, ": ", show(budget.value), " is past --", budget.flag,
                                 " ", show(*budget.limit));
    return finding;
  }
  if (!budget.is_predicted || !all.is_inaccurate) return std::nullopt;
  finding.severity = GRAPNEL_SEVERITY_WARNING;
  finding.remark.text =
      Concat("--", budget.flag,
             " is met only by a guess, since some shapes or ops are unknown; --shape fixes the "
             "shape of an input");
  return finding;
}

// Names each budget that is broken, and counts the rest.
absl::Status CheckFindings(std::span<const Finding> findings, std::string_view fail_on) {
  int32_t least = GRAPNEL_SEVERITY_NOTE;
  while (SeverityName(least) != fail_on) ++least;
  std::vector<std::string> reasons;
  size_t others = 0;
  for (const Finding& finding : findings) {
    if (finding.source == "budget" && finding.severity == GRAPNEL_SEVERITY_ERROR) {
      reasons.push_back(finding.remark.text);
    } else {
      others += finding.severity >= least;
    }
  }
  if (others > 0) {
    reasons.push_back(Concat(others, others == 1 ? " finding" : " findings", " of the severity ",
                             fail_on, least < GRAPNEL_SEVERITY_ERROR ? " or above" : ""));
  }
  return reasons.empty() ? absl::OkStatus() : Error(absl::StrJoin(reasons, "; "));
}

void PrintCheck(Budgets& budgets, std::span<const Finding> findings) {
  for (const Finding& finding : findings)
    PrintLine(SeverityName(finding.severity), ": ", FormatFinding(finding));
  if (!findings.empty()) PrintLine();
  Table table("lrl");
  for (const Budget* budget : budgets.all()) {
    table.Row(budget->title, budget->format(budget->value),
              Concat(budget->limit ? "of " + budget->format(*budget->limit) + " " : "",
                     budget->is_predicted && budgets.is_inaccurate ? "(inaccurate)" : ""));
  }
  table.Print("");
}

void AddBudgets(Budgets& budgets, Json& json) {
  for (const Budget* budget : budgets.all()) {
    const bool is_whole = budget != &budgets.seconds && budget->value < 0x1p53;
    json[std::string(budget->key)] =
        is_whole ? Json(std::llround(budget->value)) : Json(budget->value);
  }
  json["inaccurate"] = budgets.is_inaccurate;
  json["budgets"] = Json::array();
  for (const Budget* budget : budgets.all()) {
    if (!budget->limit) continue;
    json["budgets"].push_back({{"flag", Concat("--", budget->flag)},
                               {"limit", *budget->limit},
                               {"value", budget->value},
                               {"passed", budget->value <= *budget->limit &&
                                              !(budget->is_predicted && budgets.only_saves)}});
  }
}

}  // namespace

absl::Status Check(const Arguments& arguments) {
  ASSIGN_OR_RETURN(Budgets budgets, ReadBudgets(arguments));
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments, /*is_lazy=*/true));
  LoadOptions options = arguments.load;
  const bool freezes = options.one_signature = !options.checkpoint.empty();
  RETURN_IF_ERROR(
      workspace->Configure(arguments, "default", freezes ? "freeze" : "", kBundledLint));
  std::ranges::for_each(workspace->Notes(), Say);
  ASSIGN_OR_RETURN(OpenModel loaded, workspace->Load(arguments.input, options));
  for (LoadedModel& graph : loaded.graphs) RETURN_IF_ERROR(workspace->SettleShapes(graph));
  const OpenModel& open = KeepUntilExit(std::move(loaded));

  std::vector<StepRecord> records;
  std::vector<std::string> warnings;
  absl::Status status;
  for (size_t index = 0; index < open.graphs.size() && status.ok(); ++index) {
    Model& model = *open.graphs[index].model;
    RunSettings settings = workspace->settings();
    settings.services.result_error = ResultErrorOf(arguments, *workspace, open, index, options);
    Runner runner(*KeepUntilExit(workspace->Analyse(model)), settings);
    status = runner.Run(workspace->pipeline().root).status();
    std::ranges::copy(runner.records(), std::back_inserter(records));
    for (const std::string& warning : runner.warnings()) Warn(warnings.emplace_back(warning));
    MarkUnreadInputs(model);
  }
  if (status.ok()) status = Measure(*workspace, open, freezes, options, budgets);
  const bool is_measured = status.ok();
  std::vector<Finding> findings = FindingsOf(records);
  for (const Budget* budget : budgets.all()) {
    if (const auto finding = is_measured ? Judge(*budget, budgets) : std::nullopt)
      findings.push_back(*finding);
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::severity);
  status.Update(At(arguments.input, CheckFindings(findings, arguments.fail_on)));

  if (!arguments.json) {
    if (is_measured) PrintCheck(budgets, findings);
    return status;
  }
  Json json = {{"version", kConfigVersion}, {"passed", status.ok()}, {"input", arguments.input}};
  if (!status.ok()) json["error"] = ToStd(status.message());
  if (is_measured) AddBudgets(budgets, json);
  RETURN_IF_ERROR(AddInputHashes(arguments, open, json));
  ASSIGN_OR_RETURN(const Json run,
                   RunToJson(workspace->pipeline(), workspace->registry(), records, warnings));
  json.update(run);
  json["findings"] = FindingsToJson(findings);
  Write(DumpJson(json));
  return status;
}

}  // namespace grapnel::host
