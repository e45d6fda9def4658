#include <nlohmann/json.hpp>

#include "host/cli/console.h"
#include "host/cli/workspace.h"
#include "host/pipeline/config_reader.h"
#include "host/pipeline/config_writer.h"

namespace grapnel::host {
namespace {

// In the search order, so the first of a name is the one that the name means.
Json FindPipelines(const std::vector<Path>& folders) {
  Json list = Json::array();
  std::set<std::string> names;
  std::set<Path> seen;
  for (const Path& folder : folders) {
    if (!seen.insert(Resolved(folder)).second) continue;
    for (const Path& file : ListFolder(folder)) {
      if (file.extension() != ".json") continue;
      const absl::StatusOr<Json> config = ReadJsonFile(file);
      std::string description;
      const absl::Status status =
          config.ok() ? At(file.string(), ReadString(*config, "description", description))
                      : config.status();
      if (!status.ok()) Warn(ToStd(status.message()));
      list.push_back({{"name", file.stem().string()},
                      {"description", description},
                      {"file", file.string()},
                      {"bundled", folder == folders.back()},
                      {"hidden", !names.insert(file.stem()).second}});
    }
  }
  return list;
}

void PrintPipelines(const Json& list) {
  Table table("lll");
  for (const Json& entry : list) {
    const bool is_bundled = entry.value("bundled", false);
    const bool is_hidden = entry.value("hidden", false);
    table.Row(
        Concat(is_bundled && is_hidden ? kBundledPrefix : "", entry.value("name", "")),
        Concat(is_bundled ? "bundled" : entry.value("file", ""), is_hidden ? " (hidden)" : ""),
        entry.value("description", ""));
  }
  table.Print("");
}

std::string OnOneLine(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// A step to a line, with its origin in a comment.
void AddStepRows(const Json& steps, const std::string& indent, Table& table) {
  for (size_t i = 0; i < steps.size(); ++i) {
    Json step = steps[i];
    const std::string comment = "// " + step.value("origin", "");
    const char* comma = i + 1 < steps.size() ? "," : "";
    step.erase("origin");
    if (step.contains("pass")) {
      table.Row(Concat(indent, OnOneLine(step.size() == 1 ? step["pass"] : step), comma), comment);
      continue;
    }
    const char* key = step.contains("repeat") ? "repeat" : "passes";
    table.Row(Concat(indent, "{\"", key, "\": ["), comment);
    AddStepRows(step[key], indent + "  ", table);
    step.erase(key);
    table.Row(Concat(indent, "], ", OnOneLine(step).substr(1), comma));
  }
}

// Comments are allowed in a config, so what this prints is one.
void PrintConfig(const Json& config) {
  PrintLine("{");
  for (const auto& item : config.items()) {
    if (item.key() != "passes") PrintLine("  \"", item.key(), "\": ", OnOneLine(item.value()), ",");
  }
  PrintLine("  \"passes\": [");
  Table table("ll");
  AddStepRows(config["passes"], "", table);
  table.Print("    ");
  Write("  ]\n}\n");
}

}  // namespace

absl::Status Pipelines(const Arguments& arguments) {
  if (arguments.pipeline.empty()) {
    const SearchPath path(arguments.plugins);
    RETURN_IF_ERROR(path.Check());
    const Json list = FindPipelines(path.ConfigFolders("pipelines"));
    arguments.json ? Write(DumpJson({{"pipelines", list}})) : PrintPipelines(list);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments, /*is_lazy=*/true));
  RETURN_IF_ERROR(workspace->Configure(arguments));
  std::ranges::for_each(workspace->Notes(), Say);
  const Json config = ExpandedConfig(workspace->pipeline());
  arguments.json ? Write(DumpJson(config)) : PrintConfig(config);
  return absl::OkStatus();
}

}  // namespace grapnel::host
