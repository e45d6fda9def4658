// Making and passing on errors.
#ifndef GRAPNEL_HOST_VALUES_STATUS_H_
#define GRAPNEL_HOST_VALUES_STATUS_H_

#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace grapnel::host {

// Debian's Abseil has a string_view of its own, which does not convert from the standard one.
inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view ToStd(absl::string_view text) { return {text.data(), text.size()}; }

template <typename... Parts>
std::string Concat(const Parts&... parts) {
  [[maybe_unused]] const auto piece = [](const auto& part) -> decltype(auto) {
    if constexpr (std::is_convertible_v<decltype(part), std::string_view>) {
      return ToAbsl(part);
    } else {
      return part;
    }
  };
  return absl::StrCat(piece(parts)...);
}

// In quotes, with control characters escaped, so that an error stays on one line.
std::string Quoted(std::string_view text);

// The work failed: the program exits with 1.
template <typename... Parts>
absl::Status Error(const Parts&... parts) {
  return absl::FailedPreconditionError(Concat(parts...));
}

// The command line or a config is wrong: the program exits with 2.
template <typename... Parts>
absl::Status UsageError(const Parts&... parts) {
  return absl::InvalidArgumentError(Concat(parts...));
}

// Puts "place: " before the message of an error.
inline absl::Status At(std::string_view place, const absl::Status& status) {
  return status.ok() ? status : absl::Status(status.code(), Concat(place, ": ", status.message()));
}

template <typename T>
absl::StatusOr<T> At(std::string_view place, absl::StatusOr<T> result) {
  if (!result.ok()) return At(place, result.status());
  return result;
}

}  // namespace grapnel::host

#define RETURN_IF_ERROR(...)                                                 \
  do {                                                                       \
    if (absl::Status failure = (__VA_ARGS__); !failure.ok()) return failure; \
  } while (false)

#define GRAPNEL_PASTE_NOW(a, b) a##b
#define GRAPNEL_PASTE(a, b) GRAPNEL_PASTE_NOW(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define GRAPNEL_ASSIGN_OR_RETURN(result, target, ...) \
  auto result = (__VA_ARGS__);                        \
  if (!result.ok()) return result.status();           \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSIGN_OR_RETURN(target, ...) \
  GRAPNEL_ASSIGN_OR_RETURN(GRAPNEL_PASTE(result_, __LINE__), target, __VA_ARGS__)

#endif  // GRAPNEL_HOST_VALUES_STATUS_H_
