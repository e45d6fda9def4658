#include "host/cli/icicle.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "host/cli/markup.h"
#include "host/values/units.h"

namespace grapnel::host {
namespace {

constexpr int kIcicleLevels = 6;
// A thinner cell would be a pixel or two, and one thinner than the next has no room for a line.
constexpr double kLeastCellShare = 0.004;
constexpr double kLeastLabelledShare = 0.021;
// The page's style sheet has this many colours for ops, and one for the rest.
constexpr size_t kColouredOps = 5;

struct TimedNode {
  // The function, until it has been given its cell. Then what is left of the name.
  std::string_view function;
  std::string_view path;
  std::string_view op;
  double seconds;
};

struct TimedGroup {
  std::string_view key;
  double seconds = 0;
  std::vector<TimedNode> nodes;
};

// The costliest first.
template <typename Key>
std::vector<TimedGroup> GroupNodes(const std::vector<TimedNode>& nodes, Key key) {
  std::vector<TimedGroup> groups;
  absl::flat_hash_map<std::string_view, size_t> places;
  for (const TimedNode& node : nodes) {
    const auto [entry, is_new] = places.try_emplace(std::invoke(key, node), groups.size());
    if (is_new) groups.push_back({entry->first});
    groups[entry->second].seconds += node.seconds;
    groups[entry->second].nodes.push_back(node);
  }
  std::ranges::stable_sort(groups, std::greater(), &TimedGroup::seconds);
  return groups;
}

// With its slash, so that the node `a` is not taken for the scope `a/`.
std::string_view FirstScope(const TimedNode& node) {
  if (!node.function.empty()) return node.function;
  const size_t slash = node.path.find('/');
  return slash == std::string_view::npos ? node.path : node.path.substr(0, slash + 1);
}

// Takes what all of them begin with off their names: the function, whole scopes, or the name of a
// single node. So a scope that holds just one other shares its cell.
std::string TakeSharedScopes(std::vector<TimedNode>& nodes) {
  const TimedNode first = nodes.front();
  if (std::ranges::any_of(nodes, [&](const TimedNode& n) { return n.function != first.function; }))
    return "";
  std::string_view shared = first.path;
  bool is_one_name = true;
  for (const TimedNode& node : nodes) {
    is_one_name &= node.path == first.path;
    shared = shared.substr(0, std::ranges::mismatch(shared, node.path).in1 - shared.begin());
  }
  if (!is_one_name) shared = shared.substr(0, shared.rfind('/') + 1);
  for (TimedNode& node : nodes) {
    node.function = {};
    node.path.remove_prefix(shared.size());
  }
  return Concat(first.function, first.function.empty() ? "" : "() ", shared);
}

class Icicle {
 public:
  explicit Icicle(std::vector<TimedNode> nodes) {
    for (const TimedGroup& group : GroupNodes(nodes, &TimedNode::op)) {
      total_ += group.seconds;
      if (ops_.size() < kColouredOps) ops_.emplace_back(group.key, group.seconds);
    }
    AddScope({"", total_, std::move(nodes)}, "", 0, 0);
  }

  std::string Html() const {
    std::string keys;
    for (size_t colour = 0; const auto& [op, seconds] : ops_) {
      keys += absl::StrFormat(" <span class=\"key op%d\">%s %.0f%%</span>", colour++,
                              EscapeHtml(Abridged(op, kTooltipColumns)), 100 * seconds / total_);
    }
    return Concat("<div class=icicle style=\"--levels:", levels_, "\">\n", cells_,
                  "</div><p>By the op that takes most of it:", keys, "</p>\n");
  }

 private:
  void AddScope(TimedGroup group, const std::string& outer, int level, double top) {
    std::string label = TakeSharedScopes(group.nodes);
    std::vector<TimedGroup> parts = GroupNodes(group.nodes, FirstScope);
    // A part that is all but the whole takes its place, and saves a level.
    for (int skipped = 0; skipped < kIcicleLevels && parts.size() > 1 &&
                          parts.front().seconds > (1 - kLeastCellShare) * group.seconds;
         ++skipped) {
      group = std::move(parts.front());
      label += TakeSharedScopes(group.nodes);
      parts = GroupNodes(group.nodes, FirstScope);
    }
    const std::string name = Abridged(outer + label, kTooltipColumns);
    const std::string_view op = GroupNodes(group.nodes, &TimedNode::op).front().key;
    AddCell(label.empty() && level == 0 ? "All" : Abridged(label, kTooltipColumns), name, op,
            group.seconds, level, top);
    if (parts.size() == 1 || level + 1 == kIcicleLevels) return;
    size_t drawn = 0;
    for (; drawn < parts.size() && parts[drawn].seconds >= kLeastCellShare * total_; ++drawn) {
      const double seconds = parts[drawn].seconds;
      AddScope(std::move(parts[drawn]), name, level + 1, top);
      top += seconds / total_;
      group.seconds -= seconds;
    }
    if (drawn == parts.size() || group.seconds < kLeastCellShare * total_) return;
    const std::string others = Concat(parts.size() - drawn, " smaller");
    AddCell(others, others, "", group.seconds, level + 1, top);
  }

  void AddCell(std::string_view label, std::string_view name, std::string_view op, double seconds,
               int level, double top) {
    const double share = seconds / total_;
    const std::string time = FormatSeconds(seconds);
    cells_ += absl::StrFormat(
        "<div class=op%d style=\"--level:%d;top:%.2f%%;height:%.2f%%\" title=\"%s\n%s, %.1f%%\">%s"
        "</div>\n",
        op.empty() ? kColouredOps : ColourOf(op), level, 100 * top, 100 * share, EscapeHtml(name),
        time, 100 * share,
        share < kLeastLabelledShare
            ? ""
            : Concat("<span>", EscapeHtml(label), "</span><small>", time, "</small>"));
    levels_ = std::max(levels_, level + 1);
  }

  size_t ColourOf(std::string_view op) const {
    return std::ranges::find(ops_, op, &OpTime::first) - ops_.begin();
  }

  using OpTime = std::pair<std::string_view, double>;
  std::vector<OpTime> ops_;
  double total_ = 0;
  int levels_ = 0;
  std::string cells_;
};

}  // namespace

std::string RenderIcicle(const std::vector<Leaves>& leaves) {
  std::vector<TimedNode> nodes;
  for (const auto& [graph, steps] : leaves) {
    for (const Step& step : steps) {
      const Node& node = (*graph)[step.node];
      if (step.seconds() > 0 && std::isfinite(step.seconds()))
        nodes.push_back({graph->data().name.view(), node.name, node.op.view(), step.seconds()});
    }
  }
  return nodes.empty() ? "" : Icicle(std::move(nodes)).Html();
}

}  // namespace grapnel::host
