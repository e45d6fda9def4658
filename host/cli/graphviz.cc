// `dot` is told only the sizes of the boxes, and only numbers are taken from its answer. So no name
// passes through its escapes, and none of its markup gets into a page.

#include "host/cli/graphviz.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "host/cli/markup.h"
#include "host/formats/files.h"

namespace grapnel::host {
namespace {

constexpr std::chrono::seconds kLayoutTimeout(20);
constexpr size_t kMostLayoutBytes = 16 << 20;

// Lengths are in pixels, and Graphviz's in inches.
constexpr double kPixelsPerInch = 72;
constexpr double kColumnWidth = 6.1;
constexpr double kOpColumnWidth = 7.4;
constexpr double kLineHeight = 13;
constexpr double kPadding = 7;
constexpr double kMargin = 4;
constexpr size_t kBoxColumns = 26;

// As many of the last scopes as fit. The tooltip has them all.
std::string NameInBox(std::string_view name) {
  constexpr size_t kNameColumns = 20;
  if (name.size() <= kNameColumns) return Abridged(name, kBoxColumns);
  const size_t slash = std::min(name.find('/', name.size() - kNameColumns), name.rfind('/'));
  return Abridged(slash == std::string_view::npos ? name : Concat("…", name.substr(slash)),
                  kBoxColumns);
}

struct BoxText {
  explicit BoxText(const Drawing::Box& box)
      : op(Abridged(box.op, kBoxColumns)),
        name(NameInBox(box.name)),
        detail(Abridged(box.detail, kBoxColumns)) {}

  double width() const {
    const size_t small = std::max(ColumnsOf(name), ColumnsOf(detail));
    return 2 * kPadding + std::max(kOpColumnWidth * static_cast<double>(ColumnsOf(op)),
                                   kColumnWidth * static_cast<double>(small));
  }
  double height() const { return kLineHeight * (detail.empty() ? 2 : 3) + kPadding + 3; }

  std::string op;
  std::string name;
  std::string detail;
};

std::string OutlineOf(const Drawing& drawing) {
  std::string dot =
      "digraph { ranksep=0.36; nodesep=0.16; node [shape=box, fixedsize=true, label=\"\"];"
      " edge [arrowsize=0.7];\n";
  for (size_t index = 0; const Drawing::Box& box : drawing.boxes) {
    const BoxText text(box);
    dot += absl::StrFormat("%d [width=%.3f, height=%.3f];\n", index++,
                           text.width() / kPixelsPerInch, text.height() / kPixelsPerInch);
  }
  // The answer has the edges in another order, and gives back their colours.
  for (size_t index = 0; const Drawing::Arrow& arrow : drawing.arrows)
    dot += absl::StrFormat("%d -> %d [color=\"#%06d\"];\n", arrow.from, arrow.to, index++);
  return dot + "}\n";
}

absl::Status AwaitDot(pid_t child) {
  const auto deadline = std::chrono::steady_clock::now() + kLayoutTimeout;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      kill(child, SIGKILL);
      waitpid(child, &status, 0);
      return Error("Graphviz's dot took more than ", kLayoutTimeout.count(), " s");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return status == 0 ? absl::OkStatus() : Error("Graphviz's dot failed");
}

// Through files in memory, which cannot fill up as a pipe can.
absl::StatusOr<std::string> RunDot(std::string_view input) {
  const int in = memfd_create("dot", MFD_CLOEXEC);
  const int out = memfd_create("layout", MFD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup closer = [&] {
    posix_spawn_file_actions_destroy(&actions);
    close(in);
    close(out);
  };
  int cause = in < 0 || out < 0 ? errno : WriteAll(in, {&input, 1});
  pid_t child = 0;
  if (cause == 0) {
    lseek(in, 0, SEEK_SET);
    posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    char program[] = "dot";
    char format[] = "-Tplain";
    char* const words[] = {program, format, nullptr};
    cause = posix_spawnp(&child, program, &actions, nullptr, words, environ);
  }
  if (cause == ENOENT) return Error("Graphviz's dot is not on the PATH; install graphviz");
  if (cause != 0) return Error("Graphviz's dot cannot be run: ", std::strerror(cause));
  RETURN_IF_ERROR(AwaitDot(child));
  std::string answer(std::min<size_t>(lseek(out, 0, SEEK_END), kMostLayoutBytes), '\0');
  answer.resize(std::max<ssize_t>(pread(out, answer.data(), answer.size(), 0), 0));
  return answer;
}

// Reads one graph of Graphviz's format `plain`, and writes it as SVG.
class SvgWriter {
 public:
  explicit SvgWriter(const Drawing& drawing)
      : drawing_(drawing), arrows_(drawing.arrows.begin(), drawing.arrows.end()) {}

  std::optional<std::string> Read(std::istream& layout) {
    for (std::string text; std::getline(layout, text) && text != "stop";) {
      std::istringstream line(text);
      std::string kind;
      line >> kind;
      if (kind == "graph") ReadSize(line);
      if (kind == "node") ReadBox(line);
      if (kind == "edge") ReadArrow(line);
      if (line.fail()) return std::nullopt;
    }
    if (layout.fail()) return std::nullopt;
    return absl::StrFormat("<svg class=drawing width=%.0f viewBox=\"0 0 %.0f %.0f\">\n%s</svg>",
                           width_ + 2 * kMargin, width_ + 2 * kMargin, height_ + 2 * kMargin, svg_);
  }

 private:
  struct Point {
    double x = 0;
    double y = 0;
  };

  static const char* ClassOf(Edit edit) {
    constexpr const char* kClasses[] = {"same", "removed", "added", "changed"};
    return kClasses[static_cast<size_t>(edit)];
  }

  void ReadSize(std::istream& line) {
    double scale = 0;
    line >> scale >> width_ >> height_;
    width_ *= kPixelsPerInch;
    height_ *= kPixelsPerInch;
  }

  Point ReadPoint(std::istream& line) const {
    Point point;
    line >> point.x >> point.y;
    return {kMargin + point.x * kPixelsPerInch, kMargin + height_ - point.y * kPixelsPerInch};
  }

  void ReadBox(std::istream& line) {
    size_t index = 0;
    line >> index;
    if (index >= drawing_.boxes.size()) return line.setstate(std::ios::failbit);
    const Drawing::Box& box = drawing_.boxes[index];
    const BoxText text(box);
    const Point centre = ReadPoint(line);
    double y = centre.y - text.height() / 2;
    svg_ += absl::StrFormat(
        "<g class=%s><title>%s</title><rect x=%.1f y=%.1f width=%.1f height=%.1f rx=\"5\"/>",
        ClassOf(box.edit),
        EscapeHtml(Abridged(box.detail.empty() ? box.name : Concat(box.name, ": ", box.detail),
                            kTooltipColumns)),
        centre.x - text.width() / 2, y, text.width(), text.height());
    y += 2;
    for (const std::string* words : {&text.op, &text.name, &text.detail}) {
      y += kLineHeight;
      if (words->empty()) continue;
      svg_ +=
          absl::StrFormat("<text%s x=%.1f y=%.1f>%s</text>", words == &text.op ? " class=op" : "",
                          centre.x, y, EscapeHtml(*words));
    }
    svg_ += "</g>\n";
  }

  void ReadArrow(std::istream& line) {
    size_t from = 0;
    size_t to = 0;
    size_t count = 0;
    line >> from >> to >> count;
    std::string path;
    for (size_t i = 0; i < count && line.good(); ++i) {
      const Point point = ReadPoint(line);
      path += absl::StrFormat("%s%.1f,%.1f", i == 0 ? "M" : i == 1 ? "C" : " ", point.x, point.y);
    }
    size_t index = 0;
    line.ignore(std::numeric_limits<std::streamsize>::max(), '#') >> index;
    if (index >= arrows_.size()) return line.setstate(std::ios::failbit);
    svg_ += absl::StrFormat("<path class=\"arrow%s\" d=\"%s\"/>\n",
                            arrows_[index].kind == Drawing::Arrow::kData ? "" : " control", path);
  }

  const Drawing& drawing_;
  std::vector<Drawing::Arrow> arrows_;
  double width_ = 0;
  double height_ = 0;
  std::string svg_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> DrawAsSvg(std::span<const Drawing* const> drawings) {
  std::string outlines;
  for (const Drawing* drawing : drawings) outlines += OutlineOf(*drawing);
  ASSIGN_OR_RETURN(const std::string answer, RunDot(outlines));
  std::istringstream layout(answer);
  std::vector<std::string> pictures;
  pictures.reserve(drawings.size());
  for (const Drawing* drawing : drawings) {
    std::optional<std::string> svg = SvgWriter(*drawing).Read(layout);
    if (!svg) return Error("Graphviz's dot gave no layout");
    pictures.push_back(*std::move(svg));
  }
  return pictures;
}

}  // namespace grapnel::host
