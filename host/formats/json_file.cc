#include "host/formats/json_file.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "host/values/suggestions.h"

namespace grapnel::host {
namespace {

constexpr int64_t kMaxConfigBytes = 4 << 20;
constexpr int kMaxNesting = 64;
// The parser takes time with the square of the length of an object or a list.
constexpr int kMaxItems = 50'000;
constexpr size_t kMaxKeys = 1000;

}  // namespace

absl::StatusOr<Json> ParseJson(std::string_view text) {
  struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
  };
  // Of two equal keys the parser would silently keep the last.
  std::vector<std::set<std::string>> keys;
  int items = 0;
  const auto watch = [&](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > kMaxNesting) throw Refusal(Concat("nested more than ", kMaxNesting, " deep"));
    if (++items > kMaxItems)
      throw Refusal(Concat("holds more than ", kMaxItems, " keys, values and brackets"));
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key &&
        !keys.back().insert(parsed.get<std::string>()).second) {
      throw Refusal("the key " + Quoted(parsed.get<std::string>()) + " is given twice");
    }
    if (!keys.empty() && keys.back().size() > kMaxKeys)
      throw Refusal(Concat("an object has more than ", kMaxKeys, " keys"));
    return true;
  };
  try {
    return Json::parse(text, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Refusal& refusal) {
    return UsageError(refusal.what());
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    return UsageError(message.substr(message.find("] ") + 2));
  }
}

absl::StatusOr<Json> ReadJsonFile(const Path& path) {
  const absl::StatusOr<Bytes> content = MapFile(path, kMaxConfigBytes);
  if (!content.ok()) return UsageError(content.status().message());
  return At(path.string(), ParseJson(content->view));
}

std::string DumpJson(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

absl::Status CheckKeys(const Json& object, const std::vector<std::string_view>& keys) {
  if (!object.is_object()) return UsageError("expected an object, not ", object.type_name());
  for (const auto& item : object.items()) {
    if (std::ranges::count(keys, item.key()) > 0) continue;
    return UsageError("no key ", Quoted(item.key()), " belongs here", DidYouMean(item.key(), keys));
  }
  return absl::OkStatus();
}

absl::Status CheckVersion(const Json& object) {
  if (!object.is_object() || object.value("version", Json(kConfigVersion)) == kConfigVersion)
    return absl::OkStatus();
  return UsageError("version: this grapnel reads version ", kConfigVersion, ", not ",
                    object["version"].dump());
}

absl::Status ReadNumber(const Json& object, const char* key, double least, double most,
                        double& value) {
  const auto found = object.find(key);
  if (found == object.end()) return absl::OkStatus();
  if (!found->is_number() || found->get<double>() < least || found->get<double>() > most) {
    return UsageError(key, ": expected a number from ", least, " to ", most);
  }
  value = found->get<double>();
  return absl::OkStatus();
}

absl::Status ReadString(const Json& object, const char* key, std::string& value) {
  const auto found = object.find(key);
  if (found == object.end()) return absl::OkStatus();
  if (!found->is_string()) return UsageError(key, ": expected a string, not ", found->type_name());
  value = found->get<std::string>();
  return absl::OkStatus();
}

absl::Status ReadChoice(const Json& object, const char* key,
                        const std::vector<std::string_view>& choices, int& value) {
  if (!object.contains(key)) return absl::OkStatus();
  std::string word;
  RETURN_IF_ERROR(ReadString(object, key, word));
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end()) {
    const auto quote = [](std::string* out, std::string_view choice) { *out += Quoted(choice); };
    return UsageError(key, ": expected ", absl::StrJoin(choices, " or ", quote), ", not ",
                      Quoted(word));
  }
  value = static_cast<int>(found - choices.begin());
  return absl::OkStatus();
}

absl::Status ReadSize(const Json& object, const char* key, int64_t& value) {
  const auto found = object.find(key);
  if (found == object.end()) return absl::OkStatus();
  ASSIGN_OR_RETURN(
      value, At(key, ParseSize(found->is_string() ? found->get<std::string>() : found->dump())));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> ParseSize(std::string_view text) {
  const size_t split = text.find_last_of("0123456789.") + 1;
  const std::string unit =
      absl::AsciiStrToLower(absl::StripAsciiWhitespace(ToAbsl(text.substr(split))));
  const size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit[0]) + 1;
  const std::string_view rest = std::string_view(unit).substr(power == 0 ? 0 : 1);
  double number = 0;
  if (absl::SimpleAtod(ToAbsl(text.substr(0, split)), &number) &&
      (rest.empty() || rest == "b" || (power > 0 && rest == "ib"))) {
    const double bytes = number * std::pow(rest == "b" ? 1000 : 1024, power);
    if (bytes >= 1 && bytes < 0x1p62) return static_cast<int64_t>(bytes);
  }
  return UsageError(Quoted(text), " is no size; write one such as 512MiB or 2GB");
}

absl::StatusOr<Path> FindConfig(std::string_view kind, std::string_view name,
                                const std::vector<Path>& folders) {
  if (name.ends_with(".json") || name.find('/') != std::string_view::npos) return Path(name);
  for (const Path& folder : folders) {
    if (const Path path = folder / Concat(name, ".json"); Exists(path)) return path;
  }
  if (Exists(name) && !IsFolder(name)) return Path(name);
  std::set<std::string> known;
  for (const Path& folder : folders) {
    for (const Path& path : ListFolder(folder)) {
      if (path.extension() == ".json") known.insert(path.stem());
    }
  }
  const std::string hint = DidYouMean(name, {known.begin(), known.end()});
  return UsageError("no ", kind, " ", Quoted(name),
                    hint.empty() ? "; there are " + absl::StrJoin(known, ", ") : hint);
}

}  // namespace grapnel::host
