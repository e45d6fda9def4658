#include "host/cli/console.h"

#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>

#include "absl/strings/ascii.h"

namespace grapnel::host {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

// The timer reads one of these while the other is written.
struct ProgressLine {
  char text[72];
  size_t size;
};
ProgressLine progress_lines[2];
std::atomic<int> current_line = 0;
std::atomic<bool> is_drawn = false;

void Draw(std::string_view text) {
  if (write(STDERR_FILENO, text.data(), text.size()) > 0) is_drawn = true;
}

void OnTimer(int /*signal*/) {
  const int saved = errno;
  const ProgressLine& line = progress_lines[current_line];
  Draw(kEraseLine);
  Draw({line.text, line.size});
  errno = saved;
}

void EraseProgress() {
  if (is_drawn) Draw(kEraseLine);
  is_drawn = false;
}

}  // namespace

void Write(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

std::string Printable(std::string_view text) {
  std::string shown;
  for (const char letter : text) {
    if (absl::ascii_iscntrl(letter)) {
      shown += Concat("\\x", absl::Hex(letter, absl::kZeroPad2));
    } else {
      shown += letter;
    }
  }
  return shown;
}

void Say(std::string_view text) {
  EraseProgress();
  std::fflush(stdout);
  std::fprintf(stderr, "grapnel: %s\n", Printable(text).c_str());
}

void Table::Print(std::string_view indent) const {
  std::vector<size_t> widths(alignment_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows_) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - row[i].size(), ' ');
      line += Concat(alignment_[i] == 'r' ? gap + row[i] : row[i] + gap, "  ");
    }
    Write(Concat(absl::StripTrailingAsciiWhitespace(line), "\n"));
  }
}

Progress::Progress(bool wanted) : is_on_(wanted && isatty(STDERR_FILENO) == 1) {
  if (!is_on_) return;
  struct sigaction action = {};
  action.sa_handler = OnTimer;
  action.sa_flags = SA_RESTART;
  sigaction(SIGALRM, &action, nullptr);
  const itimerval timer = {.it_interval = {0, 100'000}, .it_value = {1, 0}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

Progress::~Progress() {
  const itimerval never = {};
  if (is_on_) setitimer(ITIMER_REAL, &never, nullptr);
  EraseProgress();
}

void Progress::Show(std::string_view text) {
  const int next = 1 - current_line;
  ProgressLine& line = progress_lines[next];
  line.size = Printable(text).copy(line.text, sizeof(line.text));
  current_line = next;
}

}  // namespace grapnel::host
