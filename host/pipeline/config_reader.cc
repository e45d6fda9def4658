#include "host/pipeline/config_reader.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"

namespace grapnel::host {
namespace {

constexpr int kDefaultRounds = 16;
constexpr int kMaxRounds = 1000;
constexpr size_t kMaxNestedFiles = 32;
constexpr size_t kSha256Digits = 64;

// `keys`, and those that every step may have.
absl::Status CheckStepKeys(const Json& step, std::vector<std::string_view> keys) {
  keys.insert(keys.end(), {"keep_if", "on_error", "check", "origin"});
  return CheckKeys(step, keys);
}

// Empty if the key is absent.
absl::StatusOr<std::vector<std::string>> ReadNameList(const Json& object, const char* key) {
  const Json names = object.value(key, Json::array());
  if (!names.is_array() || !std::all_of(names.begin(), names.end(), std::mem_fn(&Json::is_string)))
    return UsageError(key, ": expected a list of names");
  return names.get<std::vector<std::string>>();
}

absl::Status ReadRequirement(const Json& json, Requirement& requirement) {
  if (json.is_string()) {
    ASSIGN_OR_RETURN(requirement.range, VersionRange::Parse(json.get<std::string>()));
    return absl::OkStatus();
  }
  if (!json.is_object())
    return UsageError("expected a range such as \">=1.1\", or \"version\" and \"sha256\"");
  RETURN_IF_ERROR(CheckKeys(json, {"version", "sha256"}));
  if (json.contains("version")) {
    std::string range;
    RETURN_IF_ERROR(ReadString(json, "version", range));
    ASSIGN_OR_RETURN(requirement.range, At("version", VersionRange::Parse(range)));
  }
  if (!json.contains("sha256")) return absl::OkStatus();
  if (requirement.plugin == kProgramName) return UsageError("sha256: only a plugin has one");
  RETURN_IF_ERROR(ReadString(json, "sha256", requirement.sha256));
  absl::AsciiStrToLower(&requirement.sha256);
  if (requirement.sha256.size() == kSha256Digits &&
      std::ranges::all_of(requirement.sha256, absl::ascii_isxdigit))
    return absl::OkStatus();
  return UsageError("sha256: expected the ", kSha256Digits, " digits that sha256sum prints");
}

}  // namespace

PipelineStep NamedStep(std::string_view name, std::string origin) {
  return {.kind = name == kEstimateCosts ? PipelineStep::kEstimate : PipelineStep::kPass,
          .name = std::string(name),
          .origin = std::move(origin)};
}

absl::StatusOr<PipelineStep> ConfigReader::Read(std::string_view name_or_file) {
  ASSIGN_OR_RETURN(const OpenFile file, Locate(name_or_file));
  const auto is_same = [&](const OpenFile& outer) {
    std::error_code unreadable;
    return std::filesystem::equivalent(outer.path, file.path, unreadable);
  };
  if (std::ranges::any_of(open_, is_same)) {
    const std::string name = file.path.stem();
    return UsageError("the pipeline ", file.label, " includes itself",
                      Exists(folders_.back() / file.path.filename())
                          ? Concat("; did you mean ", Quoted(Concat(kBundledPrefix, name)), "?")
                          : "");
  }
  if (open_.size() == kMaxNestedFiles)
    return UsageError("pipelines nest more than ", kMaxNestedFiles, " deep");
  ASSIGN_OR_RETURN(const Json config, ReadJsonFile(file.path));
  open_.push_back(file);
  PipelineStep group = {.origin = file.label};
  RETURN_IF_ERROR(At(file.label, ReadHeader(config)));
  ASSIGN_OR_RETURN(group.steps, ReadSteps(config.value("passes", Json()), file.label + ": passes"));
  open_.pop_back();
  return group;
}

auto ConfigReader::Locate(std::string_view name) -> absl::StatusOr<OpenFile> {
  const Path& bundled = folders_.back();
  OpenFile file = {.sees_only_bundled = !open_.empty() && open_.back().sees_only_bundled};
  if (name.starts_with(kBundledPrefix)) {
    name.remove_prefix(kBundledPrefix.size());
    file.sees_only_bundled = true;
  }
  ASSIGN_OR_RETURN(file.path, FindConfig("pipeline", name,
                                         file.sees_only_bundled ? std::vector{bundled} : folders_));
  const bool is_found_by_name = file.path != name;
  if (file.sees_only_bundled && !is_found_by_name)
    return UsageError("no bundled pipeline ", Quoted(name));
  // A file that one config names is found from that config, wherever the command runs.
  if (!open_.empty() && !is_found_by_name) file.path = open_.back().path.parent_path() / file.path;
  const bool is_bundled = is_found_by_name && file.path.parent_path() == bundled;
  file.label = is_bundled ? Concat(kBundledPrefix, name) : file.path.string();
  if (is_found_by_name && !is_bundled && Exists(bundled / file.path.filename())) {
    const std::string note = Concat("the pipeline ", Quoted(name), " is ", file.label,
                                    ", which hides ", kBundledPrefix, name);
    if (std::ranges::count(pipeline_.notes, note) == 0) pipeline_.notes.push_back(note);
  }
  return file;
}

absl::Status ConfigReader::ReadHeader(const Json& config) {
  const OpenFile& file = open_.back();
  RETURN_IF_ERROR(CheckVersion(config));
  RETURN_IF_ERROR(CheckKeys(config, {"$schema", "version", "description", "requires", "devices",
                                     "cost_handlers", "memory_limit", "report_folder", "passes"}));
  std::string description;
  RETURN_IF_ERROR(ReadString(config, "description", description));
  RETURN_IF_ERROR(At("requires", ReadRequirements(config.value("requires", Json::object()))));
  ASSIGN_OR_RETURN(const auto handlers, ReadNameList(config, "cost_handlers"));
  for (const std::string& name : handlers)
    cost_handlers_.push_back({name, file.label + ": cost_handlers"});
  ASSIGN_OR_RETURN(const auto devices, ReadNameList(config, "devices"));
  for (const std::string& name : devices) {
    const bool is_file = name.ends_with(".json") || name.find('/') != std::string::npos;
    const std::string device = is_file ? Resolved(file.path.parent_path() / name).string() : name;
    if (std::ranges::count(pipeline_.devices, device) == 0) pipeline_.devices.push_back(device);
  }
  int64_t memory_limit = 0;
  std::string report_folder;
  RETURN_IF_ERROR(ReadSize(config, "memory_limit", memory_limit));
  RETURN_IF_ERROR(ReadString(config, "report_folder", report_folder));
  if (pipeline_.memory_limit == 0) pipeline_.memory_limit = memory_limit;
  if (pipeline_.report_folder.empty() && !report_folder.empty())
    pipeline_.report_folder = Resolved(file.path.parent_path() / report_folder);
  return absl::OkStatus();
}

absl::Status ConfigReader::ReadRequirements(const Json& object) {
  if (!object.is_object()) return UsageError("expected an object, such as {\"acme\": \">=1.1\"}");
  for (const auto& item : object.items()) {
    Requirement requirement = {.plugin = item.key(), .origin = open_.back().label};
    RETURN_IF_ERROR(At(item.key(), ReadRequirement(item.value(), requirement)));
    // A config may be included many times.
    const bool is_known =
        std::ranges::any_of(pipeline_.requirements, [&](const Requirement& other) {
          return other.plugin == requirement.plugin && other.origin == requirement.origin;
        });
    if (!is_known) pipeline_.requirements.push_back(std::move(requirement));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<PipelineStep>> ConfigReader::ReadSteps(const Json& list,
                                                                  const std::string& origin) {
  if (!list.is_array()) return UsageError(origin, ": expected a list of steps");
  std::vector<PipelineStep> steps;
  for (const Json& json : list) {
    ASSIGN_OR_RETURN(PipelineStep step, ReadStep(json, Concat(origin, "[", steps.size(), "]")));
    steps.push_back(std::move(step));
  }
  return steps;
}

absl::StatusOr<PipelineStep> ConfigReader::ReadStep(const Json& json, const std::string& origin) {
  RETURN_IF_ERROR(At(origin, Charge(1)));
  if (json.is_string()) return NamedStep(json.get_ref<const std::string&>(), origin);
  ASSIGN_OR_RETURN(PipelineStep step, At(origin, ReadOwnKeys(json)));
  step.origin = origin;
  for (const char* key : {"repeat", "passes"}) {
    if (!json.contains(key)) continue;
    ASSIGN_OR_RETURN(step.steps, ReadSteps(json[key], Concat(origin, ": ", key)));
  }
  if (json.contains("pipeline")) RETURN_IF_ERROR(PatchIncluded(json, step));
  return step;
}

// All but the lists of steps that it holds.
absl::StatusOr<PipelineStep> ConfigReader::ReadOwnKeys(const Json& json) {
  PipelineStep step;
  if (json.contains("pass")) {
    ASSIGN_OR_RETURN(step, ReadPass(json));
  } else if (json.contains("pipeline")) {
    RETURN_IF_ERROR(CheckStepKeys(json, {"pipeline", "without", "before", "after", "replace"}));
    std::string name;
    RETURN_IF_ERROR(ReadString(json, "pipeline", name));
    ASSIGN_OR_RETURN(step, Read(name));
  } else if (json.contains("repeat")) {
    RETURN_IF_ERROR(CheckStepKeys(json, {"repeat", "max_rounds"}));
    double rounds = kDefaultRounds;
    RETURN_IF_ERROR(ReadNumber(json, "max_rounds", 1, kMaxRounds, rounds));
    if (rounds != std::floor(rounds)) return UsageError("max_rounds: expected a whole number");
    step = {.kind = PipelineStep::kRepeat, .max_rounds = static_cast<int>(rounds)};
  } else if (json.contains("passes")) {
    RETURN_IF_ERROR(CheckStepKeys(json, {"passes"}));
  } else {
    RETURN_IF_ERROR(CheckStepKeys(
        json, {"pass", "pipeline", "repeat", "passes", "options", "max_rounds", "timeout_seconds",
               "memory_cap", "without", "before", "after", "replace"}));
    return UsageError("a step needs \"pass\", \"repeat\", \"pipeline\" or \"passes\"");
  }
  int keep_if = -1;
  int on_error = 0;
  std::string origin;
  RETURN_IF_ERROR(ReadChoice(json, "keep_if", {"faster", "less_memory"}, keep_if));
  RETURN_IF_ERROR(ReadChoice(json, "on_error", {"fail", "skip"}, on_error));
  RETURN_IF_ERROR(ReadString(json, "origin", origin));
  step.keep_if = static_cast<PipelineStep::KeepIf>(keep_if + 1);
  step.skips_errors = on_error == 1;
  if (const auto check = json.find("check"); check != json.end()) {
    if (!check->is_boolean()) return UsageError("check: expected true or false");
    step.is_checked = check->get<bool>();
  }
  return step;
}

absl::StatusOr<PipelineStep> ConfigReader::ReadPass(const Json& json) const {
  RETURN_IF_ERROR(CheckStepKeys(json, {"pass", "options", "timeout_seconds", "memory_cap"}));
  std::string name;
  RETURN_IF_ERROR(ReadString(json, "pass", name));
  PipelineStep step = NamedStep(name, "");
  step.given_options = std::make_shared<const Json>(json.value("options", Json::object()));
  step.folder = open_.back().path.parent_path();
  if (!step.given_options->is_object()) return UsageError("options: expected an object");
  if (step.kind == PipelineStep::kEstimate && !step.given_options->empty())
    return UsageError(kEstimateCosts, " has no options");
  if (!json.contains("timeout_seconds") && !json.contains("memory_cap")) return step;
  RETURN_IF_ERROR(ReadNumber(json, "timeout_seconds", 1e-3, 1e9, step.limits.emplace().seconds));
  RETURN_IF_ERROR(ReadSize(json, "memory_cap", step.limits->memory_bytes));
  return step;
}

absl::Status ConfigReader::PatchIncluded(const Json& json, PipelineStep& included) {
  const std::string& origin = included.origin;
  Patch patch;
  ASSIGN_OR_RETURN(const auto dropped, At(origin, ReadNameList(json, "without")));
  for (const std::string& pass : dropped) {
    RETURN_IF_ERROR(At(origin + ": without", CheckIsIn(included, pass)));
    patch[pass].replacement.emplace();
  }
  for (const std::string_view key : {"before", "replace", "after"}) {
    const std::string place = Concat(origin, ": ", key);
    const Json edits = json.value(std::string(key), Json::object());
    if (!edits.is_object())
      return UsageError(place, ": expected an object, from a pass to a list of steps");
    for (const auto& item : edits.items()) {
      RETURN_IF_ERROR(At(place, CheckIsIn(included, item.key())));
      PatchEntry& entry = patch[item.key()];
      if (key == "replace" && entry.replacement)
        return UsageError(place, ": ", Quoted(item.key()), " is in \"without\" too");
      auto& steps = key == "before"  ? entry.before
                    : key == "after" ? entry.after
                                     : entry.replacement.emplace();
      ASSIGN_OR_RETURN(steps, ReadSteps(item.value(), Concat(place, ": ", item.key())));
    }
  }
  if (patch.empty()) return absl::OkStatus();
  const size_t before = CountSteps(included);
  RETURN_IF_ERROR(At(origin, ApplyPatch(patch, included)));
  return At(origin, Charge(std::max(CountSteps(included), before) - before));
}

absl::Status ConfigReader::Charge(size_t steps) {
  step_count_ += steps;
  if (step_count_ <= kMaxSteps) return absl::OkStatus();
  return UsageError("the pipeline has more than ", kMaxSteps, " steps");
}

}  // namespace grapnel::host
