#include "host/cli/debugging.h"

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "host/cli/console.h"
#include "host/formats/graph_def.h"
#include "host/formats/listing.h"
#include "host/formats/replacing.h"
#include "host/pipeline/config_writer.h"
#include "host/pipeline/options.h"
#include "host/pipeline/report.h"
#include "host/values/suggestions.h"

namespace grapnel::host {
namespace {

namespace fs = std::filesystem;

absl::Status MakeFolder(const Path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  return error ? Error(folder.string(), ": ", error.message()) : absl::OkStatus();
}

std::string ShellWord(std::string_view word) {
  return Concat("'", absl::StrReplaceAll(ToAbsl(word), {{"'", "'\\''"}}), "'");
}

// The flags that make another run see the saved input as this run saw the model.
std::string ReproducingFlags(const Arguments& arguments, const Pass& pass) {
  std::string flags;
  const auto add = [&](std::string_view flag, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      if (!value.empty()) flags += Concat(" \\\n  ", ShellWord(Concat(flag, "=", value)));
    }
  };
  const auto located = [](const std::string& path) {
    return Exists(path) ? fs::absolute(path).string() : path;
  };
  const Interface& interface = arguments.load.interface;
  add("--fetch", interface.fetches);
  add("--feed", interface.feeds);
  add("--keep", interface.keeps);
  add("--shape", interface.shapes);
  if (arguments.is_trainable) flags += " --trainable";
  add("--check", {arguments.check});
  add("--memory-limit", {arguments.memory_limit});
  add("--device", {located(arguments.device)});
  if (!arguments.load.checkpoint.empty())
    add("--checkpoint", {fs::absolute(arguments.load.checkpoint)});
  for (const std::string& folder : arguments.plugins) add("--plugins", {located(folder)});
  if (!pass.plugin->is_bundled) add("--plugins", {pass.plugin->file});
  return flags;
}

// For `plugin test`, which fails on it until the pass is mended.
std::string CaseFor(const PipelineStep& step, const StepCheck& check) {
  const Pass& pass = *step.pass;
  std::string flags = Concat("--passes ", pass.name, " --fetch out");
  if (pass.plugin->is_bundled) flags += " --check all";
  for (size_t i = 0; i < step.options.size(); ++i) {
    if (step.options[i] == pass.options[i].default_value) continue;
    const Json value = OptionToJson(pass.options[i], step.options[i]);
    flags +=
        " --set " + Quoted(Concat(pass.name, ".", pass.options[i].name, "=",
                                  value.is_string() ? value.get<std::string>() : value.dump()));
  }
  return Concat("# ", Printable(pass.name), " changed a value: ", Printable(check.fault),
                "\n# flags: ", Printable(flags), "\n", check.test_case);
}

absl::StatusOr<Path> WriteReproducer(const Arguments& arguments, const OpenModel& open,
                                     const PipelineStep& step, const StepRecord& record) {
  std::string folder = arguments.reproducer;
  if (folder.empty()) {
    std::error_code error;
    folder = fs::temp_directory_path(error) / "grapnel-reproducer-XXXXXX";
    if (error || mkdtemp(folder.data()) == nullptr) return Error("cannot make a temporary folder");
  }
  RETURN_IF_ERROR(MakeFolder(folder));
  const MessageKind kind = open.source.message.kind;
  const std::string_view extension = kind == MessageKind::kSavedModel  ? ""
                                     : kind == MessageKind::kMetaGraph ? ".meta"
                                                                       : ".pb";
  RETURN_IF_ERROR(
      SaveModels(open.source, open.graphs, false, Path(folder) / Concat("input", extension)));
  RETURN_IF_ERROR(ReplaceFile(Path(folder) / "pipeline.json", DumpJson(OneStepConfig(step))));
  RETURN_IF_ERROR(ReplaceFile(
      Path(folder) / "run.sh",
      Concat("#!/bin/sh\n# Runs the step that failed. Add --in-process for a debugger.\n"
             "cd \"$(dirname \"$0\")\" && exec ${GRAPNEL:-grapnel} optimize input",
             extension, " -o output", extension, " --pipeline pipeline.json",
             ReproducingFlags(arguments, *step.pass), " \"$@\"\n")));
  if (record.check && !record.check->test_case.empty())
    RETURN_IF_ERROR(ReplaceFile(Path(folder) / "case.graph", CaseFor(step, *record.check)));
  return folder;
}

absl::Status Dump(const Arguments& arguments, const Model& model, std::string_view name) {
  const Path out = Path(arguments.output).has_filename() ? Path(arguments.output)
                                                         : Path(arguments.output).parent_path();
  const Path folder =
      arguments.dump_folder.empty() ? out.string() + ".dumps" : arguments.dump_folder;
  RETURN_IF_ERROR(MakeFolder(folder));
  return ReplaceFile(folder / Concat(name, ".pb"), WriteGraphDef(model).Pieces());
}

}  // namespace

absl::Status CheckDebugFlags(const Arguments& arguments, const Registry& registry) {
  std::vector<std::string_view> known = {"all"};
  for (const auto& entry : registry.passes()) known.push_back(entry.first);
  for (const std::string& name : arguments.dump_after) {
    if (std::ranges::count(known, name) == 0)
      return UsageError("--dump-after: no pass ", Quoted(name), DidYouMean(name, known));
  }
  return absl::OkStatus();
}

void AddDebugHooks(const Arguments& arguments, const OpenModel& open, size_t index,
                   RunSettings& settings) {
  const Model& model = *open.graphs[index].model;
  settings.before_pass = [&](const Pass& pass, int64_t number, bool runs) {
    Progress::Show(Concat("step ", number, ": ", pass.name, " on ", model.NodeCount(), " nodes"));
    if (arguments.bisect >= 0)
      Say(Concat(runs ? "running" : "not running", " step ", number, ": ", pass.name));
  };
  settings.after_pass = [&, index](const StepRecord& record, int64_t number) {
    const auto asks_for = [&](std::string_view name) {
      return std::ranges::count(arguments.dump_after, name) > 0;
    };
    if (!asks_for(record.pass) && !(asks_for("all") && record.changed)) return absl::OkStatus();
    return Dump(arguments, model,
                Concat(index > 0 ? Concat("graph", index, "-") : "",
                       absl::StrFormat("%03d-", number), record.pass));
  };
  settings.on_failure = [&](const PipelineStep& step, const StepRecord& record) -> std::string {
    // A step that may be skipped can fail on every run, which must not fill the temporary folder.
    // A model that a pass has refused shows no fault, and is not to be left lying there.
    if ((step.skips_errors || record.notes.is_refusal) && arguments.reproducer.empty()) return "";
    const absl::StatusOr<Path> folder = WriteReproducer(arguments, open, step, record);
    return folder.ok() ? Concat("; to reproduce it: sh ", ShellWord((*folder / "run.sh").string()))
                       : Concat("; no reproducer: ", folder.status().message());
  };
}

void PrintExplanations(const Arguments& arguments, const OpenModel& open,
                       std::span<const StepRecord> records) {
  for (const std::string& name : arguments.explained) {
    PrintLine();
    PrintLine(name, ":");
    bool said = false;
    for (const PassTotal& total : TotalsByPass(records)) {
      for (const Remark& remark : total.remarks) {
        if (remark.node != name) continue;
        PrintLine("  ", total.pass, remark.function.empty() ? "" : " in " + remark.function, ": ",
                  remark.text);
        said = true;
      }
    }
    if (!said) PrintLine("  no pass remarked on it");
    bool is_left = false;
    for (const Graph* graph : open.first().Graphs()) {
      if (const NodeId id = graph->Find(name); id != kNoNode) {
        PrintLine("  it is now: ", ListNode(*graph, id));
        is_left = true;
      }
    }
    if (!is_left) PrintLine("  the result has no node of that name");
  }
}

}  // namespace grapnel::host
