// Runs test cases that are text graphs, as docs/listings.md describes them.

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "host/analysis/simulator.h"
#include "host/cli/console.h"
#include "host/cli/workspace.h"
#include "host/formats/graph_def.h"
#include "host/formats/listing.h"
#include "host/formats/renaming.h"
#include "host/formats/replacing.h"
#include "host/formats/sha256.h"
#include "host/graph/side_files.h"
#include "host/pipeline/report.h"
#include "host/values/suggestions.h"

namespace grapnel::host {
namespace {

struct Directives {
  std::string flags;
  bool shapes = false;
  bool costs = false;
  bool remarks = false;
  // Parts of the error that the case must end in, and of what its passes must say.
  std::vector<std::string> expected_failure;
  std::vector<std::string> expected_remarks;
};

std::vector<std::string> LinesOf(std::string_view text) {
  std::vector<std::string> lines =
      absl::StrSplit(ToAbsl(WithoutByteOrderMark(text)), '\n', absl::SkipWhitespace());
  for (std::string& line : lines) absl::StripTrailingAsciiWhitespace(&line);
  return lines;
}

// A comment that was meant as a directive would let its case pass without running anything.
absl::Status CheckIsComment(absl::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(line);
  if (!line.empty() && line[0] != '#') return absl::OkStatus();
  absl::string_view rest = line.substr(std::min(line.find_first_not_of("# \t"), line.size()));
  const std::string word = absl::AsciiStrToLower(rest.substr(0, rest.find_first_of(":;= \t")));
  rest = absl::StripLeadingAsciiWhitespace(rest.substr(word.size()));
  const bool has_colon = absl::ConsumePrefix(&rest, ":") || absl::ConsumePrefix(&rest, ";") ||
                         absl::ConsumePrefix(&rest, "=");
  rest = absl::StripLeadingAsciiWhitespace(rest);
  const auto misses = [&](std::string_view directive, bool has_its_value) {
    const size_t distance = EditDistance(word, directive);
    return has_its_value ? distance <= 2 : has_colon && distance == 0;
  };
  const absl::string_view first = rest.substr(0, rest.find_first_of(" ,"));
  const bool names_views = first == "shapes" || first == "costs" || first == "remarks";
  const char* meant = misses("flags", absl::StartsWith(rest, "--"))                 ? "# flags:"
                      : misses("show", names_views && (has_colon || first == rest)) ? "# show:"
                                                                                    : nullptr;
  if (has_colon && word.starts_with("expect") && word.find_first_of("-_") != std::string::npos) {
    const bool is_failure = word.find("fail") != std::string::npos || word.ends_with("error");
    meant = is_failure ? "# expect-failure:" : "# expect-remark:";
  }
  if (meant == nullptr) return absl::OkStatus();
  return Error(Quoted(ToStd(line)), " is no directive; did you mean ", Quoted(meant), "?");
}

absl::StatusOr<Directives> ReadDirectives(const Path& path) {
  ASSIGN_OR_RETURN(const Bytes content, MapFile(path, kMaxMessageBytes));
  Directives directives;
  for (const std::string& line : LinesOf(content.view)) {
    absl::string_view rest = line;
    if (absl::ConsumePrefix(&rest, "# flags:")) {
      directives.flags += Concat(" ", rest);
      continue;
    }
    if (const bool fails = absl::ConsumePrefix(&rest, "# expect-failure:");
        fails || absl::ConsumePrefix(&rest, "# expect-remark:")) {
      rest = absl::StripLeadingAsciiWhitespace(rest);
      if (rest.empty()) return Error(Quoted(line), " needs a part of the text to look for");
      (fails ? directives.expected_failure : directives.expected_remarks).emplace_back(rest);
      continue;
    }
    if (!absl::ConsumePrefix(&rest, "# show:")) {
      RETURN_IF_ERROR(CheckIsComment(line));
      continue;
    }
    for (const absl::string_view word :
         absl::StrSplit(rest, absl::ByAnyChar(" ,"), absl::SkipEmpty())) {
      if (word != "shapes" && word != "costs" && word != "remarks")
        return Error("show: expected shapes, costs or remarks");
      (word == "shapes"  ? directives.shapes
       : word == "costs" ? directives.costs
                         : directives.remarks) = true;
    }
  }
  return directives;
}

std::string FormatCost(const NodeCost& cost) {
  std::string text = absl::StrFormat("%s: %.17g operations, %.17g read, %.17g written",
                                     cost.handler != nullptr ? cost.handler->name : "no handler",
                                     cost.operations, cost.bytes_read, cost.bytes_written);
  if (cost.iterations >= 0) text += Concat(", ", cost.iterations, " iterations");
  return cost.is_inaccurate() ? text + ", inaccurate" : text;
}

// Counters, remarks, warnings and findings, a line each.
std::string ListRemarks(const Runner& runner) {
  std::string text;
  for (const PassTotal& total : TotalsByPass(runner.records())) {
    if (!total.Summary().empty()) text += Concat("# ", total.pass, ": ", total.Summary(), "\n");
    for (const Remark& remark : total.remarks)
      text += Concat("# ", total.pass, ": ", FormatRemark(remark), "\n");
  }
  for (const std::string& warning : runner.warnings()) text += Concat("# warning: ", warning, "\n");
  for (const Finding& finding : FindingsOf(runner.records()))
    text += Concat("# ", SeverityName(finding.severity), ": ", FormatFinding(finding), "\n");
  return text;
}

absl::Status CheckRemarks(const Directives& directives, const std::string& said) {
  for (const std::string& wanted : directives.expected_remarks) {
    if (said.find(wanted) != std::string::npos) continue;
    for (const std::string& line : LinesOf(said)) PrintLine(line);
    return Error("no pass said ", Quoted(wanted));
  }
  return absl::OkStatus();
}

absl::Status CheckFailure(const Directives& directives, const absl::Status& outcome) {
  for (const std::string& wanted : directives.expected_failure) {
    if (outcome.ok()) return Error("it was to fail with ", Quoted(wanted), ", and did not fail");
    if (!absl::StrContains(outcome.message(), wanted))
      return Error("it was to fail with ", Quoted(wanted), ", not with: ", outcome.message());
  }
  return absl::OkStatus();
}

std::string ListResult(Analysis& analysis, const Directives& show) {
  analysis.Refresh();
  std::vector<grapnel_dim> letters;
  std::string text = WriteListing(analysis.model(), [&](const Graph& graph, NodeId id) {
    std::vector<std::string> parts;
    for (int32_t port = 0; show.shapes && std::cmp_less(port, graph[id].output_count()); ++port) {
      parts.push_back(FormatFacts(*analysis.ShapesOf(graph).Of({id, port}), letters));
    }
    if (show.costs)
      parts.push_back(FormatCost(Simulator(analysis).CostOf(analysis.ShapesOf(graph), id)));
    return absl::StrJoin(parts, "; ");
  });
  for (const auto& [name, content] : SideFilesOf(analysis.model())) {
    text += Concat("# side file ", name, ": ", content.size(), " bytes, sha256 ", Sha256(content),
                   "\n");
  }
  return text;
}

// The result goes through its file format, as it would between two runs of the program.
absl::Status CheckFixedPoint(const Workspace& workspace, const Model& model, LoadOptions options) {
  options.interface.constants.clear();
  const Source source = {
      "the result", {}, {MessageKind::kGraphDef, Bytes::Of(WriteGraphDef(model).Flatten())}};
  ASSIGN_OR_RETURN(const auto again, LoadModels(source, workspace.registry().ops(), options));
  for (const auto& [name, content] : SideFilesOf(model))
    RETURN_IF_ERROR(SetSideFile(*again[0].model, name, content));
  for (const auto& [name, new_name] : RenamesOf(model))
    RecordRename(*again[0].model, name, new_name);
  const auto analysis = workspace.Analyse(*again[0].model);
  Runner runner(*analysis, workspace.settings());
  ASSIGN_OR_RETURN(const bool changed, runner.Run(workspace.pipeline().root));
  if (!changed) return absl::OkStatus();
  Write(WriteListing(*again[0].model));
  return Error("a second run changed the result, to the above");
}

absl::Status Compare(std::string_view expected, std::string_view actual) {
  const std::vector<std::string> wanted = LinesOf(expected);
  const std::vector<std::string> got = LinesOf(actual);
  if (wanted == got) return absl::OkStatus();
  for (const std::string& line : wanted) {
    if (std::ranges::count(got, line) == 0) PrintLine("- ", line);
  }
  for (const std::string& line : got)
    PrintLine(std::ranges::count(wanted, line) == 0 ? "+ " : "  ", line);
  return Error("the result is not the expected one");
}

absl::Status RunCase(const Path& path, const Arguments& command, Workspace& workspace) {
  ASSIGN_OR_RETURN(const Directives directives, ReadDirectives(path));
  ASSIGN_OR_RETURN(Arguments arguments, ParseCaseFlags(directives.flags));
  arguments.in_process |= command.in_process;
  if (arguments.check.empty()) arguments.check = command.check;
  for (std::string* config : {&arguments.pipeline, &arguments.device}) {
    if (config->ends_with(".json")) *config = path.parent_path() / *config;
  }
  const bool must_fail = !directives.expected_failure.empty();
  if (const absl::Status status = workspace.Configure(arguments); !status.ok())
    return must_fail ? CheckFailure(directives, status) : status;
  ASSIGN_OR_RETURN(const OpenModel open, workspace.Load(path, arguments.load));
  const std::string unchanged = WriteListing(open.first());
  const auto analysis = workspace.Analyse(open.first());
  Runner runner(*analysis, workspace.settings());
  const absl::StatusOr<bool> outcome = runner.Run(workspace.pipeline().root);
  if (must_fail || outcome.ok()) RETURN_IF_ERROR(CheckRemarks(directives, ListRemarks(runner)));
  if (must_fail) {
    return CheckFailure(directives,
                        outcome.ok() ? RenameNodes(open.graphs[0]).status() : outcome.status());
  }
  ASSIGN_OR_RETURN(const bool changed, outcome);
  MarkUnreadInputs(open.first());
  if (changed) RETURN_IF_ERROR(CheckFixedPoint(workspace, open.first(), arguments.load));
  RETURN_IF_ERROR(RenameNodes(open.graphs[0]).status());
  const std::string actual =
      ListResult(*analysis, directives) + (directives.remarks ? ListRemarks(runner) : "");
  RETURN_IF_ERROR(analysis->handlers().TakeFailure());

  const Path expected_path = Path(path).replace_extension(".expected");
  if (command.update && actual != unchanged) return ReplaceFile(expected_path, actual);
  std::error_code ignored;
  if (command.update) std::filesystem::remove(expected_path, ignored);
  if (!Exists(expected_path)) return Compare(unchanged, actual);
  ASSIGN_OR_RETURN(const Bytes expected, MapFile(expected_path, kMaxMessageBytes));
  return Compare(expected.view, actual);
}

void FindCases(const Path& place, std::vector<Path>& cases) {
  for (const Path& entry : ListFolder(place)) {
    if (entry.extension() == ".graph" || entry.extension() == ".pbtxt") cases.push_back(entry);
    FindCases(entry, cases);
  }
}

}  // namespace

absl::Status PluginTest(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments));
  std::vector<Path> cases;
  for (const Path place : arguments.operands)
    IsFolder(place) ? FindCases(place, cases) : cases.push_back(place);
  if (cases.empty()) return Error(arguments.operands.front(), ": holds no .graph or .pbtxt file");
  size_t failed = 0;
  for (const Path& path : cases) {
    const absl::Status status = RunCase(path, arguments, *workspace);
    if (!status.ok()) PrintLine("FAIL ", path.string(), ": ", status.message());
    failed += !status.ok();
  }
  PrintLine(cases.size() - failed, " passed, ", failed, " failed");
  return failed == 0 ? absl::OkStatus() : Error("not every case passed");
}

}  // namespace grapnel::host
