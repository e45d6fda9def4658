#include "host/analysis/simulator.h"
#include "host/cli/console.h"
#include "host/cli/workspace.h"
#include "host/formats/graph_def.h"

namespace grapnel::host {
namespace {

constexpr int kMaxRounds = 16;

class Checklist {
 public:
  void Note(std::string_view what, const absl::Status& status) {
    status.ok() ? PrintLine("ok    ", what) : PrintLine("FAIL  ", what, ": ", status.message());
    failures_ += !status.ok();
  }
  int failures() const { return failures_; }

 private:
  int failures_ = 0;
};

absl::Status CheckDescriptors(const Registry& registry, const Plugin& plugin) {
  bool registers = !plugin.op_signatures.empty();
  for (const auto& [name, pass] : registry.passes()) {
    if (pass.plugin != &plugin) continue;
    registers = true;
    if (pass.summary.empty()) return Error("the pass ", name, " has no summary");
    for (const Option& option : pass.options) {
      if (option.summary.empty())
        return Error("the option ", name, ".", option.name, " has no summary");
    }
  }
  for (const Handler& handler : registry.handlers()) {
    if (handler.plugin != &plugin) continue;
    registers = true;
    for (const std::string_view op : handler.ops) {
      if (registry.ops().Find(Symbol(op)) == nullptr)
        return Error(handler.name, " is for ", Quoted(op), ", which has no signature");
    }
  }
  return registers ? absl::OkStatus() : Error("it registers nothing");
}

struct Outcome {
  // After the first run.
  std::string bytes;
  bool changed = false;
  bool settles = false;
  std::optional<StepCheck> check;
};

absl::StatusOr<Outcome> TryPass(const Workspace& workspace, const Path& path) {
  ASSIGN_OR_RETURN(const OpenModel open, workspace.Load(path, {}));
  const auto analysis = workspace.Analyse(open.first());
  Runner runner(*analysis, workspace.settings());
  Outcome outcome;
  for (int round = 0; round < kMaxRounds && !outcome.settles; ++round) {
    const absl::StatusOr<bool> changed = runner.Run(workspace.pipeline().root);
    const std::optional<StepCheck> check =
        runner.records().empty() ? std::nullopt : runner.records().back().check;
    if (check && !check->fault.empty()) return Outcome{.changed = true, .check = check};
    RETURN_IF_ERROR(changed.status());
    if (round == 0) outcome = {WriteGraphDef(open.first()).Flatten(), *changed, false, check};
    outcome.settles = !*changed;
  }
  return outcome;
}

void CheckPass(const Workspace& workspace, const std::string& pass, const Path& path,
               Checklist& list) {
  const std::string subject = Concat(pass, " on ", path.filename().string());
  const absl::StatusOr<Outcome> first = TryPass(workspace, path);
  list.Note(Concat(subject, " keeps the graph valid",
                   first.ok() && !first->changed ? " (it changed nothing)" : ""),
            first.status());
  if (!first.ok()) return;
  if (const std::optional<StepCheck>& check = first->check; check && !check->fault.empty())
    return list.Note(subject + " keeps values", Error(check->fault));
  if (first->check)
    list.Note(Concat(subject, " keeps values (", first->check->Summary(), ")"), absl::OkStatus());
  const absl::StatusOr<Outcome> second = TryPass(workspace, path);
  list.Note(subject + " is deterministic", !second.ok() || second->bytes == first->bytes
                                               ? second.status()
                                               : Error("two runs differ"));
  list.Note(
      subject + " reaches a fixed point",
      first->settles ? absl::OkStatus() : Error("it still edits after ", kMaxRounds, " rounds"));
}

absl::Status CheckHandlers(const Workspace& workspace, const Path& path) {
  ASSIGN_OR_RETURN(const OpenModel open, workspace.Load(path, {}));
  ASSIGN_OR_RETURN(const std::string failure, RunInChild({}, [&] {
                     const auto analysis = workspace.Analyse(open.first());
                     Simulator(*analysis).Run(open.first().main());
                     WireWriter out;
                     out.Raw(ToStd(analysis->handlers().TakeFailure().message()));
                     return out;
                   }));
  return failure.empty() ? absl::OkStatus() : Error(failure);
}

}  // namespace

absl::Status PluginCheck(const Arguments& command) {
  std::error_code error;
  const std::string file = std::filesystem::canonical(command.input, error);
  if (error) return Error(command.input, ": ", error.message());
  Arguments arguments = command;
  // First, so that it wins over its other versions.
  arguments.plugins.insert(arguments.plugins.begin(), file);
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments));
  const Registry& registry = workspace->registry();
  for (const std::string& failure : workspace->plugins().failures) {
    if (failure.starts_with(file + ": ")) return Error(failure);
  }
  RETURN_IF_ERROR(workspace->Configure(arguments));
  for (const Clash& clash : registry.clashes()) {
    if (clash.first->file == file || clash.second->file == file) return Error(clash.Message());
  }
  const auto plugin = std::ranges::find(registry.plugins(), file, &Plugin::file);
  if (plugin == registry.plugins().end())
    return Error(command.input, ": expected a library, not a folder");
  PrintPlugin(registry, *plugin);

  Checklist list;
  list.Note(Concat("it loads, and needs ABI ", AbiName(plugin->abi_needed), " of a host that has ",
                   AbiName(GRAPNEL_ABI_CURRENT)),
            absl::OkStatus());
  list.Note("its descriptors are complete", CheckDescriptors(registry, *plugin));
  std::vector<Path> graphs(command.operands.begin(), command.operands.end());
  if (graphs.empty())
    graphs.push_back(workspace->path().bundled_data / "examples/classifier.pbtxt");
  for (const Path& graph : graphs) {
    arguments.passes.clear();
    RETURN_IF_ERROR(workspace->Configure(arguments));
    for (const Handler& handler : registry.handlers()) {
      if (handler.plugin == &*plugin) workspace->AskFirst(handler);
    }
    if (std::ranges::count(registry.handlers(), &*plugin, &Handler::plugin) > 0) {
      list.Note("its handlers run on " + graph.filename().string(),
                CheckHandlers(*workspace, graph));
    }
    for (const auto& [name, pass] : registry.passes()) {
      if (pass.plugin != &*plugin) continue;
      arguments.passes = {name};
      RETURN_IF_ERROR(workspace->Configure(arguments));
      CheckPass(*workspace, name, graph, list);
    }
  }
  return list.failures() == 0 ? absl::OkStatus()
                              : Error(command.input, ": ", list.failures(), " checks failed");
}

}  // namespace grapnel::host
