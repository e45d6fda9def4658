#include "control_edges.h"

#include <algorithm>

namespace grapnel {
namespace {

// The edges that the search from one node may follow, and how many more for each edge of its own.
constexpr size_t kBudget = 64;
constexpr size_t kBudgetPerEdge = 8;

bool KeepsControlInputs(Node node, NodeMap<bool>& triggers) {
  return node.is_protected() || (triggers[node] && node.is("NoOp"));
}

// The edges from the pivot of a cluster tell its compiler where the cluster starts.
bool IsReadyAtStart(Node node) {
  // No control edge can name a fed tensor. TensorFlow's rewrites would move one from its Identity
  // to its node, and run what the feed had cut off.
  const bool names_feed =
      node.is("Identity") && node.input(0).node().is("_Feed") && !node.has_control_inputs();
  return (node.input_count() == 0 || names_feed) && !node.is_guarded() && !node.is_compiled();
}

// Whether `node` runs after all its inputs, in their loop iteration, and is dead if any of them is.
// A Merge needs one input, a fed node none, and an inlined call gives each result when it is ready.
bool AwaitsAllInputs(Node node) {
  if (node.is_control_flow()) return node.is("Switch", "RefSwitch");
  return !node.is_opaque() && !node.calls_functions() &&
         !node.is("_Feed", "PlaceholderWithDefault");
}

// Finds what a node comes after by other ways than one control edge. It works on the control edges
// as they were at first: taking out an implied edge leaves every such answer true.
class Ancestry {
 public:
  // Nodes are added in topological order.
  void Add(Node node) {
    const std::vector<Node> sources = node.control_inputs();
    entries_[node] = {.position = ++size_,
                      .first_control = static_cast<uint32_t>(controls_.size()),
                      .control_count = static_cast<uint32_t>(sources.size())};
    controls_.insert(controls_.end(), sources.begin(), sources.end());
  }

  std::span<const Node> ControlsOf(Node node) {
    const Entry& entry = entries_[node];
    return std::span(controls_).subspan(entry.first_control, entry.control_count);
  }

  // Searches breadth first, until the budget is spent.
  void SearchFrom(Node node) {
    search_ = entries_[node].position;
    earliest_ = search_;
    queue_.clear();
    for (const Node source : ControlsOf(node)) {
      earliest_ = std::min(earliest_, entries_[source].position);
      queue_.push_back(source);
    }
    budget_ = kBudget + kBudgetPerEdge * (node.input_count() + queue_.size());
    if (AwaitsAllInputs(node)) FollowDataInputs(node);
    for (size_t next = 0; next < queue_.size() && budget_ > 0; ++next) {
      const Node at = queue_[next];
      if (entries_[at].position <= earliest_ || !AwaitsAllInputs(at)) continue;
      const std::span<const Node> sources = ControlsOf(at);
      for (const Node source : sources.first(Spend(sources.size()))) Reach(source);
      FollowDataInputs(at);
    }
  }

  bool WasReached(Node node) { return entries_[node].reached_by == search_; }

 private:
  struct Entry {
    uint32_t position = 0;
    uint32_t first_control = 0;
    uint32_t control_count = 0;
    uint32_t reached_by = 0;
  };

  size_t Spend(size_t edges) {
    const size_t granted = std::min(edges, budget_);
    budget_ -= granted;
    return granted;
  }

  void Reach(Node node) {
    if (std::exchange(entries_[node].reached_by, search_) != search_) queue_.push_back(node);
  }

  void FollowDataInputs(Node node) {
    for (size_t slot = 0, count = Spend(node.input_count()); slot < count; ++slot) {
      // A call's result may be ready before its effects are done.
      const Node source = node.input(slot).node();
      if (!source.calls_functions()) Reach(source);
    }
  }

  NodeMap<Entry> entries_;
  std::vector<Node> controls_;
  uint32_t size_ = 0;

  uint32_t search_ = 0;
  uint32_t earliest_ = 0;
  size_t budget_ = 0;
  std::vector<Node> queue_;
};

}  // namespace

NodeMap<bool> FindTriggers(const std::vector<Node>& order) {
  NodeMap<bool> triggers;
  for (auto node = order.rbegin(); node != order.rend(); ++node) {
    if (!node->has_control_inputs() || !KeepsControlInputs(*node, triggers)) continue;
    for (const Node source : node->control_inputs()) triggers[source] = true;
  }
  return triggers;
}

bool RemoveNeedlessControlEdges(const std::vector<Node>& order, NodeMap<bool>& triggers,
                                Context context) {
  Ancestry ancestry;
  bool changed = false;
  for (const Node node : order) {
    ancestry.Add(node);
    if (ancestry.ControlsOf(node).empty() || KeepsControlInputs(node, triggers)) continue;
    ancestry.SearchFrom(node);
    for (const Node source : ancestry.ControlsOf(node)) {
      const bool is_implied = ancestry.WasReached(source);
      if (!is_implied && !IsReadyAtStart(source)) continue;
      node.RemoveControlInput(source);
      context.Count(is_implied ? "implied control edges removed" : "idle control edges removed");
      changed = true;
    }
  }
  return changed;
}

}  // namespace grapnel
