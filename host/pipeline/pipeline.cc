#include "host/pipeline/pipeline.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "host/values/suggestions.h"

namespace grapnel::host {
namespace {

constexpr int kDefaultRounds = 16;
constexpr int kMaxRounds = 1000;
constexpr int kMaxSteps = 10'000;
constexpr size_t kMaxNestedFiles = 32;

absl::Status SetOption(PipelineStep& step, std::string_view name, const Json& json) {
  const std::vector<Option>& options = step.pass->options;
  const auto option = std::ranges::find(options, name, &Option::name);
  if (option == options.end()) {
    std::vector<std::string_view> known;
    known.reserve(options.size());
    for (const Option& each : options) known.push_back(each.name);
    return UsageError(step.pass->name, " has no option ", Quoted(name), DidYouMean(name, known));
  }
  OptionValue& value = step.options[option - options.begin()];
  const double number = json.is_number() ? json.get<double>() : NAN;
  const bool in_range = number >= option->minimum && number <= option->maximum;
  if (std::holds_alternative<bool>(value) && json.is_boolean()) {
    value = json.get<bool>();
  } else if (std::holds_alternative<int64_t>(value) && in_range && number == std::floor(number) &&
             std::abs(number) < 0x1p63) {
    value = json.get<int64_t>();
  } else if (std::holds_alternative<double>(value) && in_range) {
    value = number;
  } else if (std::holds_alternative<std::string>(value) && json.is_string()) {
    value = json.get<std::string>();
  } else {
    const std::string least =
        std::isfinite(option->minimum) ? Concat(" from ", option->minimum) : "";
    const std::string most =
        std::isfinite(option->maximum) ? Concat(" up to ", option->maximum) : "";
    const bool is_number =
        std::holds_alternative<int64_t>(value) || std::holds_alternative<double>(value);
    return UsageError(name, ": expected ", value.index() == 1 ? "an " : "a ", OptionTypeName(value),
                      is_number ? least + most : "", ", not ",
                      json.dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  return absl::OkStatus();
}

absl::Status ReadPassKeys(const Json& json, PipelineStep& step) {
  const Json options = json.value("options", Json::object());
  if (!options.is_object()) return UsageError("options: expected an object");
  if (step.pass == nullptr)
    return options.empty() ? absl::OkStatus() : UsageError(kEstimateCosts, " has no options");
  for (const auto& item : options.items())
    RETURN_IF_ERROR(At("options", SetOption(step, item.key(), item.value())));
  if (!json.contains("timeout_seconds") && !json.contains("memory_cap")) return absl::OkStatus();
  RETURN_IF_ERROR(ReadNumber(json, "timeout_seconds", 1e-3, 1e9, step.limits.emplace().seconds));
  return ReadSize(json, "memory_cap", step.limits->memory_bytes);
}

void CollectSteps(PipelineStep& step, std::vector<PipelineStep*>& passes) {
  if (step.pass != nullptr) passes.push_back(&step);
  for (PipelineStep& inner : step.steps) CollectSteps(inner, passes);
}

}  // namespace

absl::Status PipelineReader::AppendPipeline(std::string_view name_or_file) {
  ASSIGN_OR_RETURN(PipelineStep step, ReadFile(name_or_file));
  pipeline_.root.steps.push_back(std::move(step));
  return absl::OkStatus();
}

absl::Status PipelineReader::AppendPass(std::string_view name) {
  ASSIGN_OR_RETURN(PipelineStep step, At("--passes", StepForPass(name)));
  pipeline_.root.steps.push_back(std::move(step));
  return absl::OkStatus();
}

absl::Status PipelineReader::Set(std::string_view assignment) {
  const std::string place = "--set " + Quoted(assignment);
  const size_t equals = assignment.find('=');
  const size_t dot = assignment.rfind('.', equals);
  if (equals == std::string_view::npos || dot == std::string_view::npos)
    return UsageError(place, ": expected PASS.OPTION=VALUE");
  ASSIGN_OR_RETURN(const PipelineStep wanted, At(place, StepForPass(assignment.substr(0, dot))));
  const std::string_view option = assignment.substr(dot + 1, equals - dot - 1);
  const std::string text(assignment.substr(equals + 1));
  std::vector<PipelineStep*> steps;
  CollectSteps(pipeline_.root, steps);
  std::erase_if(steps, [&](const PipelineStep* step) { return step->pass != wanted.pass; });
  if (steps.empty()) return UsageError(place, ": the pipeline does not run that pass");
  for (PipelineStep* step : steps) {
    // A string option takes the text as it stands, even if it looks like a number.
    if (SetOption(*step, option, text).ok()) continue;
    RETURN_IF_ERROR(At(place, SetOption(*step, option, ParseJson(text).value_or(Json(text)))));
  }
  return absl::OkStatus();
}

absl::StatusOr<PipelineStep> PipelineReader::ReadFile(std::string_view name_or_file) {
  ASSIGN_OR_RETURN(Path path, FindConfig("pipeline", name_or_file, folders_));
  // A file that one config names is found from that config, wherever the command runs.
  if (!open_.empty() && path == name_or_file) path = open_.back().parent_path() / path;
  if (std::ranges::count(open_, path) > 0 || open_.size() == kMaxNestedFiles) {
    return UsageError("the pipeline ", path.string(),
                      " includes itself, or pipelines nest more than ", kMaxNestedFiles, " deep");
  }
  ASSIGN_OR_RETURN(const Json config, ReadJsonFile(path));
  open_.push_back(path);
  absl::StatusOr<PipelineStep> step = At(path.string(), ReadConfig(config));
  open_.pop_back();
  return step;
}

absl::StatusOr<PipelineStep> PipelineReader::ReadConfig(const Json& config) {
  RETURN_IF_ERROR(CheckVersion(config));
  RETURN_IF_ERROR(
      CheckKeys(config, {"$schema", "version", "description", "cost_handlers", "passes"}));
  std::string description;
  RETURN_IF_ERROR(ReadString(config, "description", description));
  RETURN_IF_ERROR(
      At("cost_handlers", ReadCostHandlers(config.value("cost_handlers", Json::array()))));
  PipelineStep group;
  RETURN_IF_ERROR(ReadSteps(config, "passes", group));
  return group;
}

absl::Status PipelineReader::ReadCostHandlers(const Json& names) {
  if (!names.is_array() ||
      !std::all_of(names.begin(), names.end(), std::mem_fn(&Json::is_string))) {
    return UsageError("expected a list of names");
  }
  for (const Json& json : names) {
    const auto& name = json.get_ref<const std::string&>();
    const Handler* handler = plugins_.registry.FindHandler(GRAPNEL_COST_HANDLER, name);
    if (handler != nullptr) {
      pipeline_.cost_handlers.push_back(handler);
      continue;
    }
    std::vector<std::string_view> known;
    for (const Handler& each : plugins_.registry.handlers()) {
      if (each.kind == GRAPNEL_COST_HANDLER) known.push_back(each.name);
    }
    return NoSuch("cost handler", name, known);
  }
  return absl::OkStatus();
}

absl::Status PipelineReader::ReadSteps(const Json& object, const char* key, PipelineStep& parent) {
  if (!object.contains(key) || !object[key].is_array())
    return UsageError(key, ": expected a list of steps");
  for (const Json& json : object[key]) {
    ASSIGN_OR_RETURN(PipelineStep step,
                     At(Concat(key, "[", parent.steps.size(), "]"), ReadStep(json)));
    parent.steps.push_back(std::move(step));
  }
  return absl::OkStatus();
}

absl::StatusOr<PipelineStep> PipelineReader::ReadStep(const Json& json) {
  if (++step_count_ > kMaxSteps)
    return UsageError("the pipeline has more than ", kMaxSteps, " steps");
  if (json.is_string()) return StepForPass(json.get_ref<const std::string&>());
  ASSIGN_OR_RETURN(PipelineStep step, ReadStepBody(json));
  int keep_if = -1;
  int on_error = 0;
  RETURN_IF_ERROR(ReadChoice(json, "keep_if", {"faster", "less_memory"}, keep_if));
  RETURN_IF_ERROR(ReadChoice(json, "on_error", {"fail", "skip"}, on_error));
  step.keep_if = static_cast<PipelineStep::KeepIf>(keep_if + 1);
  step.skips_errors = on_error == 1;
  return step;
}

absl::StatusOr<PipelineStep> PipelineReader::ReadStepBody(const Json& json) {
  std::string name;
  if (json.contains("pass")) {
    RETURN_IF_ERROR(CheckKeys(
        json, {"pass", "options", "timeout_seconds", "memory_cap", "keep_if", "on_error"}));
    RETURN_IF_ERROR(ReadString(json, "pass", name));
    ASSIGN_OR_RETURN(PipelineStep step, StepForPass(name));
    RETURN_IF_ERROR(ReadPassKeys(json, step));
    return step;
  }
  if (json.contains("pipeline")) {
    RETURN_IF_ERROR(CheckKeys(json, {"pipeline", "keep_if", "on_error"}));
    RETURN_IF_ERROR(ReadString(json, "pipeline", name));
    return ReadFile(name);
  }
  if (!json.contains("repeat")) {
    RETURN_IF_ERROR(CheckKeys(json, {"pass", "pipeline", "repeat", "options", "max_rounds",
                                     "timeout_seconds", "memory_cap", "keep_if", "on_error"}));
    return UsageError("a step needs \"pass\", \"repeat\" or \"pipeline\"");
  }
  RETURN_IF_ERROR(CheckKeys(json, {"repeat", "max_rounds", "keep_if", "on_error"}));
  double rounds = kDefaultRounds;
  RETURN_IF_ERROR(ReadNumber(json, "max_rounds", 1, kMaxRounds, rounds));
  if (rounds != std::floor(rounds)) return UsageError("max_rounds: expected a whole number");
  PipelineStep step = {.kind = PipelineStep::kRepeat, .max_rounds = static_cast<int>(rounds)};
  RETURN_IF_ERROR(ReadSteps(json, "repeat", step));
  return step;
}

absl::StatusOr<PipelineStep> PipelineReader::StepForPass(std::string_view name) {
  if (name == kEstimateCosts) return PipelineStep{PipelineStep::kEstimate};
  RETURN_IF_ERROR(plugins_.Require(name));
  PipelineStep step = {PipelineStep::kPass, plugins_.registry.FindPass(name)};
  if (step.pass != nullptr) {
    for (const Option& option : step.pass->options) step.options.push_back(option.default_value);
    return step;
  }
  std::vector<std::string_view> known = {kEstimateCosts};
  for (const auto& entry : plugins_.registry.passes()) known.push_back(entry.first);
  return NoSuch("pass", name, known);
}

absl::Status PipelineReader::NoSuch(std::string_view what, std::string_view name,
                                    const std::vector<std::string_view>& known) const {
  std::string message = Concat("no ", what, " ", Quoted(name), DidYouMean(name, known));
  for (const std::string& failure : plugins_.failures)
    message += Concat(" (it may be in ", failure, ")");
  return UsageError(message);
}

Json OptionToJson(const OptionValue& value) {
  return std::visit([](const auto& held) { return Json(held); }, value);
}

std::string_view OptionTypeName(const OptionValue& value) {
  static constexpr std::string_view kNames[] = {"bool", "int", "float", "string"};
  return kNames[value.index()];
}

Json OneStepConfig(const PipelineStep& step) {
  Json json = {{"pass", step.pass->name}, {"options", Json::object()}};
  for (size_t i = 0; i < step.options.size(); ++i)
    json["options"][step.pass->options[i].name] = OptionToJson(step.options[i]);
  if (step.limits)
    json.update(
        {{"timeout_seconds", step.limits->seconds}, {"memory_cap", step.limits->memory_bytes}});
  return {{"version", kConfigVersion}, {"passes", Json::array({json})}};
}

}  // namespace grapnel::host
