#include "host/cli/cost_summary.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "host/cli/console.h"
#include "host/formats/graph_def.h"
#include "host/values/units.h"

namespace grapnel::host {
namespace {

struct Share {
  std::string_view name;
  int64_t nodes = 0;
  double seconds = 0;
  double operations = 0;
  double bytes = 0;

  void Add(const Step& step) {
    ++nodes;
    seconds += step.seconds();
    operations += step.operations();
    bytes += step.bytes();
  }
};

std::string Percent(double part, double whole) {
  return absl::StrFormat("%.1f%%", whole > 0 ? 100 * part / whole : 0);
}

template <typename Item, typename Weight>
void KeepHeaviest(std::vector<Item>& items, size_t count, Weight weight) {
  count = std::min(count, items.size());
  std::ranges::partial_sort(items, items.begin() + count, std::greater(), weight);
  items.resize(count);
}

template <typename Key>
std::vector<Share> GroupBy(const std::vector<Leaves>& leaves, Key key) {
  std::vector<Share> shares;
  absl::flat_hash_map<std::string_view, size_t> places;
  for (const auto& [graph, steps] : leaves) {
    for (const Step& step : steps) {
      const auto [entry, is_new] = places.try_emplace(key((*graph)[step.node]), shares.size());
      if (is_new) shares.push_back({entry->first});
      shares[entry->second].Add(step);
    }
  }
  return shares;
}

void PrintShares(std::string_view title, std::vector<Share> shares, double total, size_t rows) {
  KeepHeaviest(shares, rows, &Share::seconds);
  Table table("lrrrrr");
  table.Row(title, "nodes", "time", "share", "operations", "bytes");
  for (const Share& share : shares) {
    table.Row(share.name, share.nodes, FormatSeconds(share.seconds), Percent(share.seconds, total),
              FormatCount(share.operations), FormatBytes(share.bytes));
  }
  PrintLine();
  table.Print("");
}

// The first `depth` scopes of a name.
std::string_view ScopeOf(std::string_view name, int depth) {
  size_t end = 0;
  for (size_t next = 0; depth > 0 && (next = name.find('/', end + 1)) != std::string_view::npos;
       --depth)
    end = next;
  return end == 0 ? "(top level)" : name.substr(0, end);
}

// Models often lie wholly in one scope, so this goes down until no one scope has nearly all the
// time.
std::vector<Share> GroupByScope(const std::vector<Leaves>& leaves, double total) {
  constexpr int kMaxDepth = 4;
  for (int depth = 1;; ++depth) {
    std::vector<Share> shares =
        GroupBy(leaves, [&](const Node& node) { return ScopeOf(node.name, depth); });
    if (depth == kMaxDepth ||
        std::ranges::none_of(shares, [&](const Share& s) { return s.seconds > 0.9 * total; }))
      return shares;
  }
}

void PrintInaccuracy(const Inference& shapes, const Timeline& run,
                     const std::vector<Leaves>& leaves, double total) {
  Share touched;
  size_t count = 0;
  std::set<std::string_view> unhandled;
  std::vector<std::string> cures;
  for (const auto& [graph, steps] : leaves) {
    count += steps.size();
    for (const Step& step : steps) {
      if (!step.cost.is_inaccurate()) continue;
      touched.Add(step);
      if (step.cost.handler == nullptr) unhandled.insert((*graph)[step.node].op);
    }
  }
  for (const Step& step : run.steps) {
    const Node& node = shapes.graph()[step.node];
    const Facts& facts = *shapes.Peek({step.node, 0});
    if ((node.role() != Role::kPlaceholder && node.role() != Role::kFeed) ||
        facts.has_whole_shape())
      continue;
    const auto append_size = [](std::string* out, grapnel_dim size) {
      *out += IsKnown(size) ? Concat(size) : "N";
    };
    cures.push_back(
        Concat("--shape ", node.name, "=",
               facts.has_rank ? absl::StrJoin(facts.sizes, ",", append_size) : "N,..."));
  }
  PrintLine();
  PrintLine("Inaccurate: ", touched.nodes, " of ", count, " nodes, with ",
            Percent(touched.seconds, total), " of the predicted time.");
  if (!cures.empty())
    PrintLine("  Unknown sizes count as 1. Give them with ", absl::StrJoin(cures, " "));
  for (const std::string_view op : unhandled) PrintLine("  No cost handler knows ", op, ".");
  if (cures.empty() && unhandled.empty())
    PrintLine("  A size or a trip count depends on the data, or is past 64 bits.");
}

void PrintPeak(const Inference& shapes, const Timeline& run, size_t rows) {
  const Graph& graph = shapes.graph();
  const uint32_t device = run.FullestDevice();
  const DeviceUse& use = run.devices[device];
  std::vector<Buffer> live;
  std::ranges::copy_if(run.buffers, std::back_inserter(live), [&](const Buffer& buffer) {
    return buffer.device == device && buffer.IsLiveAt(use.peak_step);
  });
  if (live.empty()) return;
  PrintLine();
  PrintLine("At the peak, while ", graph[run.steps[use.peak_step].node].name, " runs on ", use.name,
            ", ", live.size(), " tensors are held:");
  KeepHeaviest(live, rows, &Buffer::bytes);
  Table table("rlll");
  std::vector<grapnel_dim> letters;
  for (const Buffer& buffer : live) {
    const bool is_scratch = buffer.tensor.port == kControlPort;
    table.Row(FormatBytes(static_cast<double>(buffer.bytes)),
              is_scratch ? "scratch" : FormatFacts(*shapes.Peek(buffer.tensor), letters),
              FormatEdge(graph, {buffer.tensor.node, std::max(buffer.tensor.port, 0)}),
              Concat("until ", graph[run.steps[buffer.last_step].node].name));
  }
  table.Print();
}

}  // namespace

double CriticalSeconds(const Timeline& run) {
  double seconds = 0;
  for (const uint32_t step : run.critical_path) seconds += run.steps[step].seconds();
  return seconds;
}

void PrintCostSummary(const Inference& shapes, const Timeline& run,
                      const std::vector<Leaves>& leaves, const Device& device, size_t rows) {
  Table totals("ll");
  totals.Row("time", Concat(FormatSeconds(run.seconds), " on ", device.name,
                            "; the critical path takes ", FormatSeconds(CriticalSeconds(run))));
  totals.Row("operations", FormatCount(run.operations));
  totals.Row("bytes moved", FormatBytes(run.bytes));
  for (const DeviceUse& use : run.devices) {
    if (use.peak_bytes == 0 && use.persistent_bytes == 0 && run.devices.size() > 1) continue;
    totals.Row("peak memory",
               Concat(FormatBytes(static_cast<double>(use.peak_bytes)), " on ", use.name,
                      ", beside ", FormatBytes(static_cast<double>(use.persistent_bytes)),
                      " of constants, variables and feeds"));
  }
  totals.Print("");

  double total = 0;
  std::vector<Share> nodes;
  for (const auto& [graph, steps] : leaves) {
    for (const Step& step : steps) {
      nodes.emplace_back(Share{(*graph)[step.node].name}).Add(step);
      total += step.seconds();
    }
  }
  if (run.is_inaccurate) PrintInaccuracy(shapes, run, leaves, total);
  PrintShares("op", GroupBy(leaves, [](const Node& node) { return node.op.view(); }), total, rows);
  PrintShares("scope", GroupByScope(leaves, total), total, rows);
  PrintShares("node", std::move(nodes), total, rows);
  PrintPeak(shapes, run, rows);
}

}  // namespace grapnel::host
