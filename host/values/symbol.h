// Interned strings: op names, attribute names and devices.
#ifndef GRAPNEL_HOST_VALUES_SYMBOL_H_
#define GRAPNEL_HOST_VALUES_SYMBOL_H_

#include <string_view>
#include <utility>

namespace grapnel::host {

// Equal strings share one address for the life of the process. Not thread-safe.
class Symbol {
 public:
  Symbol() = default;
  explicit Symbol(std::string_view text);

  std::string_view view() const { return *text_; }
  operator std::string_view() const { return *text_; }
  bool empty() const { return text_ == &kEmpty; }

  friend bool operator==(Symbol a, Symbol b) { return a.text_ == b.text_; }
  friend bool operator==(Symbol a, std::string_view b) { return a.view() == b; }
  template <typename State>
  friend State AbslHashValue(State state, Symbol symbol) {
    return State::combine(std::move(state), symbol.text_);
  }

 private:
  static constexpr std::string_view kEmpty = "";
  const std::string_view* text_ = &kEmpty;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_SYMBOL_H_
