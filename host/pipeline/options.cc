#include "host/pipeline/options.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "host/values/suggestions.h"

namespace grapnel::host {
namespace {

std::string_view ItemTypeName(const Option& option) {
  static constexpr std::string_view kNames[] = {"bool", "int", "float", "string", "enum", "path"};
  return kNames[option.type - GRAPNEL_OPTION_BOOL];
}

bool IsWrittenAsText(const Option& option) { return option.type >= GRAPNEL_OPTION_STRING; }

absl::Status Unexpected(std::string_view expected, const Json& json, std::string_view hint = "") {
  return UsageError("expected ", expected, ", not ",
                    json.dump(-1, ' ', false, Json::error_handler_t::replace), hint);
}

absl::StatusOr<OptionItem> ChoiceFromJson(const Option& option, const Json& json) {
  const std::string word = json.is_string() ? json.get<std::string>() : "";
  if (std::ranges::count(option.choices, word) > 0) return word;
  return Unexpected(
      "one of " + absl::StrJoin(option.choices, ", "), json,
      word.empty() ? "" : DidYouMean(word, {option.choices.begin(), option.choices.end()}));
}

absl::StatusOr<OptionItem> ItemFromJson(const Option& option, const Json& json,
                                        const Path& folder) {
  if (option.type == GRAPNEL_OPTION_ENUM) return ChoiceFromJson(option, json);
  const double number = json.is_number() ? json.get<double>() : NAN;
  const bool in_range = number >= option.minimum && number <= option.maximum;
  const bool is_whole = number == std::floor(number) && std::abs(number) < 0x1p63;
  if (option.type == GRAPNEL_OPTION_BOOL && json.is_boolean()) return json.get<bool>();
  if (option.type == GRAPNEL_OPTION_INT && in_range && is_whole) return json.get<int64_t>();
  if (option.type == GRAPNEL_OPTION_FLOAT && in_range) return number;
  if (IsWrittenAsText(option) && json.is_string()) {
    const auto& text = json.get_ref<const std::string&>();
    const bool is_path = option.type == GRAPNEL_OPTION_PATH && !text.empty();
    return is_path ? Resolved(folder / text).string() : text;
  }
  std::string expected =
      Concat(option.type == GRAPNEL_OPTION_INT ? "an " : "a ", ItemTypeName(option));
  if (option.type == GRAPNEL_OPTION_INT || option.type == GRAPNEL_OPTION_FLOAT) {
    if (std::isfinite(option.minimum)) expected += Concat(" from ", option.minimum);
    if (std::isfinite(option.maximum)) expected += Concat(" up to ", option.maximum);
  }
  return Unexpected(expected, json);
}

// Text stays text, even if it looks like a number.
Json ItemFromText(const Option& option, std::string_view text) {
  return IsWrittenAsText(option) ? Json(text) : ParseJson(text).value_or(Json(text));
}

}  // namespace

absl::StatusOr<size_t> FindOption(const Pass& pass, std::string_view name) {
  std::vector<std::string_view> known;
  for (const Option& option : pass.options) {
    if (option.name == name) return known.size();
    known.push_back(option.name);
  }
  return UsageError(pass.name, " has no option ", Quoted(name), DidYouMean(name, known));
}

absl::StatusOr<OptionValue> OptionFromJson(const Option& option, const Json& json,
                                           const Path& folder) {
  if (option.is_list && !json.is_array())
    return At(option.name, Unexpected("a " + OptionTypeName(option), json));
  OptionValue value;
  for (const Json& item : option.is_list ? json : Json::array({json})) {
    const std::string place =
        option.is_list ? Concat(option.name, "[", value.size(), "]") : option.name;
    ASSIGN_OR_RETURN(value.emplace_back(), At(place, ItemFromJson(option, item, folder)));
  }
  return value;
}

absl::StatusOr<OptionValue> ParseOption(const Option& option, std::string_view text) {
  if (!option.is_list) return OptionFromJson(option, ItemFromText(option, text), {});
  Json list = Json::array();
  if (text.starts_with('[')) {
    ASSIGN_OR_RETURN(list, At(option.name, ParseJson(text)));
  } else {
    for (const absl::string_view item : absl::StrSplit(ToAbsl(text), ',', absl::SkipEmpty()))
      list.push_back(ItemFromText(option, ToStd(item)));
  }
  return OptionFromJson(option, list, {});
}

Json OptionToJson(const Option& option, const OptionValue& value) {
  Json list = Json::array();
  for (const OptionItem& item : value)
    list.push_back(std::visit([](const auto& held) { return Json(held); }, item));
  return option.is_list ? list : list[0];
}

std::string OptionTypeName(const Option& option) {
  return Concat(option.is_list ? "list of " : "", ItemTypeName(option));
}

}  // namespace grapnel::host
