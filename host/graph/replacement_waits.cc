// An equal value is not enough. Through its inputs a node also waits for effects, belongs to a
// branch and runs in a loop, and its readers inherit all three. So whatever the old node waited for
// and the new value does not is carried over as control edges.

#include <algorithm>

#include "host/graph/replacement.h"

namespace grapnel::host {
namespace {

class WaitFinder : Replacement {
 public:
  explicit WaitFinder(const Replacement& replacement) : Replacement(replacement) {}

  std::optional<std::vector<Output>> Run() && {
    return Find() ? std::optional(std::move(waits_)) : std::nullopt;
  }

 private:
  // One key for all outputs of a node, if they become ready together.
  uint64_t KeyOf(Output edge) const {
    const Node& node = graph[edge.node];
    const bool by_port = node.role() == Role::kSwitch || editor.FinishesIncrementally(node);
    return uint64_t{edge.node} << 32 | static_cast<uint32_t>(by_port ? edge.port : kControlPort);
  }

  // What waits for such a node may be an update, which must not overtake it.
  bool ReadsChangingBuffer(const Node& node) const {
    const std::span<const Edge> inputs =
        node.inputs().first(std::min<size_t>(node.input_count, kSearchBudget));
    const auto may_change = [&](Output input) {
      return editor.structure().aliases().MayChange(graph, input);
    };
    return !node.has(GRAPNEL_TRAIT_VIEW) && std::ranges::any_of(inputs, may_change);
  }

  bool Find() {
    if (!editor.structure().IsGuarded(graph, id) && !AnyValueIsNew()) return true;
    if (values.empty()) AddWaits();
    NodeId searched = kNoNode;
    int searches = 0;
    for (const Output value : values) {
      if (value.node == kNoNode || std::exchange(searched, value.node) == value.node) continue;
      if (!FindCovered(value)) return false;
      AddWaits();
      // Of a very wide node, every output simply waits for all its inputs.
      if (++searches == kSearchBudget) {
        covered_.clear();
        AddWaits();
        break;
      }
    }
    std::ranges::sort(waits_);
    waits_.erase(std::unique(waits_.begin(), waits_.end()), waits_.end());
    return true;
  }

  bool AnyValueIsNew() const {
    return std::ranges::any_of(values, [&](Output value) {
      return value.node != kNoNode && editor.IsNew(graph, value.node) &&
             !graph[value.node].edges.empty();
    });
  }

  // Some of what `value` is sure to come after.
  bool FindCovered(Output value) {
    covered_.clear();
    absl::InlinedVector<Output, 16> queue = {value};
    // Enough to get across a replacement that is as wide as the old node.
    size_t budget = kSearchBudget + 2 * old().edges.size() / values.size();
    for (size_t next = 0; next < queue.size(); ++next) {
      const Output at = queue[next];
      if (at.node == id) return false;
      if (!covered_.insert(KeyOf(at)).second) continue;
      // A Merge runs after any one input, and what is upstream of a feed may not run at all.
      // The result of a call may be ready before an argument that it does not need.
      const Node& node = graph[at.node];
      if (node.role() == Role::kFeed || (node.calls_functions && at.node != value.node) ||
          (IsControlFlow(node.role()) && node.role() != Role::kSwitch)) {
        continue;
      }
      const size_t taken = std::min(budget, node.edges.size());
      queue.insert(queue.end(), node.edges.begin(), node.edges.begin() + taken);
      budget -= taken;
    }
    return true;
  }

  void AddWaits() {
    // A Merge waits for just one of its inputs, and the caller has picked which.
    if (old().role() == Role::kMerge) {
      for (const Edge& edge : old().controls()) Wait(edge);
      return;
    }
    for (const Edge& edge : old().edges) {
      const size_t before = waits_.size();
      if (!WaitThrough(edge)) {
        waits_.resize(before);
        Wait(edge);
      }
    }
  }

  void Wait(Output edge) {
    if (covered_.contains(KeyOf(edge))) return;
    waits_.push_back(editor.NeedsAnchor(graph[edge.node]) ? edge : Output{edge.node, kControlPort});
  }

  // Waits for the guards behind `start`, so that the pure nodes in between need not run.
  bool WaitThrough(Output start) {
    absl::InlinedVector<Output, 16> todo = {start};
    for (int budget = kSearchBudget; !todo.empty(); --budget) {
      const Output at = todo.back();
      todo.pop_back();
      const Node& node = graph[at.node];
      if (covered_.contains(KeyOf(at))) continue;
      const bool is_data = at.port != kControlPort;
      if (is_data && !editor.structure().IsGuarded(graph, at.node)) continue;
      const bool anchors = node.role() == Role::kIdentity && node.edges.size() == 1 &&
                           editor.NeedsAnchor(graph[node.edges[0].node]) &&
                           !covered_.contains(KeyOf(node.edges[0]));
      if (!is_data || anchors || !editor.structure().IsPure(node) ||
          editor.FinishesIncrementally(node) || ReadsChangingBuffer(node)) {
        Wait(at);
      } else if (std::cmp_greater(node.edges.size(), budget)) {
        return false;
      } else {
        todo.insert(todo.end(), node.edges.begin(), node.edges.end());
      }
    }
    return true;
  }

  absl::flat_hash_set<uint64_t> covered_;
  std::vector<Output> waits_;
};

}  // namespace

std::optional<std::vector<Output>> FindWaits(const Replacement& replacement) {
  return WaitFinder(replacement).Run();
}

}  // namespace grapnel::host
