#include <nlohmann/json.hpp>

#include "host/analysis/calibration.h"
#include "host/cli/console.h"
#include "host/cli/workspace.h"
#include "host/formats/replacing.h"
#include "host/values/units.h"

namespace grapnel::host {
namespace {

absl::StatusOr<std::vector<Sample>> ReadRun(const Workspace& workspace, LoadOptions options,
                                            const Path& graph, const Path& profile) {
  options.one_signature = true;
  ASSIGN_OR_RETURN(const OpenModel open, workspace.Load(graph, options));
  ASSIGN_OR_RETURN(const Bytes recorded, MapFile(profile, kMaxMessageBytes));
  const auto analysis = workspace.Analyse(open.first());
  const Timeline run = Simulator(*analysis).Run(open.first().main());
  RETURN_IF_ERROR(analysis->handlers().TakeFailure());
  return At(profile.string(), MatchProfile(open.first().main(), run, recorded.view));
}

}  // namespace

absl::Status Calibrate(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments));
  RETURN_IF_ERROR(workspace->Configure(arguments));
  if (arguments.operands.size() % 2 != 0) return UsageError("--run takes a graph and a profile");
  std::vector<std::vector<Sample>> runs;
  std::vector<Sample> all;
  for (size_t i = 0; i < arguments.operands.size(); i += 2) {
    ASSIGN_OR_RETURN(runs.emplace_back(), ReadRun(*workspace, arguments.load, arguments.operands[i],
                                                  arguments.operands[i + 1]));
    all.insert(all.end(), runs.back().begin(), runs.back().end());
  }
  Device device = FitDevice(workspace->device(), all);
  device.description = "Fitted to recorded runs.";
  device.source =
      Concat("grapnel calibrate, on ", all.size(), " nodes of ", runs.size(), " profiles.");
  RETURN_IF_ERROR(ReplaceFile(arguments.output, DumpJson(device.ToJson())));

  Table table("lrrr");
  table.Row("graph", "nodes", "measured", "fitted");
  for (size_t i = 0; i < runs.size(); ++i) {
    double measured = 0;
    double fitted = 0;
    for (const Sample& sample : runs[i]) {
      measured += sample.seconds;
      fitted += sample.runs * device.Seconds(sample.family, sample.operations / sample.runs,
                                             sample.bytes / sample.runs);
    }
    table.Row(arguments.operands[2 * i], runs[i].size(), FormatSeconds(measured),
              FormatSeconds(fitted));
  }
  table.Print("");
  return absl::OkStatus();
}

}  // namespace grapnel::host
