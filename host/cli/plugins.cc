#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "host/cli/console.h"
#include "host/cli/workspace.h"
#include "host/formats/sha256.h"
#include "host/pipeline/options.h"
#include "host/pipeline/report.h"

namespace grapnel::host {
namespace {

Json PassToJson(const Pass& pass) {
  Json options = Json::array();
  for (const Option& option : pass.options) {
    Json& json = options.emplace_back(Json{{"name", option.name},
                                           {"type", OptionTypeName(option)},
                                           {"default", OptionToJson(option, option.default_value)},
                                           {"summary", option.summary}});
    if (std::isfinite(option.minimum)) json["minimum"] = option.minimum;
    if (std::isfinite(option.maximum)) json["maximum"] = option.maximum;
    if (!option.choices.empty()) json["choices"] = option.choices;
  }
  return {{"name", pass.name},
          {"summary", pass.summary},
          {"scope", pass.is_model_pass ? "model" : "graph"},
          {"gives_up", pass.gives_up.empty() ? Json() : Json(pass.gives_up)},
          {"gives_up_parts", PartsGivenUp(pass)},
          {"options", options},
          {"file", pass.plugin->file}};
}

// Null if the file has gone.
Json HashToJson(const Path& file) {
  const absl::StatusOr<std::string> sha256 = Sha256OfFile(file);
  return sha256.ok() ? Json(*sha256) : Json();
}

Json PluginsToJson(const LoadedPlugins& plugins) {
  const Registry& registry = plugins.registry;
  Json json = {{"abi", AbiName(GRAPNEL_ABI_CURRENT)},
               {"plugins", Json::array()},
               {"passed_over", Json::array()},
               {"passes", Json::array()},
               {"handlers", Json::array()}};
  for (const Plugin& plugin : registry.plugins()) {
    json["plugins"].push_back({{"name", plugin.name},
                               {"version", plugin.version},
                               {"file", plugin.file},
                               {"sha256", HashToJson(plugin.file)},
                               {"bundled", plugin.is_bundled},
                               {"abi", AbiName(plugin.abi_needed)},
                               {"op_signatures", plugin.op_signatures}});
  }
  for (const auto& [library, why] : plugins.passed_over()) {
    json["passed_over"].push_back({{"name", library->name},
                                   {"version", library->version},
                                   {"file", library->file.string()},
                                   {"sha256", HashToJson(library->file)},
                                   {"why", why}});
  }
  for (const auto& entry : registry.passes()) json["passes"].push_back(PassToJson(entry.second));
  for (const Handler& handler : registry.handlers()) {
    json["handlers"].push_back(
        {{"name", handler.name},
         {"kind", absl::StrReplaceAll(ToAbsl(HandlerKindName(handler.kind)), {{" ", "_"}})},
         {"summary", handler.summary},
         {"ops", handler.ops},
         {"file", handler.plugin->file}});
  }
  return json;
}

}  // namespace

void PrintPlugin(const Registry& registry, const Plugin& plugin) {
  PrintLine(plugin.file, " (", plugin.name, " ", plugin.version,
            plugin.is_bundled ? ", bundled)" : ")");
  for (const auto& [name, pass] : registry.passes()) {
    if (pass.plugin != &plugin) continue;
    PrintLine("  pass ", name, ": ", pass.summary);
    if (!pass.gives_up.empty()) PrintLine("    gives up: ", pass.gives_up);
    for (const Option& option : pass.options) {
      const std::string fallback = DumpJson(OptionToJson(option, option.default_value), -1);
      PrintLine("    ", option.name, " (", OptionTypeName(option),
                option.choices.empty() ? "" : ": ", absl::StrJoin(option.choices, "|"),
                ", default ", fallback.substr(0, fallback.size() - 1), "): ", option.summary);
    }
  }
  for (const Handler& handler : registry.handlers()) {
    if (handler.plugin != &plugin) continue;
    PrintLine("  ", HandlerKindName(handler.kind), " ", handler.name, " (", handler.ops.size(),
              handler.ops.size() == 1 ? " op): " : " ops): ", handler.summary);
  }
  for (const std::string& signature : plugin.op_signatures) PrintLine("  op ", signature);
}

absl::Status Plugins(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const auto workspace, Workspace::Open(arguments));
  RETURN_IF_ERROR(workspace->Configure(arguments));
  const Registry& registry = workspace->registry();
  if (arguments.json) {
    Write(DumpJson(PluginsToJson(workspace->plugins())));
    return absl::OkStatus();
  }
  for (const Plugin& plugin : registry.plugins()) PrintPlugin(registry, plugin);
  for (const auto& [library, why] : workspace->plugins().passed_over()) {
    PrintLine(library->file.string(), " (", library->name, " ", library->version, ")");
    PrintLine("  passed over unless a pipeline requires it: ", why);
  }
  return absl::OkStatus();
}

}  // namespace grapnel::host
