#include "host/registry/version.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace grapnel::host {

Version::Version(std::string_view text) {
  const char* const end = text.data() + text.size();
  const char* parsed = text.data();
  for (const char* next = parsed; next != end;) {
    uint64_t number = 0;
    const auto [after, error] = std::from_chars(next, end, number);
    if (error != std::errc()) break;
    numbers.push_back(number);
    parsed = after;
    next = after != end && *after == '.' ? after + 1 : end;
  }
  has_numbers = !numbers.empty();
  is_release = parsed == end;
  while (!numbers.empty() && numbers.back() == 0) numbers.pop_back();
}

absl::StatusOr<VersionRange> VersionRange::Parse(std::string_view text) {
  VersionRange range;
  range.text_ = text;
  for (const absl::string_view part : absl::StrSplit(ToAbsl(text), ',')) {
    const std::string_view bound = ToStd(absl::StripAsciiWhitespace(part));
    const std::string_view sign = bound.substr(0, bound.find_first_not_of("<=>!~^"));
    const std::string_view number =
        ToStd(absl::StripAsciiWhitespace(ToAbsl(bound.substr(sign.size()))));
    const Version version(number);
    if (!version.has_numbers || !version.is_release) {
      return UsageError(Quoted(bound), " is no bound; write bounds such as \">=1.1, <2\"");
    }
    if (sign != "<" && sign != "<=" && sign != "==" && sign != ">=" && sign != ">") {
      const std::string_view meant = sign == "=<" ? "<=" : sign.size() < 2 ? "==" : ">=";
      return UsageError(Quoted(bound), ": expected <, <=, ==, >= or > before the version",
                        "; did you mean ", Quoted(Concat(meant, number)), "?");
    }
    range.bounds_.push_back({version, sign[0] == '<', sign.back() == '=', sign[0] == '>'});
  }
  return range;
}

bool VersionRange::Contains(const Version& version) const {
  return std::ranges::all_of(bounds_, [&](const Bound& bound) {
    return version.has_numbers && (version < bound.version    ? bound.allows_less
                                   : version == bound.version ? bound.allows_equal
                                                              : bound.allows_greater);
  });
}

}  // namespace grapnel::host
