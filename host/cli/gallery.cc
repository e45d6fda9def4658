#include "host/cli/gallery.h"

#include "host/cli/graphviz.h"
#include "host/cli/markup.h"

namespace grapnel::host {
namespace {

// A step may yet be undone, so every step that edits is sampled, up to this many.
constexpr size_t kMostSamples = 1000;

constexpr std::string_view kGalleryHead = R"(<h2>Rewrites</h2>
<p>One of each pass: <span class="key removed">removed</span> <span class="key added">added</span>
<span class="key changed">changed</span>. A dashed arrow is a control edge.</p>
<svg class=definitions><marker id=head viewBox="0 0 7 6" refY="3" markerWidth="7" markerHeight="6"
markerUnits=userSpaceOnUse orient=auto><path d="M0,0L7,3L0,6z"/></marker></svg>
)";

std::string CaptionOf(std::string_view pass, const RewriteSample& sample) {
  std::string caption;
  const auto add = [&](const std::string& words) {
    caption += Concat(caption.empty() ? "" : ", ", words);
  };
  if (!sample.function.empty()) add("in " + Abridged(sample.function, kTooltipColumns));
  if (sample.drawn < sample.edited)
    add(Concat(sample.drawn, " of ", sample.edited, " nodes shown"));
  return Concat("<figcaption><b>", EscapeHtml(pass), "</b> <small>", EscapeHtml(caption),
                "</small></figcaption>");
}

std::string SideOf(std::string_view title, const Drawing& drawing, std::string_view svg) {
  return Concat("<div><small>", title, "</small>", drawing.boxes.empty() ? "<p>Nothing</p>" : svg,
                "</div>");
}

}  // namespace

void Gallery::Watch(Model& model, RunSettings& settings) {
  settings.before_commit = [this, &model](size_t record) {
    if (samples_.size() >= kMostSamples) return;
    if (std::optional<RewriteSample> sample = SampleRewrite(model))
      samples_.emplace(record, *std::move(sample));
  };
}

std::string Gallery::Render(std::span<const StepRecord> records) const {
  std::vector<size_t> shown;
  std::vector<const Drawing*> drawings;
  std::set<std::string_view> passes;
  for (const auto& [index, sample] : samples_) {
    if (!records[index].changed || !passes.insert(records[index].pass).second) continue;
    shown.push_back(index);
    drawings.insert(drawings.end(), {&sample.before, &sample.after});
  }
  if (shown.empty()) return "";
  const absl::StatusOr<std::vector<std::string>> svgs = DrawAsSvg(drawings);
  if (!svgs.ok()) {
    return Concat("<h2>Rewrites</h2><p class=warning>They are not drawn: ",
                  EscapeHtml(ToStd(svgs.status().message())), ".</p>\n");
  }
  std::string html = Concat(kGalleryHead, "<div id=rewrites>");
  for (auto svg = svgs->begin(); const size_t index : shown) {
    const RewriteSample& sample = samples_.at(index);
    html += Concat("<figure>", CaptionOf(records[index].pass, sample), "<div class=sides>",
                   SideOf("Before", sample.before, svg[0]), SideOf("After", sample.after, svg[1]),
                   "</div></figure>\n");
    svg += 2;
  }
  return html + "</div>\n";
}

}  // namespace grapnel::host
