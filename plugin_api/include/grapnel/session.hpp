// How the C++ layer reaches the host. Nothing here is for plugins to call.
#ifndef GRAPNEL_SESSION_HPP_
#define GRAPNEL_SESSION_HPP_

#include <array>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "grapnel/c/plugin.h"

// Keeps a variable private to the library that includes it, whatever the compiler flags are.
#define GRAPNEL_HIDDEN [[gnu::visibility("hidden")]]

namespace grapnel {

/// A read-only run of values for a parameter. Takes a vector, a span or a braced list.
template <typename T>
class List : public std::span<const T> {
 public:
  using std::span<const T>::span;
  List(std::span<const T> items) : std::span<const T>(items) {}
  List(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};

namespace internal {

GRAPNEL_HIDDEN inline constinit const grapnel_host* host = nullptr;
GRAPNEL_HIDDEN inline constinit thread_local grapnel_session* session = nullptr;

/// The oldest ABI that has all that this library uses.
GRAPNEL_HIDDEN inline constinit uint32_t abi_needed = GRAPNEL_ABI(1, 0);

template <uint32_t kAbi>
GRAPNEL_HIDDEN inline const uint32_t kRaisesAbi = abi_needed =
    abi_needed < kAbi ? kAbi : abi_needed;

/// Called by whatever came after ABI 1.0. The caller is a template on `kAbi`, so only a library
/// that uses it has the variable above, whose initializer runs as the library is loaded.
template <uint32_t kAbi>
void Require() {
  static_cast<void>(&kRaisesAbi<kAbi>);
}

inline constexpr uint32_t kAbi11 = GRAPNEL_ABI(1, 1);

template <uint32_t kAbi>
const grapnel_traits_api& Traits() {
  Require<kAbi>();
  return *host->traits;
}

/// Copies the fields that both have, of a struct that opens with its size. `to` keeps its size.
template <typename Struct>
void CopySized(const Struct& from, Struct& to) {
  const uint32_t size = to.size;
  std::memcpy(&to, &from, from.size < size ? from.size : size);
  to.size = size;
}

inline grapnel_string ToC(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view FromC(grapnel_string text) { return {text.data, text.size}; }

/// Fetches a list from a host function that takes `out` and `capacity`.
template <typename Item, typename Raw, typename Function, typename... Arguments>
std::vector<Item> Fetch(Function function, Arguments... arguments) {
  std::array<Raw, 16> few;
  const size_t count = function(session, arguments..., few.data(), few.size());
  if (count <= few.size()) return std::vector<Item>(few.data(), few.data() + count);
  std::vector<Raw> all(count);
  function(session, arguments..., all.data(), count);
  return std::vector<Item>(all.begin(), all.end());
}

/// The C form of each of `items`.
template <typename Item>
auto RawList(std::span<const Item> items) {
  std::vector<decltype(std::declval<const Item&>().raw())> raw;
  raw.reserve(items.size());
  for (const Item& item : items) raw.push_back(item.raw());
  return raw;
}

/// Ends the callback, as a failure. Without exceptions that takes the end of the process.
[[noreturn, gnu::cold]] inline void Abandon(const char* reason) {
#if __cpp_exceptions
  throw std::logic_error(reason);
#else
  std::fprintf(stderr, "%s\n", reason);
  std::abort();
#endif
}

/// Runs a callback within `current`, and turns an exception into a failure.
template <typename Body>
void Enter(grapnel_session* current, Body body) noexcept {
  grapnel_session* const outer = std::exchange(session, current);
#if __cpp_exceptions
  try {
    body();
  } catch (const std::exception& error) {
    host->run->fail(current, ToC(error.what()));
  } catch (...) {
    host->run->fail(current, ToC("threw an exception"));
  }
#else
  body();
#endif
  session = outer;
}

}  // namespace internal
}  // namespace grapnel

#endif  // GRAPNEL_SESSION_HPP_
