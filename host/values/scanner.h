// The tokens of op signatures and listings.
#ifndef GRAPNEL_HOST_VALUES_SCANNER_H_
#define GRAPNEL_HOST_VALUES_SCANNER_H_

#include <string>
#include <string_view>

#include "host/values/status.h"

namespace grapnel::host {

// Skips white space and # comments. After the first error it acts as if at the end of the text, so
// a parser checks `status` once, when it is done.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  bool AtEnd() { return Peek() == '\0' && at_ == text_.size(); }
  char Peek();
  bool Accept(std::string_view token);
  void Expect(std::string_view token);
  // A run of letters, digits and `_./+-` (and `>` if `in_name`).
  std::string_view Word(bool in_name = false);
  std::string String();
  // A word or a string.
  std::string Name();

  // Calls `item` for each element of a list with commas, up to and including `close`.
  template <typename Item>
  void List(std::string_view close, Item item) {
    while (ok() && !Accept(close)) {
      item();
      if (!Accept(",")) return Expect(close);
    }
  }

  void Fail(std::string_view why);
  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

 private:
  std::string_view text_;
  size_t at_ = 0;
  absl::Status status_;
};

// As Scanner::Name reads it.
std::string FormatName(std::string_view name);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_VALUES_SCANNER_H_
