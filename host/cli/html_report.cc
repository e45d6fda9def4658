#include "host/cli/html_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "host/analysis/simulator.h"
#include "host/cli/icicle.h"
#include "host/cli/markup.h"
#include "host/pipeline/report.h"
#include "host/values/units.h"

namespace grapnel::host {
namespace {

constexpr size_t kStretches = 400;
constexpr size_t kCostliestShown = 15;

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1c2430; --dim: #66717f; --line: #dde2e8; --card: #f4f6f9; --new: #1668c7; }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e9f0; --dim: #97a2b0; --line: #343c47; --card: #1e242c; --new: #62a8f5; } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; margin-bottom: 0; overflow-wrap: anywhere; } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; }
p, th, small { color: var(--dim); } th { font-weight: 500; }
.cards { display: flex; flex-wrap: wrap; gap: .75rem; } .cards div { flex: 1 1 11rem; background: var(--card); border-radius: 8px; padding: .75rem 1rem; }
.cards b { display: block; font-size: 1.5rem; }
table { border-collapse: collapse; width: 100%; } td, th { text-align: left; padding: .3rem .6rem; border-bottom: 1px solid var(--line); vertical-align: top; }
td, li { overflow-wrap: break-word; } .long { overflow-wrap: anywhere; } .n { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.bar { display: inline-block; height: .6rem; border-radius: 2px; background: var(--new); }
.warning { border-left: 3px solid #d9822b; padding-left: .75rem; color: var(--ink); }
svg.memory { width: 100%; height: 14rem; background: var(--card); border-radius: 8px; } polygon.before { fill: var(--dim); opacity: .35; } polygon.after { fill: var(--new); opacity: .6; }
.key { color: var(--ink); white-space: nowrap; padding: .1rem .45rem; border-radius: 4px; background: color-mix(in srgb, var(--hue) var(--tint, 24%), Canvas); }
.same { --hue: #8a94a1; } .removed { --hue: #e5484d; } .added { --hue: #2a9d5c; } .changed { --hue: #e2a012; }
.op0, .op1, .op2, .op3, .op4, .op5 { --tint: 38%; } .op0 { --hue: #2f81e0; } .op1 { --hue: #f08c2e; } .op2 { --hue: #27a899; } .op3 { --hue: #a06ae0; } .op4 { --hue: #e0609a; } .op5 { --hue: #8a94a1; }
.icicle { position: relative; height: 560px; font-size: 11px; line-height: 11px; }
.icicle div { position: absolute; left: calc(100% * var(--level) / var(--levels)); width: calc(100% / var(--levels) - 2px); display: flex; align-items: center; gap: .5rem; padding: 0 .4rem; box-sizing: border-box; border-bottom: 1px solid Canvas; border-radius: 2px; white-space: nowrap; background: color-mix(in srgb, var(--hue) var(--tint), Canvas); }
.icicle span { flex: 1; overflow-x: clip; min-width: 0; text-overflow: ellipsis; } .icicle small { color: inherit; opacity: .7; font-size: inherit; } .icicle div:hover { --tint: 60%; }
#rewrites { display: flex; flex-wrap: wrap; gap: .75rem; } figure { flex: 1 1 auto; min-width: 0; margin: 0; padding: .75rem 1rem; background: var(--card); border-radius: 8px; overflow-wrap: anywhere; }
.sides { display: flex; flex-wrap: wrap; gap: .5rem 1.5rem; margin-top: .4rem; } .sides > div { flex: 1 1 auto; min-width: 0; border-top: 1px solid var(--line); padding-top: .25rem; }
.definitions { position: absolute; width: 0; height: 0; } marker { fill: var(--dim); }
.drawing { display: block; margin: .25rem auto 0; max-width: 100%; font: 10px ui-monospace, "DejaVu Sans Mono", monospace; text-anchor: middle; fill: var(--dim); }
.drawing .op { font-size: 12px; font-weight: 700; fill: var(--ink); } .drawing rect { fill: color-mix(in srgb, var(--hue) 14%, Canvas); stroke: var(--hue); } .drawing .same rect { fill: Canvas; }
.arrow { fill: none; stroke: var(--dim); marker-end: url(#head); } .control { stroke-dasharray: 4 3; }
summary { cursor: pointer; } pre { overflow-x: auto; }
</style>
)";

std::string Text(std::string_view text) { return Concat("<td>", EscapeHtml(text)); }
std::string Number(std::string_view text) { return Concat("<td class=n>", EscapeHtml(text)); }
std::string Change(int64_t change) {
  return Number(change == 0 ? "" : absl::StrFormat("%+d", change));
}
std::string Bar(double part, double whole) {
  return absl::StrFormat("<td><span class=bar style=\"width:%.1frem\"></span>",
                         whole > 0 ? 6 * part / whole : 0);
}

// In all that follows, `before` and `after` are one object on a page that has one model.
std::string Cards(const Snapshot& before, const Snapshot& after) {
  const auto card = [&](std::string_view title, const std::string& was, const std::string& is) {
    const std::string change = was == is ? "unchanged" : "was " + was;
    return Concat("<div><small>", title, "</small><b>", is, "</b><small>",
                  &before == &after ? "" : change, "</small></div>");
  };
  const auto peak = [](const Snapshot& s) {
    return FormatBytes(static_cast<double>(s.cost.peak_bytes));
  };
  return Concat(
      "<div class=cards>", card("Nodes", Concat(before.nodes), Concat(after.nodes)),
      card("Predicted time", FormatSeconds(before.cost.seconds), FormatSeconds(after.cost.seconds)),
      card("Operations", FormatCount(before.cost.operations), FormatCount(after.cost.operations)),
      card("Peak memory", peak(before), peak(after)), "</div>\n");
}

std::string Passes(const std::vector<PassTotal>& totals) {
  double longest = 0;
  for (const PassTotal& total : totals) longest = std::max(longest, total.seconds);
  std::string html =
      "<h2>Passes</h2><table id=passes><tr><th>Pass<th class=n>Runs<th class=n>Time<th><th "
      "class=n>Nodes<th>What it did\n";
  for (const PassTotal& total : totals) {
    std::string did = total.Summary();
    if (total.check) did += Concat(did.empty() ? "" : "; ", total.check->Summary());
    html += Concat("<tr>", Text(total.pass), Number(Concat(total.runs)),
                   Number(FormatSeconds(total.seconds)), Bar(total.seconds, longest),
                   Change(total.node_change), Text(did), "\n");
  }
  return html + "</table>\n";
}

std::string MemoryChart(const Snapshot& before, const Snapshot& after) {
  const auto top =
      static_cast<double>(std::max<int64_t>({before.cost.peak_bytes, after.cost.peak_bytes, 1}));
  const double longest = std::max({before.cost.seconds, after.cost.seconds, 1e-12});
  const auto area = [&](std::string_view name, const Snapshot& snapshot) {
    const double step = 1000 * snapshot.cost.seconds / longest / kStretches;
    std::string points = "0,200";
    double x = 0;
    for (const int64_t bytes : snapshot.memory) {
      const double y = 200 - 190 * static_cast<double>(bytes) / top;
      points += absl::StrFormat(" %.1f,%.1f %.1f,%.1f", x, y, x + step, y);
      x += step;
    }
    return Concat("<polygon class=", name, " points=\"", points, absl::StrFormat(" %.1f,200", x),
                  "\"/>");
  };
  return Concat(
      "<h2>Memory during a run</h2><svg class=memory viewBox=\"0 0 1000 200\" "
      "preserveAspectRatio=none role=img "
      "aria-label=\"Memory over time\">",
      &before == &after ? "" : area("before", before), area("after", after), "</svg><p>",
      &before == &after ? "" : "Before in grey, after in blue. ", "Up to ", FormatBytes(top),
      " over ", FormatSeconds(longest), ", without constants, variables and feeds.</p>\n");
}

std::string Ops(const Snapshot& before, const Snapshot& after) {
  std::map<std::string, std::pair<int64_t, int64_t>> counts;
  for (const auto& [op, count] : before.ops) counts[op].first = count;
  for (const auto& [op, count] : after.ops) counts[op].second = count;
  std::vector<std::pair<std::string, std::pair<int64_t, int64_t>>> rows(counts.begin(),
                                                                        counts.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) {
    return std::abs(row.second.first - row.second.second);
  });
  std::string html =
      "<h2>Ops</h2><table id=ops><tr><th>Op<th class=n>Before<th class=n>After<th class=n>Change\n";
  for (const auto& [op, count] : rows) {
    html += Concat("<tr>", Text(op), Number(Concat(count.first)), Number(Concat(count.second)),
                   Change(count.second - count.first), "\n");
  }
  return html + "</table>\n";
}

std::string Scopes(const Snapshot& before, const Snapshot& after) {
  if (after.icicle.empty()) return "";
  std::string html = "<h2>Predicted time by name scope</h2>" + after.icicle;
  if (before.icicle == after.icicle || before.icicle.empty()) return html;
  return Concat(html, "<details><summary>Before the passes</summary>", before.icicle,
                "</details>\n");
}

std::string Costliest(std::string_view title, const Snapshot& after) {
  std::string html = Concat("<h2>", title,
                            "</h2><table id=nodes><tr><th>Node<th>Op<th class=n>Operations<th "
                            "class=n>Time<th>\n");
  for (const Snapshot::CostlyNode& node : after.costliest) {
    html += Concat("<tr><td class=long>", EscapeHtml(node.name), Text(node.op),
                   Number(FormatCount(node.operations)), Number(FormatSeconds(node.seconds)),
                   Bar(node.seconds, after.costliest[0].seconds), "\n");
  }
  return html + "</table>\n";
}

std::string Remarks(const std::vector<PassTotal>& totals) {
  std::string html;
  for (const PassTotal& total : totals) {
    if (total.remarks.empty()) continue;
    html += Concat("<details", total.remarks.size() <= 5 ? " open" : "", "><summary>",
                   EscapeHtml(total.pass), " (", total.remarks.size(), ")</summary><ul>");
    for (const Remark& remark : total.remarks)
      html += Concat("<li>", EscapeHtml(FormatRemark(remark)));
    html += "</ul></details>\n";
  }
  return html.empty() ? html : "<h2>Remarks</h2>" + html;
}

std::string Provenance(const Json& report) {
  std::string html = "<h2>Provenance</h2><table id=provenance><tr><th>What<th>Version<th>SHA-256\n";
  const auto row = [&](const std::string& what, const std::string& version, const Json& sha256) {
    html += Concat("<tr><td class=long>", EscapeHtml(what), Text(version), "<td class=long>",
                   sha256.is_string() ? sha256.get<std::string>() : "", "\n");
  };
  for (const std::string side : {"input", "output"})
    row(report.value(side, ""), "", report[side + "_sha256"]);
  for (const Json& plugin : report["plugins"])
    row(plugin.value("name", ""), plugin.value("version", ""), plugin["sha256"]);
  return Concat(html, "</table><details><summary>The pipeline</summary><pre>",
                EscapeHtml(DumpJson(report["pipeline"])), "</pre></details>\n");
}

std::string Opening(std::string_view input, std::string_view verb, std::string_view device,
                    const CostEstimate& cost) {
  return Concat(
      kHead, "<title>grapnel: ", EscapeHtml(input), "</title>\n<h1>", EscapeHtml(input), "</h1><p>",
      verb, " by grapnel " GRAPNEL_VERSION ". Predictions are for the device ", EscapeHtml(device),
      cost.is_inaccurate ? ", and inaccurate: some shapes or ops are unknown." : ".", "</p>\n");
}

}  // namespace

Snapshot TakeSnapshot(Analysis& analysis) {
  analysis.Refresh();
  const Graph& graph = analysis.model().main();
  Simulator simulator(analysis);
  Timeline run = simulator.Run(graph);
  // A handler that failed has left its node inaccurate, which the page says. No pass is to blame.
  analysis.handlers().TakeFailure().IgnoreError();
  Snapshot snapshot = {analysis.model().NodeCount(),
                       CountOps(analysis.model()),
                       {run.seconds, run.operations, run.peak_bytes(), run.is_inaccurate},
                       std::vector<int64_t>(kStretches)};
  snapshot.icicle = RenderIcicle(simulator.Flatten(analysis.ShapesOf(graph), run));
  const std::vector<int64_t> curve = run.MemoryCurve(run.FullestDevice());
  const auto stretch = [&](double time) {
    return run.seconds > 0
               ? std::min(kStretches - 1, static_cast<size_t>(time / run.seconds * kStretches))
               : 0;
  };
  for (size_t step = 0; step < curve.size(); ++step) {
    for (size_t at = stretch(run.steps[step].start); at <= stretch(run.steps[step].finish); ++at) {
      snapshot.memory[at] = std::max(snapshot.memory[at], curve[step]);
    }
  }
  std::ranges::stable_sort(run.steps, std::greater(), &Step::seconds);
  for (const Step& step : std::span(run.steps).first(std::min(kCostliestShown, run.steps.size()))) {
    const Node& node = graph[step.node];
    snapshot.costliest.push_back(
        {std::string(node.name), std::string(node.op.view()), step.seconds(), step.operations()});
  }
  return snapshot;
}

std::string RenderHtml(const ReportPage& page, const Json& report) {
  const std::vector<PassTotal> totals = TotalsByPass(page.records);
  std::string html = Opening(page.input, "Optimized", page.device, page.after.cost);
  std::vector<std::string> warnings = page.warnings;
  for (const Finding& finding : FindingsOf(page.records))
    warnings.push_back(Concat(SeverityName(finding.severity), ": ", FormatFinding(finding)));
  for (const Pass* pass : page.gave_up) warnings.push_back(FormatGivesUp(*pass));
  for (const std::string& warning : warnings)
    html += Concat("<p class=warning>", EscapeHtml(warning), "</p>\n");
  return Concat(html, Cards(page.before, page.after), Passes(totals),
                Scopes(page.before, page.after), page.gallery, MemoryChart(page.before, page.after),
                Costliest("Costliest nodes of the result", page.after),
                Ops(page.before, page.after), Remarks(totals), Provenance(report), "</html>\n");
}

std::string RenderCostHtml(std::string_view input, std::string_view device, const Snapshot& model) {
  return Concat(Opening(input, "Analysed", device, model.cost), Cards(model, model),
                Scopes(model, model), MemoryChart(model, model),
                Costliest("Costliest nodes", model), "</html>\n");
}

}  // namespace grapnel::host
