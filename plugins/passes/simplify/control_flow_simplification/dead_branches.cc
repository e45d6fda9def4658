#include "dead_branches.h"

#include <algorithm>
#include <map>
#include <set>

#include <grapnel/sdk/effects.hpp>
#include "loop_values.h"

namespace grapnel::flow {
namespace {

bool IsMerge(Node node) { return node.is("Merge", "RefMerge"); }
bool IsBackEdge(Output input) { return input.node().is("NextIteration", "RefNextIteration"); }

class DeadBranches {
 public:
  DeadBranches(Graph graph, Context context) : graph_(graph), context_(context) {}

  bool Run(SelectorValue value_of) {
    for (const Node fork : graph_.NodesWithOp("Switch", "RefSwitch", "_SwitchN")) {
      const Output selector = fork.input(1);
      if (selector.node().is("LoopCond") || fork.output_count() == 0) continue;
      // An index that is out of range, at either end, takes the last output.
      if (const std::optional<int64_t> value = value_of(selector)) {
        taken_[fork] = std::min(static_cast<size_t>(*value), fork.output_count() - 1);
      }
    }
    if (taken_.empty()) return false;
    FindDead();
    if (std::ranges::any_of(dead_, [&](Node node) { return MayRevive(node); })) return false;
    FindMerges();
    KeepEffectsInReach();
    FindVisible();
    for (const Node merge : merges_) CutDeadInputs(merge);
    for (const Node node : dead_) {
      if (is_visible_[node]) continue;
      node.Remove();
      Count("dead nodes removed");
    }
    for (const auto& [fork, port] : taken_) {
      if (!is_dead_[fork]) Bypass(fork, port);
    }
    return changed_;
  }

 private:
  bool IsDead(Output tensor) {
    const auto fork = taken_.find(tensor.node());
    return is_dead_[tensor.node()] || (fork != taken_.end() && fork->second != tensor.port());
  }

  bool HasDeadInput(Node node) {
    return std::ranges::any_of(node.inputs(), [&](Output input) { return IsDead(input); }) ||
           std::ranges::any_of(node.control_inputs(), [&](Node wait) { return is_dead_[wait]; });
  }

  // These run though an input is dead.
  static bool Survives(Node node) {
    return IsMerge(node) || node.is_opaque() || node.op() == "_Feed" ||
           node.is("ControlTrigger", "_Send", "_HostSend", "_Recv", "_HostRecv", "_XlaMerge");
  }

  void FindDead() {
    const auto is_absent = [&](Output input) { return IsDead(input) || IsBackEdge(input); };
    for (const Node node : graph_.Nodes()) {
      const bool is_dead = IsMerge(node) ? std::ranges::all_of(node.inputs(), is_absent)
                                         : !Survives(node) && HasDeadInput(node);
      is_dead_[node] = is_dead;
      if (is_dead) dead_.push_back(node);
    }
  }

  // A loop variable that starts out dead may be live on later trips, if the loop goes on without
  // it.
  bool MayRevive(Node node) {
    return IsMerge(node) &&
           !std::ranges::all_of(node.inputs(), [&](Output input) { return IsDead(input); });
  }

  bool CanLoseInputs(Node merge) {
    const std::vector<Output> inputs = merge.inputs();
    if (!merge.is_rewritable() || merge.has_control_inputs() || merge.output(1).is_kept() ||
        std::ranges::any_of(inputs, IsBackEdge)) {
      return false;
    }
    return merge.output(1).use_count() == 0 ||
           std::ranges::count_if(inputs, [&](Output input) { return !IsDead(input); }) == 1;
  }

  void FindMerges() {
    for (const Node merge : graph_.NodesWithOp("Merge")) {
      if (!is_dead_[merge] && HasDeadInput(merge) && CanLoseInputs(merge)) merges_.insert(merge);
    }
  }

  // For each node, a bit for each of `roots` that reaches it, before the Merges are cut or after.
  NodeMap<uint64_t> FindReach(const std::vector<Node>& roots, bool is_cut) {
    NodeMap<uint64_t> reach;
    for (size_t bit = 0; bit < roots.size(); ++bit) reach[roots[bit]] = uint64_t{1} << bit;
    for (std::vector<Node> todo = roots; !todo.empty();) {
      const Node node = todo.back();
      todo.pop_back();
      const uint64_t bits = reach[node];
      const auto visit = [&](Node source) {
        uint64_t& known = reach[source];
        if ((bits & ~known) != 0) todo.push_back(source);
        known |= bits;
      };
      const bool loses_inputs = is_cut && merges_.contains(node);
      std::ranges::for_each(node.control_inputs(), visit);
      for (const Output input : node.inputs()) {
        if (!loses_inputs || !IsDead(input)) visit(input.node());
      }
    }
    return reach;
  }

  // Leaves those Merges whole without whose dead inputs some fetch would no longer run an effect.
  void KeepEffectsInReach() {
    std::vector<Node> effects = graph_.Nodes().list();
    std::vector<Node> roots = effects;
    std::erase_if(effects,
                  [&](Node node) { return is_dead_[node] || !functions::LeavesTrace(node); });
    if (effects.empty()) return;
    NodeMap<bool> is_after_cut;
    MarkDescendants({merges_.begin(), merges_.end()}, is_after_cut);
    std::erase_if(roots, [&](Node node) {
      return !is_after_cut[node] || !(node.is_kept() || node.is("_Retval"));
    });
    // With more fetches than bits, every effect is taken to be at risk.
    if (roots.size() <= std::numeric_limits<uint64_t>::digits) {
      NodeMap<uint64_t> before = FindReach(roots, false);
      NodeMap<uint64_t> after = FindReach(roots, true);
      std::erase_if(effects, [&](Node effect) { return before[effect] == after[effect]; });
    }
    NodeMap<bool> is_after_loss;
    MarkDescendants(std::move(effects), is_after_loss);
    std::erase_if(merges_, [&](Node merge) {
      const auto leads_to_loss = [&](Output in) { return IsDead(in) && is_after_loss[in.node()]; };
      if (std::ranges::none_of(merge.inputs(), leads_to_loss)) return false;
      context_.Remark(merge, "an effect runs only because its dead input comes after it");
      return true;
    });
  }

  // Finds the dead nodes that something outside, or a node that stays as it is, names.
  void FindVisible() {
    std::vector<Node> seeds;
    for (const Node node : graph_.Nodes()) {
      if (is_dead_[node]) {
        if (node.is_kept() || node.is("_Retval")) seeds.push_back(node);
      } else if (Survives(node) && HasDeadInput(node) && !merges_.contains(node)) {
        std::ranges::copy(Predecessors(node), std::back_inserter(seeds));
      }
      // The search must not pass through a live Merge into inputs that it is about to lose.
      const bool is_live = !is_dead_[node];
      is_visible_[node] = is_live;
    }
    MarkAncestors(std::move(seeds), is_visible_);
  }

  void CutDeadInputs(Node merge) {
    std::vector<Output> live;
    int32_t index = 0;
    for (int32_t slot = 0; const Output input : merge.inputs()) {
      if (!IsDead(input)) {
        live.push_back(input);
        index = slot;
      }
      ++slot;
    }
    Count("Merges narrowed");
    if (live.size() > 1) return merge.SetInputs(live);
    if (merge.output(1).use_count() > 0) {
      const Node constant = Builder(merge).Const(Tensor::Scalar(index));
      constant.AddControlInput(merge);
      for (const Use& use : merge.output(1).uses()) use.reader.SetInput(use.slot, constant);
    }
    merge.Mutate("Identity", live, {{"T", merge.attr("T")}});
  }

  void Bypass(Node fork, size_t port) {
    if (fork.is("RefSwitch") || !fork.is_removable() ||
        fork.use_count() != fork.output(port).use_count()) {
      return;
    }
    const Output selector = fork.input(1);
    for (const Use& use : fork.uses()) use.reader.SetInput(use.slot, fork.output(0));
    fork.Mutate("Identity", {fork.input(0)}, {{"T", fork.attr("T")}});
    if (functions::IsWorthWaitingFor(selector)) fork.AddControlInput(selector.Anchor());
    RemoveIfUnread(selector.node());
    Count("Switches removed");
  }

  void Count(std::string_view counter) {
    context_.Count(counter);
    changed_ = true;
  }

  Graph graph_;
  Context context_;
  std::map<Node, size_t> taken_;
  std::vector<Node> dead_;
  // Those that lose their dead inputs.
  std::set<Node> merges_;
  NodeMap<bool> is_dead_;
  NodeMap<bool> is_visible_;
  bool changed_ = false;
};

}  // namespace

bool RemoveDeadBranches(Graph graph, SelectorValue value_of, Context context) {
  return DeadBranches(graph, context).Run(value_of);
}

}  // namespace grapnel::flow
