#include "host/cli/time_drawing.h"

#include <algorithm>
#include <cmath>

#include "host/analysis/simulator.h"
#include "host/values/units.h"

namespace grapnel::host {
namespace {

// Into one box. They bound the arrows, and the work of finding paths through what is left out.
constexpr size_t kMostArrowsIn = 64;
constexpr size_t kMostPathsIn = 4;
constexpr size_t kNoBox = SIZE_MAX;

struct TimedGraph {
  const Graph* graph;
  // Each after its inputs.
  std::vector<NodeId> nodes;
  // By node.
  std::vector<double> seconds;
  std::vector<size_t> boxes;
};

// The main graph comes first.
std::map<GraphId, TimedGraph> TimeGraphs(Analysis& analysis) {
  const Graph& main = analysis.model().main();
  Simulator simulator(analysis);
  const Timeline run = simulator.Run(main);
  std::map<GraphId, TimedGraph> graphs;
  for (const auto& [graph, steps] : simulator.Flatten(analysis.ShapesOf(main), run)) {
    TimedGraph& timed = graphs[graph->id()];
    timed.graph = graph;
    timed.seconds.resize(graph->capacity());
    timed.boxes.resize(graph->capacity(), kNoBox);
    for (const Step& step : steps) timed.seconds[step.node] += step.seconds();
  }
  for (const Step& step : run.steps) graphs[kMainGraph].nodes.push_back(step.node);
  for (auto& [id, timed] : graphs) {
    if (id == kMainGraph) continue;
    const auto& order = analysis.structure().OrderOf(*timed.graph).nodes;
    timed.nodes.assign(order.begin(), order.end());
  }
  return graphs;
}

std::string DetailOf(Inference& shapes, NodeId id, double seconds,
                     std::vector<grapnel_dim>& letters) {
  const Node& node = shapes.graph()[id];
  std::string detail = seconds > 0 ? FormatSeconds(seconds) : "";
  const auto add = [&](std::string_view words) {
    detail += Concat(detail.empty() ? "" : "  ", words);
  };
  if (node.output_count() > 0)
    add(Concat(DTypeName(node.output_type(0)), FormatFacts(*shapes.Of({id, 0}), letters)));
  for (const Attr& attr : node.attrs) {
    for (const Symbol callee : attr.value->callees()) add(Concat("@", callee));
  }
  return detail;
}

void AddArrows(const TimedGraph& timed, Drawing& drawing) {
  const Graph& graph = *timed.graph;
  // For a node without a box, the nearest boxes that it depends on.
  absl::flat_hash_map<NodeId, std::set<size_t>> paths;
  // The same for a box.
  absl::flat_hash_map<size_t, std::set<size_t>> paths_into;
  for (const NodeId id : timed.nodes) {
    const size_t box = timed.boxes[id];
    std::set<size_t> reached;
    size_t arrows = 0;
    for (Output edge : graph[id].edges) {
      const auto kind =
          edge.port == kControlPort ? Drawing::Arrow::kControl : Drawing::Arrow::kData;
      if (graph[edge.node].role() == Role::kFeed) edge = graph[edge.node].edges[0];
      const size_t source = timed.boxes[edge.node];
      if (source != kNoBox && box != kNoBox) {
        if (arrows < kMostArrowsIn) arrows += drawing.arrows.insert({source, box, kind}).second;
      } else if (source != kNoBox) {
        reached.insert(source);
      } else if (const auto far = paths.find(edge.node); far != paths.end()) {
        reached.insert(far->second.begin(), far->second.end());
      }
      // Boxes are numbered as they run, so the last are the nearest.
      while (reached.size() > kMostPathsIn) reached.erase(reached.begin());
    }
    if (box == kNoBox) {
      if (!reached.empty()) paths[id] = std::move(reached);
      continue;
    }
    // Around a residual block, an arrow would say what those through it already do.
    for (const size_t source : reached) {
      const auto leads_on = [&](size_t other) { return paths_into[other].contains(source); };
      if (std::ranges::none_of(reached, leads_on))
        drawing.arrows.insert({source, box, Drawing::Arrow::kPath});
    }
    paths_into[box] = std::move(reached);
  }
}

}  // namespace

absl::StatusOr<Drawing> DrawTimes(Analysis& analysis, size_t most) {
  std::map<GraphId, TimedGraph> graphs = TimeGraphs(analysis);
  struct Candidate {
    double seconds;
    size_t place;
    TimedGraph* timed;
    NodeId id;
  };
  std::vector<Candidate> drawn;
  double total = 0;
  for (auto& [graph, timed] : graphs) {
    for (const NodeId id : timed.nodes) {
      const Role role = (*timed.graph)[id].role();
      if (role == Role::kConst || role == Role::kFeed) continue;
      drawn.push_back({timed.seconds[id], drawn.size(), &timed, id});
      total += timed.seconds[id];
    }
  }
  Drawing drawing = {.caption = "Predicted time of all ops: " + FormatSeconds(total)};
  std::ranges::stable_sort(drawn, std::greater(), &Candidate::seconds);
  const double longest = drawn.empty() ? 0 : drawn.front().seconds;
  if (drawn.size() > most) {
    drawing.caption += Concat(". The ", most, " costliest of ", drawn.size(),
                              " nodes; a dotted arrow passes through others");
    drawn.resize(most);
  }
  std::ranges::sort(drawn, {}, &Candidate::place);
  std::vector<grapnel_dim> letters;
  for (const auto& [seconds, place, timed, id] : drawn) {
    const Graph& graph = *timed->graph;
    timed->boxes[id] = drawing.boxes.size();
    drawing.boxes.push_back({.op = std::string(graph[id].op.view()),
                             .name = std::string(graph[id].name),
                             .detail = DetailOf(analysis.ShapesInRun(graph), id, seconds, letters),
                             .function = std::string(graph.data().name.view()),
                             .heat = seconds > 0 ? std::sqrt(seconds / longest) : 0});
  }
  for (const auto& [graph, timed] : graphs) AddArrows(timed, drawing);
  RETURN_IF_ERROR(analysis.handlers().TakeFailure());
  return drawing;
}

}  // namespace grapnel::host
