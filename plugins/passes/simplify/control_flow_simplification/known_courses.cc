#include "known_courses.h"

#include <algorithm>
#include <deque>
#include <map>

#include <grapnel/sdk/effects.hpp>
#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/inlining.hpp>

namespace grapnel::flow {
namespace {

constexpr auto kLowers = "_lower_using_switch_merge";

// The function that a branch is known to take, or none.
Graph Taken(const Site& branch, SelectorValue value_of) {
  const std::optional<int64_t> selector = value_of(branch.node().input(0));
  if (!selector) return {};
  if (branch.node().is("If", "StatelessIf")) return branch.functions()[*selector != 0 ? 0 : 1];
  // An index that is out of range, at either end, takes the last branch.
  return branch
      .functions()[std::min(static_cast<size_t>(*selector), branch.functions().size() - 1)];
}

class KnownCourses {
 public:
  KnownCourses(Graph graph, SelectorValue value_of, const Library& library)
      : graph_(graph), value_of_(value_of), library_(library), splicer_(graph) {}

  // Breadth first, so that all the uses of a nested branch are counted before it is copied.
  bool Run(const std::vector<Site>& sites) {
    bool changed = false;
    for (todo_.assign(sites.begin(), sites.end()); !todo_.empty(); todo_.pop_front()) {
      const Site& site = todo_.front();
      if (!(site.is_loop() ? FollowLoop(site) : TakeBranch(site))) continue;
      for (const Graph function : site.functions()) library_.calls.RemoveIfUnnamed(function);
      changed = true;
    }
    return changed;
  }

 private:
  bool FollowLoop(const Site& loop) {
    const std::optional<bool> enters = loop.functions()[1].is_pure() ? Enters(loop) : std::nullopt;
    if (!enters) return false;
    if (!*enters) return SkipLoop(loop);
    return StopsAfterOneTrip(loop) &&
           Inline(loop, loop.functions()[0], "loops of one trip inlined");
  }

  bool SkipLoop(const Site& loop) {
    if (!functions::MarkOn(loop.node()).empty() || functions::HasInPlaceOps(graph_)) return false;
    if (splicer_.HasPrunableInput(loop.node())) return false;
    library_.calls.Note(loop.node(), -1);
    splicer_.Bypass(loop.node(), loop.node().inputs());
    library_.context.Count("loops that never run removed");
    return true;
  }

  bool TakeBranch(const Site& branch) {
    const Graph taken = Taken(branch, value_of_);
    if (!taken) return false;
    if (Inline(branch, taken, "known branches inlined")) return true;
    KeepWhole(branch.node());
    return false;
  }

  // Once TensorFlow has lowered a branch to Switch and Merge, its rewrites take out the Switch of a
  // constant predicate, and the order of the branch's effects is lost with it.
  void KeepWhole(Node branch) const {
    if (!branch.attr(kLowers).boolean() || !branch.has_control_inputs() || branch.is_pure() ||
        !branch.is_rewritable()) {
      return;
    }
    branch.SetAttr(kLowers, Attr::Bool(false));
    library_.context.Count("known branches kept whole");
  }

  // `taken` is all that `site` runs, and it runs once.
  bool Inline(const Site& site, Graph taken, std::string_view counter) {
    const auto& [calls, context, max_growth_bytes] = library_;
    if (calls.is_recursive(taken)) return false;
    const size_t first_argument = site.is_loop() ? 0 : 1;
    const functions::Body& body = bodies_.try_emplace(taken, taken).first->second;
    const int64_t copies = calls.references(taken) - (taken.is_pinned() ? 0 : 1);
    if (copies > 0 &&
        (body.has_seeded_stream || body.owns_functions || body.bytes > max_growth_bytes / copies)) {
      return context.Decline(site.node(), site.is_loop()
                                              ? "its body is shared, and cannot be copied"
                                              : "its branch is shared, and cannot be copied");
    }
    functions::Obstacle obstacle = splicer_.Check(site.node(), body, first_argument);
    // TensorFlow fuses nothing and uses no oneDNN in a body that it does not lower.
    if (obstacle.empty() && !site.node().attr(kLowers).boolean())
      obstacle = forms::ObjectionToExposing(body.nodes);
    if (!obstacle.empty()) return context.Decline(site.node(), obstacle);
    calls.Note(site.node(), -1);
    const std::vector<Node> added = splicer_.Splice(site.node(), body, first_argument);
    for (const Node node : added) calls.Note(node, 1);
    std::ranges::move(SitesAmong(added), std::back_inserter(todo_));
    context.Count(counter);
    return true;
  }

  Graph graph_;
  SelectorValue value_of_;
  const Library& library_;
  functions::Splicer splicer_;
  std::deque<Site> todo_;
  std::map<Graph, functions::Body> bodies_;
};

}  // namespace

bool FollowKnownCourses(Graph graph, SelectorValue value_of, const Library& library) {
  const std::vector<Site> sites = SitesIn(graph);
  return !sites.empty() && KnownCourses(graph, value_of, library).Run(sites);
}

}  // namespace grapnel::flow
