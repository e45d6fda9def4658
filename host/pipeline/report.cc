#include "host/pipeline/report.h"

#include <nlohmann/json.hpp>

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

std::string FormatRemark(const Remark& remark) {
  if (remark.node.empty()) return remark.text;
  return Concat(remark.node, remark.function.empty() ? "" : " in " + remark.function, ": ",
                remark.text);
}

}  // namespace grapnel::host
