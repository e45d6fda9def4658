#include "host/analysis/device.h"

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace grapnel::host {
namespace {

// Stands in a file for a resource that costs nothing.
constexpr double kMaxRate = 1e30;

absl::Status ReadRate(const Json& json, const char* key, double& seconds) {
  double rate = 0;
  RETURN_IF_ERROR(ReadNumber(json, key, 1, kMaxRate, rate));
  if (rate > 0) seconds = 1 / rate;
  return absl::OkStatus();
}

absl::Status ReadRates(const Json& json, Rates& rates) {
  RETURN_IF_ERROR(ReadRate(json, "operations_per_second", rates.seconds_per_operation));
  RETURN_IF_ERROR(ReadRate(json, "bytes_per_second", rates.seconds_per_byte));
  return ReadNumber(json, "seconds_per_node", 0, 1e6, rates.seconds_per_node);
}

// As TensorFlow's device names have it.
absl::Status ReadKind(const Json& json, std::string& kind) {
  RETURN_IF_ERROR(ReadString(json, "kind", kind));
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (kind.empty() || !absl::ascii_isalpha(kind[0]) || !std::ranges::all_of(kind, is_allowed)) {
    return UsageError("kind: expected \"cpu\", \"gpu\" or a word of your own such as \"npu\", not ",
                      Quoted(kind));
  }
  absl::AsciiStrToUpper(&kind);
  return absl::OkStatus();
}

absl::Status ReadMeasurement(const Json& json, Device& device) {
  RETURN_IF_ERROR(CheckKeys(json, {"region", "seconds"}));
  std::string region;
  RETURN_IF_ERROR(ReadString(json, "region", region));
  const Json forms = json.value("seconds", Json());
  if (region.empty() || !forms.is_object())
    return UsageError("expected a \"region\", and \"seconds\" with a time for each form");
  for (const auto& form : forms.items()) {
    RETURN_IF_ERROR(At("seconds", ReadNumber(forms, form.key().c_str(), 0, 1e6,
                                             device.measured[region][form.key()])));
  }
  return absl::OkStatus();
}

Json RatesToJson(const Rates& rates) {
  const auto rate = [](double seconds) {
    return seconds * kMaxRate > 1 ? std::max(1 / seconds, 1.0) : kMaxRate;
  };
  return {{"operations_per_second", rate(rates.seconds_per_operation)},
          {"bytes_per_second", rate(rates.seconds_per_byte)},
          {"seconds_per_node", rates.seconds_per_node}};
}

}  // namespace

absl::StatusOr<Device> Device::Read(const Path& path) {
  ASSIGN_OR_RETURN(const Json json, ReadJsonFile(path));
  ASSIGN_OR_RETURN(Device device, At(path.string(), FromJson(json)));
  device.name = path.stem();
  return device;
}

absl::StatusOr<Device> Device::FromJson(const Json& json) {
  RETURN_IF_ERROR(CheckVersion(json));
  RETURN_IF_ERROR(CheckKeys(
      json, {"$schema", "version", "description", "source", "kind", "timing",
             "operations_per_second", "bytes_per_second", "seconds_per_node", "memory_bytes",
             "link_bytes_per_second", "rewrites", "families", "measured"}));
  for (const char* key : {"operations_per_second", "bytes_per_second"}) {
    if (!json.contains(key)) return UsageError("the key \"", key, "\" is missing");
  }
  Device device;
  int timing = 0;
  RETURN_IF_ERROR(ReadString(json, "description", device.description));
  RETURN_IF_ERROR(ReadString(json, "source", device.source));
  RETURN_IF_ERROR(ReadKind(json, device.kind));
  RETURN_IF_ERROR(ReadChoice(json, "timing", {"sum", "overlap"}, timing));
  RETURN_IF_ERROR(ReadRates(json, device.rates));
  RETURN_IF_ERROR(ReadSize(json, "memory_bytes", device.memory_bytes));
  RETURN_IF_ERROR(
      ReadNumber(json, "link_bytes_per_second", 1, kMaxRate, device.link_bytes_per_second));
  device.overlaps = timing == 1;
  int rewrites = 0;
  RETURN_IF_ERROR(ReadChoice(json, "rewrites", {"off", "on"}, rewrites));
  device.rewrites_at_load = rewrites == 1;
  const Json measured = json.value("measured", Json::array());
  if (!measured.is_array()) return UsageError("measured: expected a list");
  for (size_t i = 0; i < measured.size(); ++i)
    RETURN_IF_ERROR(At(Concat("measured[", i, "]"), ReadMeasurement(measured[i], device)));
  const Json families = json.value("families", Json::object());
  if (!families.is_object()) return UsageError("families: expected an object");
  for (const auto& item : families.items()) {
    const std::string place = "families." + item.key();
    RETURN_IF_ERROR(At(place, CheckKeys(item.value(), {"operations_per_second", "bytes_per_second",
                                                       "seconds_per_node"})));
    RETURN_IF_ERROR(At(place, ReadRates(item.value(), device.families[item.key()] = device.rates)));
  }
  return device;
}

Json Device::ToJson() const {
  Json json = {{"version", kConfigVersion},
               {"description", description},
               {"source", source},
               {"kind", absl::AsciiStrToLower(kind)},
               {"timing", overlaps ? "overlap" : "sum"}};
  if (rewrites_at_load) json["rewrites"] = "on";
  json.update(RatesToJson(rates));
  if (memory_bytes > 0) json["memory_bytes"] = memory_bytes;
  if (is_accelerator()) json["link_bytes_per_second"] = link_bytes_per_second;
  for (const auto& [family, own] : families) json["families"][family] = RatesToJson(own);
  for (const auto& [region, times] : measured)
    json["measured"].push_back({{"region", region}, {"seconds", times}});
  return json;
}

double Device::Seconds(std::string_view family, double operations, double bytes) const {
  auto found = families.find(family);
  if (found == families.end()) found = families.find(family.substr(0, family.find('/')));
  const Rates& own = found != families.end() ? found->second : rates;
  const double compute = operations * own.seconds_per_operation;
  const double memory = bytes * own.seconds_per_byte;
  return own.seconds_per_node + (overlaps ? std::max(compute, memory) : compute + memory);
}

absl::StatusOr<Machine> Machine::Read(std::string_view chosen, const std::vector<Path>& folders,
                                      const std::vector<std::string>& added) {
  Machine machine;
  // Returns its kind.
  const auto add = [&](std::string_view name) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const Path path, FindConfig("device", name, folders));
    ASSIGN_OR_RETURN(const Device device, Device::Read(path));
    return (machine.by_kind[device.kind] = device).kind;
  };
  RETURN_IF_ERROR(add("gpu").status());
  ASSIGN_OR_RETURN(machine.default_kind, add("cpu"));
  for (const std::string& name : added) RETURN_IF_ERROR(At("devices", add(name).status()));
  if (chosen.empty()) return machine;
  ASSIGN_OR_RETURN(machine.default_kind, add(chosen));
  return machine;
}

const Device& Machine::OfKind(std::string_view kind) const {
  const auto found = by_kind.find(kind);
  return found != by_kind.end() ? found->second : by_kind.at(kind.ends_with("CPU") ? "CPU" : "GPU");
}

double Machine::LinkRate(const Device& a, const Device& b) const {
  if (a.is_accelerator() && b.is_accelerator())
    return std::min(a.link_bytes_per_second, b.link_bytes_per_second);
  return (a.is_accelerator() ? a : b.is_accelerator() ? b : OfKind("GPU")).link_bytes_per_second;
}

Placement::Placement(std::string_view text, const Machine& machine) {
  std::string type = machine.default_kind;
  std::string number = "0";
  for (absl::string_view part : absl::StrSplit(ToAbsl(text), '/', absl::SkipEmpty())) {
    const bool is_spelt_out = absl::ConsumePrefix(&part, "device:");
    const std::pair<std::string, std::string> halves =
        absl::StrSplit(absl::AsciiStrToUpper(part), ':');
    if (!is_spelt_out && halves.first != "CPU" && halves.first != "GPU") continue;
    if (halves.first != "*") type = halves.first;
    if (!halves.second.empty() && halves.second != "*") number = halves.second;
  }
  name = Concat(type, ":", number);
  device = &machine.OfKind(type);
}

}  // namespace grapnel::host
