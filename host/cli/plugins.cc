#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "host/cli/console.h"
#include "host/cli/workspace.h"

namespace grapnel::host {
namespace {

Json PassToJson(const Pass& pass) {
  Json options = Json::array();
  for (const Option& option : pass.options) {
    Json& json = options.emplace_back(Json{{"name", option.name},
                                           {"type", OptionTypeName(option.default_value)},
                                           {"default", OptionToJson(option.default_value)},
                                           {"summary", option.summary}});
    if (std::isfinite(option.minimum)) json["minimum"] = option.minimum;
    if (std::isfinite(option.maximum)) json["maximum"] = option.maximum;
  }
  return {{"name", pass.name},
          {"summary", pass.summary},
          {"scope", pass.is_model_pass ? "model" : "graph"},
          {"gives_up", pass.gives_up.empty() ? Json() : Json(pass.gives_up)},
          {"options", options},
          {"file", pass.plugin->file}};
}

Json RegistryToJson(const Registry& registry) {
  Json json = {{"abi", AbiName(GRAPNEL_ABI_CURRENT)},
               {"plugins", Json::array()},
               {"passes", Json::array()},
               {"handlers", Json::array()}};
  for (const Plugin& plugin : registry.plugins()) {
    json["plugins"].push_back({{"name", plugin.name},
                               {"version", plugin.version},
                               {"file", plugin.file},
                               {"bundled", plugin.is_bundled},
                               {"abi", AbiName(plugin.abi_needed)},
                               {"op_signatures", plugin.op_signatures}});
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
      const std::string fallback = DumpJson(OptionToJson(option.default_value), -1);
      PrintLine("    ", option.name, " (", OptionTypeName(option.default_value), ", default ",
                fallback.substr(0, fallback.size() - 1), "): ", option.summary);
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
    Write(DumpJson(RegistryToJson(registry)));
  } else {
    for (const Plugin& plugin : registry.plugins()) PrintPlugin(registry, plugin);
  }
  return absl::OkStatus();
}

}  // namespace grapnel::host
