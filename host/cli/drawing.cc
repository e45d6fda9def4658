#include "host/cli/drawing.h"

#include <map>

#include "absl/strings/str_format.h"
#include "host/cli/markup.h"

namespace grapnel::host {
namespace {

constexpr size_t kDotColumns = 96;

struct Paint {
  const char* fill;
  const char* line;
};
// By Edit.
constexpr Paint kPaints[] = {
    {"#f4f6f9", "#8a94a1"}, {"#fde3e1", "#c9372c"}, {"#dcf5e3", "#1f8a45"}, {"#fff1cc", "#b7791f"}};

std::string DotText(std::string_view text) { return EscapeDot(Abridged(text, kDotColumns)); }

std::string DotBox(size_t index, const Drawing::Box& box) {
  const Paint& paint = kPaints[static_cast<size_t>(box.edit)];
  // Hue, saturation and value: from a pale yellow to red.
  const std::string fill =
      box.heat > 0 ? absl::StrFormat("%.3f %.3f 1", 0.13 - 0.11 * box.heat, 0.05 + 0.65 * box.heat)
                   : paint.fill;
  return absl::StrFormat("  n%d [label=\"%s\\n%s%s%s\", fillcolor=\"%s\", color=\"%s\"];\n", index,
                         DotText(box.op), DotText(box.name), box.detail.empty() ? "" : "\\n",
                         DotText(box.detail), fill, paint.line);
}

}  // namespace

std::string WriteDot(const Drawing& drawing) {
  std::string dot = absl::StrFormat(
      "digraph {\n"
      "  graph [label=\"%s\", labelloc=t, fontname=Helvetica, ranksep=0.3];\n"
      "  node [shape=box, style=\"filled,rounded\", fontname=Helvetica, fontsize=11];\n"
      "  edge [arrowsize=0.7];\n",
      EscapeDot(drawing.caption));
  std::map<std::string_view, std::string> boxes_of;
  for (size_t index = 0; const Drawing::Box& box : drawing.boxes)
    boxes_of[box.function] += DotBox(index++, box);
  for (size_t cluster = 0; const auto& [function, boxes] : boxes_of) {
    dot += function.empty()
               ? boxes
               : absl::StrFormat("  subgraph cluster_%d {\n  label=\"function %s\";\n%s  }\n",
                                 cluster++, DotText(function), boxes);
  }
  constexpr const char* kStyles[] = {"solid", "dashed", "dotted"};
  for (const Drawing::Arrow& arrow : drawing.arrows) {
    dot += absl::StrFormat("  n%d -> n%d [style=%s, color=\"%s\"];\n", arrow.from, arrow.to,
                           kStyles[arrow.kind], kPaints[static_cast<size_t>(arrow.edit)].line);
  }
  return dot + "}\n";
}

}  // namespace grapnel::host
