// Results go to stdout. Progress, warnings and errors go to stderr.
#ifndef GRAPNEL_HOST_CLI_CONSOLE_H_
#define GRAPNEL_HOST_CLI_CONSOLE_H_

#include <vector>

#include "host/values/status.h"

namespace grapnel::host {

// As it is.
void Write(std::string_view text);

// With control characters escaped, so that a name from a file cannot drive the terminal.
std::string Printable(std::string_view text);

template <typename... Parts>
void PrintLine(const Parts&... parts) {
  Write(Printable(Concat(parts...)) + "\n");
}

// One line on stderr, after "grapnel: ".
void Say(std::string_view text);
inline void Warn(std::string_view text) { Say(Concat("warning: ", text)); }

class Table {
 public:
  // One letter for each column: 'l' or 'r', for how it is aligned.
  explicit Table(std::string_view alignment) : alignment_(alignment) {}

  template <typename... Cells>
  void Row(const Cells&... cells) {
    rows_.push_back({Printable(Concat(cells))...});
  }
  void Print(std::string_view indent = "  ") const;

 private:
  std::string_view alignment_;
  std::vector<std::vector<std::string>> rows_;
};

// While it lives, and once a second has passed, a line on the terminal says what is being done.
// A timer draws it, since no thread may live across the fork that isolates a pass.
class Progress {
 public:
  explicit Progress(bool wanted);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  static void Show(std::string_view text);

 private:
  bool is_on_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_CLI_CONSOLE_H_
