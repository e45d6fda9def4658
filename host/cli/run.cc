#include <nlohmann/json.hpp>
#include <set>

#include "host/cli/console.h"
#include "host/cli/evaluation.h"
#include "host/formats/replacing.h"
#include "host/interpreter/numbers.h"
#include "host/values/units.h"

namespace grapnel::host {
namespace {

absl::StatusOr<std::vector<Feed>> ReadFeeds(const Arguments& arguments, const Program& program,
                                            const Entry& entry) {
  ASSIGN_OR_RETURN(const NamedTensors arrays, ReadInputs(arguments));
  std::vector<Feed> feeds;
  std::set<Output> fed;
  for (const auto& [name, array] : arrays) {
    const Output tensor = program.FindInput(entry, name);
    if (tensor.node == kNoNode)
      return Error(arguments.inputs, ": ", program.name(), " has no tensor ", Quoted(name));
    if (!fed.insert(tensor).second)
      return Error(arguments.inputs, ": two arrays are for ", Quoted(program.NameOf(tensor)));
    ASSIGN_OR_RETURN(feeds.emplace_back(), program.MakeFeed(tensor, array));
  }
  return feeds;
}

absl::Status Evaluate(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments, /*is_lazy=*/true));
  RETURN_IF_ERROR(workspace->Configure(arguments));
  ASSIGN_OR_RETURN(const OpenModel open, LoadToRun(*workspace, arguments.input, arguments.load));
  ASSIGN_OR_RETURN(const auto ready, OpenProgram::Of(*workspace, arguments.input, open.graphs[0]));
  const Program& program = ready->program();
  const std::vector<Entry> entries = program.Entries(arguments.load.interface);
  const Entry& entry = entries.front();
  if (entries.size() > 1 &&
      (entry.signature != "serving_default" || !arguments.load.signatures.empty()))
    return UsageError(arguments.input,
                      ": --signature must name just one; `grapnel inspect` lists them");

  std::vector<Output> fetches;
  std::vector<std::string> names;
  for (const Entry::Port& port : entry.outputs) {
    const Output tensor = program.Find(entry, port, false);
    if (tensor.node == kNoNode)
      return Error(arguments.input, ": it has no result ", Quoted(port.name));
    const TensorName name(port.name);
    const std::string whole = Concat(name.node, ":", name.port);
    if (std::ranges::count(names, whole) > 0) continue;
    fetches.push_back(tensor);
    names.push_back(whole);
  }
  ASSIGN_OR_RETURN(const std::vector<Feed> feeds, ReadFeeds(arguments, program, entry));
  ASSIGN_OR_RETURN(const Evaluation evaluation, program.Run(feeds, fetches));

  NamedTensors results;
  for (size_t i = 0; i < names.size(); ++i) {
    ASSIGN_OR_RETURN(const TensorPtr tensor, At(arguments.input, evaluation.results[i]));
    if (tensor) results.push_back({names[i], tensor});
  }
  ASSIGN_OR_RETURN(const std::string archive, At(arguments.output, EncodeNpz(results)));
  RETURN_IF_ERROR(ReplaceFile(arguments.output, archive));

  Table table("ll");
  Json json = {
      {"ops", evaluation.op_count}, {"seconds", evaluation.seconds}, {"results", Json::array()}};
  for (const auto& [name, tensor] : results) {
    table.Row(name, DTypeName(tensor->dtype) + FormatDims(tensor->shape()));
    json["results"].push_back({{"name", name},
                               {"type", DTypeName(tensor->dtype)},
                               {"shape", std::vector(tensor->dims, tensor->dims + tensor->rank)}});
  }
  if (arguments.json) {
    Write(DumpJson(json));
  } else {
    table.Print("");
    PrintLine(arguments.output, ": ", evaluation.op_count, " ops in ",
              FormatSeconds(evaluation.seconds));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunModel(const Arguments& arguments) {
  const absl::Status status = Evaluate(arguments);
  return IsUndecided(status) ? Unsupported("cannot evaluate ", status.message()) : status;
}

}  // namespace grapnel::host
