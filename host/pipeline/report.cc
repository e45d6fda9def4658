#include "host/pipeline/report.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "host/formats/sha256.h"
#include "host/pipeline/config_writer.h"

namespace grapnel::host {

std::string PassTotal::Summary() const {
  std::string text = mishap;
  for (const auto& [name, count] : counters)
    text += Concat(text.empty() ? "" : ", ", count, " ", name);
  return text;
}

std::vector<PassTotal> TotalsByPass(std::span<const StepRecord> records) {
  std::vector<PassTotal> totals;
  std::set<std::pair<std::string, Remark>> seen;
  for (const StepRecord& record : records) {
    auto total = std::ranges::find(totals, record.pass, &PassTotal::pass);
    if (total == totals.end()) total = totals.insert(total, {record.pass});
    ++total->runs;
    total->seconds += record.seconds;
    total->node_change += static_cast<int64_t>(record.nodes_after - record.nodes_before);
    for (const Remark& remark : record.notes.remarks) {
      if (seen.emplace(record.pass, remark).second) total->remarks.push_back(remark);
    }
    if (!record.error.empty()) total->mishap = "failed";
    if (!record.undone_by.empty()) {
      total->mishap = "undone by " + record.undone_by;
      continue;
    }
    if (record.check && record.changed)
      (total->check ? *total->check : total->check.emplace()).Add(*record.check);
    for (const auto& [name, count] : record.notes.counters) total->counters[name] += count;
  }
  return totals;
}

std::map<std::string, int64_t> CountOps(const Model& model) {
  absl::flat_hash_map<Symbol, int64_t> counts;
  for (const Graph* graph : model.Graphs()) {
    for (NodeId id = 0; id < graph->capacity(); ++id) {
      if (graph->IsInFile(id)) ++counts[(*graph)[id].op];
    }
  }
  std::map<std::string, int64_t> sorted;
  for (const auto& [op, count] : counts) sorted.emplace(op.view(), count);
  return sorted;
}

std::vector<Finding> FindingsOf(std::span<const StepRecord> records) {
  std::vector<Finding> findings;
  std::set<Finding> seen;
  for (const StepRecord& record : records) {
    if (!record.error.empty() || !record.undone_by.empty()) continue;
    for (const Finding& finding : record.notes.findings) {
      if (seen.insert(finding).second) findings.push_back(finding);
    }
  }
  std::ranges::stable_sort(findings, std::greater(), &Finding::severity);
  return findings;
}

std::string_view SeverityName(int32_t severity) {
  return severity == GRAPNEL_SEVERITY_NOTE      ? "note"
         : severity == GRAPNEL_SEVERITY_WARNING ? "warning"
                                                : "error";
}

std::string FormatFinding(const Finding& finding) {
  return Concat(FormatRemark(finding.remark), " [", finding.source, "/", finding.rule, "]");
}

std::vector<const Pass*> PassesThatGaveUp(std::span<const StepRecord> records,
                                          const Registry& registry) {
  std::vector<const Pass*> passes;
  for (const StepRecord& record : records) {
    const Pass* pass = record.changed ? registry.FindPass(record.pass) : nullptr;
    if (pass != nullptr && pass->gives_up_parts != 0 && std::ranges::count(passes, pass) == 0)
      passes.push_back(pass);
  }
  return passes;
}

std::vector<std::string> PartsGivenUp(const Pass& pass) {
  static constexpr std::pair<uint32_t, const char*> kParts[] = {
      {GRAPNEL_GIVES_UP_BITS, "bits"},
      {GRAPNEL_GIVES_UP_VALUES, "values"},
      {GRAPNEL_GIVES_UP_EFFECTS, "effects"},
      {GRAPNEL_GIVES_UP_INTERFACE, "interface"}};
  std::vector<std::string> names;
  for (const auto& [part, name] : kParts) {
    if ((pass.gives_up_parts & part) != 0) names.emplace_back(name);
  }
  return names;
}

std::string FormatGivesUp(const Pass& pass) {
  const bool has_all = pass.gives_up_parts == GRAPNEL_GIVES_UP_ALL;
  return Concat(pass.name, " gives up",
                has_all ? "" : " " + absl::StrJoin(PartsGivenUp(pass), " and "), ": ",
                pass.gives_up);
}

Json StepsToJson(std::span<const StepRecord> records) {
  Json steps = Json::array();
  for (const StepRecord& record : records) {
    Json step = {{"pass", record.pass},
                 {"round", record.round},
                 {"changed", record.changed},
                 {"seconds", record.seconds},
                 {"nodes_before", record.nodes_before},
                 {"nodes_after", record.nodes_after},
                 {"counters", record.notes.counters},
                 {"remarks", Json::array()},
                 {"warnings", record.notes.warnings}};
    for (const Remark& remark : record.notes.remarks) {
      step["remarks"].push_back(
          {{"function", remark.function}, {"node", remark.node}, {"text", remark.text}});
    }
    if (!record.error.empty()) step["error"] = record.error;
    if (!record.undone_by.empty()) step["undone_by"] = record.undone_by;
    if (const auto& check = record.check) {
      step["check"] = {{"checked", check->checked},
                       {"undecided", check->undecided},
                       {"reasons", check->reasons},
                       {"waived", check->is_waived}};
    }
    if (const auto& cost = record.cost) {
      step["cost"] = {{"seconds", cost->seconds},
                      {"flops", cost->operations},
                      {"peak_bytes", cost->peak_bytes},
                      {"inaccurate", cost->is_inaccurate}};
    }
    steps.push_back(std::move(step));
  }
  return steps;
}

Json FindingsToJson(std::span<const Finding> findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"severity", SeverityName(finding.severity)},
                    {"source", finding.source},
                    {"rule", finding.rule},
                    {"function", finding.remark.function},
                    {"node", finding.remark.node},
                    {"text", finding.remark.text}});
  }
  return list;
}

absl::StatusOr<Json> RunToJson(const Pipeline& pipeline, const Registry& registry,
                               std::span<const StepRecord> records,
                               const std::vector<std::string>& warnings) {
  Json plugins = Json::array();
  for (const Plugin* plugin : PluginsUsed(pipeline, registry)) {
    ASSIGN_OR_RETURN(const std::string sha256, Sha256OfFile(plugin->file));
    plugins.push_back({{"name", plugin->name},
                       {"version", plugin->version},
                       {"sha256", sha256},
                       {"file", plugin->file},
                       {"bundled", plugin->is_bundled}});
  }
  Json gives_up = Json::array();
  for (const Pass* pass : PassesThatGaveUp(records, registry))
    gives_up.push_back(
        {{"pass", pass->name}, {"parts", PartsGivenUp(*pass)}, {"text", pass->gives_up}});
  return Json{{"grapnel", GRAPNEL_VERSION},   {"warnings", warnings},
              {"gives_up", gives_up},         {"findings", FindingsToJson(FindingsOf(records))},
              {"plugins", plugins},           {"pipeline", ExpandedConfig(pipeline)},
              {"steps", StepsToJson(records)}};
}

std::string FormatRemark(const Remark& remark) {
  if (remark.node.empty()) return remark.text;
  return Concat(remark.node, remark.function.empty() ? "" : " in " + remark.function, ": ",
                remark.text);
}

}  // namespace grapnel::host
