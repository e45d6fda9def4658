#include "host/pipeline/config_writer.h"

#include <nlohmann/json.hpp>

#include "host/pipeline/options.h"

namespace grapnel::host {
namespace {

Json PassStepToJson(const PipelineStep& step) {
  Json json = {{"pass", step.name}};
  for (size_t i = 0; i < step.options.size(); ++i) {
    const Option& option = step.pass->options[i];
    json["options"][option.name] = OptionToJson(option, step.options[i]);
  }
  if (step.limits) {
    json["timeout_seconds"] = step.limits->seconds;
    json["memory_cap"] = step.limits->memory_bytes;
  }
  return json;
}

// The keys that every step may have, where they are not as they would be anyway.
Json SharedKeys(const PipelineStep& step) {
  Json json = Json::object();
  if (step.keep_if != PipelineStep::kAlways)
    json["keep_if"] = step.keep_if == PipelineStep::kFaster ? "faster" : "less_memory";
  if (step.skips_errors) json["on_error"] = "skip";
  if (step.is_checked) json["check"] = *step.is_checked;
  return json;
}

void AppendSteps(const PipelineStep& parent, Json& list) {
  for (const PipelineStep& step : parent.steps) {
    const Json shared = SharedKeys(step);
    if (step.kind == PipelineStep::kGroup && shared.empty()) {
      AppendSteps(step, list);
      continue;
    }
    Json json = step.name.empty() ? Json::object() : PassStepToJson(step);
    if (step.kind == PipelineStep::kGroup) AppendSteps(step, json["passes"] = Json::array());
    if (step.kind == PipelineStep::kRepeat) {
      AppendSteps(step, json["repeat"] = Json::array());
      json["max_rounds"] = step.max_rounds;
    }
    json.update(shared);
    json["origin"] = step.origin;
    list.push_back(std::move(json));
  }
}

// Several configs may each bound one plugin.
Json RequirementsToJson(std::span<const Requirement> requirements) {
  Json json = Json::object();
  for (const Requirement& requirement : requirements) {
    Json& entry = json.emplace(requirement.plugin, Json::object()).first.value();
    if (const std::string& range = requirement.range.text(); !range.empty()) {
      const std::string earlier = entry.value("version", "");
      entry["version"] = earlier.empty() || earlier == range ? range : Concat(earlier, ", ", range);
    }
    if (!requirement.sha256.empty()) entry["sha256"] = requirement.sha256;
  }
  return json;
}

}  // namespace

Json ExpandedConfig(const Pipeline& pipeline) {
  Json json = {{"version", kConfigVersion}};
  if (!pipeline.requirements.empty()) json["requires"] = RequirementsToJson(pipeline.requirements);
  if (!pipeline.devices.empty()) json["devices"] = pipeline.devices;
  for (const Handler* handler : pipeline.cost_handlers)
    json["cost_handlers"].push_back(handler->name);
  if (pipeline.memory_limit > 0) json["memory_limit"] = pipeline.memory_limit;
  if (!pipeline.report_folder.empty()) json["report_folder"] = pipeline.report_folder.string();
  AppendSteps(pipeline.root, json["passes"] = Json::array());
  return json;
}

Json OneStepConfig(const PipelineStep& step) {
  Json json = PassStepToJson(step);
  if (step.is_checked) json["check"] = *step.is_checked;
  return {{"version", kConfigVersion}, {"passes", Json::array({json})}};
}

}  // namespace grapnel::host
