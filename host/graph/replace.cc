// Editor::Replace: the one place that knows how to take a node out from under its readers.
//
// An equal value is not enough. Through its inputs a node also waits for effects, belongs to a
// branch and runs in a loop, and its readers inherit all three. So whatever the old node waited for
// and the new value does not is carried over as control edges.

#include <algorithm>

#include "grapnel/c/graph.h"
#include "host/graph/editor.h"

namespace grapnel::host {
namespace {

// The edges that a search may follow. Past this it settles for a coarser answer that is as safe.
constexpr int kSearchBudget = 96;
// More stay on the old node. Along a chain, each node would else hand on all that came before.
constexpr size_t kMostWaitsMoved = 64;

}  // namespace

class Replacement {
 public:
  Replacement(Editor& editor, Graph& graph, NodeId id, std::span<const Output> values)
      : editor_(editor),
        structure_(editor.structure_),
        graph_(graph),
        id_(id),
        values_(values.begin(), values.end()) {
    while (!values_.empty() && values_.back().node == kNoNode) values_.pop_back();
  }

  bool Run() {
    if (!IsAllowed() || MovesReadOfVariable() || ExposesVariable() || !FindWaits()) return false;
    std::vector<NodeId> former;
    for (const Edge& edge : old().edges) former.push_back(edge.node);
    if (!CanHandOverName()) TieConstants();
    const bool changed = CanHandOverName() ? HandOverName() : CanRewire() ? Rewire() : Forward();
    if (changed) editor_.RemoveIfUnread(graph_, std::move(former));
    return changed;
  }

 private:
  const Node& old() const { return graph_[id_]; }
  bool Has(size_t port) const { return port < values_.size() && values_[port].node != kNoNode; }
  bool MustStay() const { return old().keep.any() || old().role() == Role::kArg; }

  // One key for all outputs of a node, if they become ready together.
  uint64_t KeyOf(Output edge) const {
    const Node& node = graph_[edge.node];
    const bool by_port = node.role() == Role::kSwitch || editor_.EndsPiecemeal(node);
    return uint64_t{edge.node} << 32 | static_cast<uint32_t>(by_port ? edge.port : kControlPort);
  }

  bool MayShareVariable(Output tensor) const {
    return editor_.variable_buffers_.MayShare(graph_, tensor);
  }

  // What waits for such a node may be an update, which must not overtake it.
  bool ReadsVariable(const Node& node) const {
    const std::span<const Edge> inputs =
        node.inputs().first(std::min<size_t>(node.input_count, kSearchBudget));
    return !MayBeView(node) &&
           std::ranges::any_of(inputs, [&](Output input) { return MayShareVariable(input); });
  }

  // Whether readers would come to see a variable's own buffer in place of a copy.
  bool ExposesVariable() const {
    for (int32_t port = 0; std::cmp_less(port, values_.size()); ++port) {
      if (Has(port) && MayShareVariable(values_[port]) && !MayShareVariable({id_, port}))
        return true;
    }
    return false;
  }

  // The body of a call reads what it did before, once it is inlined.
  bool ReadsVariableAnew(const Node& reader, Output tensor) const {
    if (IsRef(graph_.TypeOf(tensor))) return true;
    if (old().calls_functions || MayBeView(reader) || !MayShareVariable(tensor)) return false;
    const std::span<const Edge> inputs = old().inputs();
    return MayBeView(old()) || inputs.size() > kSearchBudget ||
           std::ranges::none_of(inputs, [&](Output input) { return input == tensor; });
  }

  // Whether a node that was built for this replacement computes on a reference variable. It would
  // read it when it runs, which need not be when the node that it stands for did.
  bool MovesReadOfVariable() const {
    absl::flat_hash_map<NodeId, size_t> uses_seen;
    std::vector<NodeId> todo;
    const auto reach = [&](NodeId id, size_t uses) {
      if (editor_.IsNew(graph_, id) && graph_[id].uses.size() == uses) todo.push_back(id);
    };
    for (const Output value : values_) {
      if (value.node != kNoNode && uses_seen.try_emplace(value.node).second) reach(value.node, 0);
    }
    while (!todo.empty()) {
      const Node& node = graph_[todo.back()];
      todo.pop_back();
      const bool computes = node.role() == Role::kPlain && structure_.IsPure(node);
      for (const Edge& edge : node.edges) {
        if (computes && edge.port != kControlPort && ReadsVariableAnew(node, edge)) return true;
        reach(edge.node, ++uses_seen[edge.node]);
      }
    }
    return false;
  }

  bool IsFed(Output tensor) const {
    const Node& node = graph_[tensor.node];
    return node.keep.op && node.role() != Role::kPlaceholder &&
           graph_.Find(Concat(node.name, ":", tensor.port)) != kNoNode;
  }

  bool IsAllowed() const {
    const Node& node = old();
    if (node.is_opaque() || node.is_overwritten || node.role() == Role::kFeed ||
        node.role() == Role::kRetval || node.attrs.Find(GRAPNEL_PROTECTED_ATTR) != nullptr) {
      return false;
    }
    if (graph_.model().IsTrainable() && node.attrs.Find("_gradient_op_type")) {
      return false;
    }
    for (size_t port = 0; port < node.output_count(); ++port) {
      const auto number = static_cast<int32_t>(port);
      if (!Has(port)) {
        if (node.use_count(number) > 0 || node.keep.HasPort(number)) return false;
        continue;
      }
      // A reference in place of a value would be read later, and an opaque node may give one.
      const Node& source = graph_[values_[port].node];
      if (IsFed(values_[port]) || values_[port].node == id_ || source.is_overwritten ||
          source.is_opaque() ||
          IsRef(graph_.TypeOf(values_[port])) != IsRef(node.output_type(number))) {
        return false;
      }
    }
    return true;
  }

  // Finds what the old node waits for and some value does not. False if a value reads the old node.
  bool FindWaits() {
    if (!structure_.IsGuarded(graph_, id_) && !AnyValueIsNew()) return true;
    if (values_.empty()) AddWaits();
    NodeId searched = kNoNode;
    int searches = 0;
    for (const Output value : values_) {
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
    return std::ranges::any_of(values_, [&](Output value) {
      return value.node != kNoNode && editor_.IsNew(graph_, value.node) &&
             !graph_[value.node].edges.empty();
    });
  }

  // Some of what `value` is sure to come after.
  bool FindCovered(Output value) {
    covered_.clear();
    absl::InlinedVector<Output, 16> queue = {value};
    // Enough to get across a replacement that is as wide as the old node.
    size_t budget = kSearchBudget + 2 * old().edges.size() / values_.size();
    for (size_t next = 0; next < queue.size(); ++next) {
      const Output at = queue[next];
      if (at.node == id_) return false;
      if (!covered_.insert(KeyOf(at)).second) continue;
      // A Merge runs after any one input, and what is upstream of a feed may not run at all.
      // The result of a call may be ready before an argument that it does not need.
      const Node& node = graph_[at.node];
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
    waits_.push_back(editor_.NeedsAnchor(graph_[edge.node]) ? edge
                                                            : Output{edge.node, kControlPort});
  }

  // Waits for the guards behind `start`, so that the pure nodes in between need not run.
  bool WaitThrough(Output start) {
    absl::InlinedVector<Output, 16> todo = {start};
    for (int budget = kSearchBudget; !todo.empty(); --budget) {
      const Output at = todo.back();
      todo.pop_back();
      const Node& node = graph_[at.node];
      if (covered_.contains(KeyOf(at))) continue;
      const bool is_data = at.port != kControlPort;
      if (is_data && !structure_.IsGuarded(graph_, at.node)) continue;
      const bool anchors = node.role() == Role::kIdentity && node.edges.size() == 1 &&
                           editor_.NeedsAnchor(graph_[node.edges[0].node]) &&
                           !covered_.contains(KeyOf(node.edges[0]));
      if (!is_data || anchors || !structure_.IsPure(node) || ReadsVariable(node)) {
        Wait(at);
      } else if (std::cmp_greater(node.edges.size(), budget)) {
        return false;
      } else {
        todo.insert(todo.end(), node.edges.begin(), node.edges.end());
      }
    }
    return true;
  }

  std::vector<NodeId> WaitedNodes() {
    std::vector<NodeId> nodes;
    nodes.reserve(waits_.size());
    for (const Output wait : waits_) {
      nodes.push_back(wait.port == kControlPort ? wait.node : editor_.Anchor(graph_, wait));
    }
    return nodes;
  }

  // A constant that waits for nothing lies outside every loop, so readers in one get a copy.
  void TieConstants() {
    if (waits_.empty() || IsControlFlow(old().role())) return;
    if (structure_.FrameOf(graph_, id_) == kRootFrame) return;
    for (Output& value : values_) {
      if (value.node == kNoNode || !IsBareConstant(graph_[value.node])) continue;
      const Node& source = graph_[value.node];
      value.node = *editor_.Add(graph_, {.name = source.name, .like = &source});
      for (const NodeId wait : WaitedNodes()) graph_.AddControl(value.node, wait);
    }
  }

  // Whether the values are the like-numbered outputs of one new node that nothing reads yet.
  bool CanHandOverName() const {
    if (values_.empty() || old().keep.op || old().role() == Role::kArg) return false;
    const NodeId heir = values_.back().node;
    for (size_t port = 0; port < values_.size(); ++port) {
      if (Has(port) && values_[port] != Output{heir, static_cast<int32_t>(port)}) return false;
    }
    const Node& node = graph_[heir];
    if (IsControlFlow(node.role()) && (!waits_.empty() || old().use_count(kControlPort) > 0))
      return false;
    return editor_.IsNew(graph_, heir) && node.uses.empty() && !node.keep.any() &&
           node.role() != Role::kArg && !WouldAnchorOnItself();
  }

  bool HandOverName() {
    const NodeId heir = values_.back().node;
    for (const NodeId wait : WaitedNodes()) graph_.AddControl(heir, wait);
    MoveDataUses({});
    MoveControlUses({heir});
    const Keep keep = old().keep;
    graph_.Remove(id_);
    graph_.Rename(heir, old().name);
    if (keep.any()) graph_.Edit(heir, [&](NodeData& node) { node.keep = keep; });
    return true;
  }

  // An Identity after a Switch may be the very node that others would have to wait for.
  bool WouldAnchorOnItself() const {
    return old().role() == Role::kIdentity &&
           std::ranges::count(waits_, Output(old().edges[0])) > 0;
  }

  bool CanRewire() const {
    const Node& node = old();
    if (node.use_count(kControlPort) > 0) {
      const auto needs_anchor = [&](Output v) {
        return v.node != kNoNode && editor_.NeedsAnchor(graph_[v.node]);
      };
      if (!MustStay() && std::ranges::any_of(values_, needs_anchor)) return false;
      if (!MustStay() && !IsFewEdges(node.use_count(kControlPort), values_.size())) return false;
    }
    if (waits_.empty()) return true;
    if (waits_.size() > kMostWaitsMoved && !node.uses.empty()) return false;
    if (!IsFewEdges(node.uses.size(), waits_.size()) || WouldAnchorOnItself()) return false;
    // A Merge does not die with its control inputs, and a function's result cannot have any.
    return std::ranges::none_of(node.uses, [&](Use use) {
      const Role role = graph_[use.reader].role();
      return role == Role::kMerge || role == Role::kRetval || role == Role::kFeed;
    });
  }

  // Whether an edge from each source to each reader is no more than going through one node.
  static bool IsFewEdges(size_t readers, size_t sources) {
    return readers * sources <= readers + sources;
  }

  bool Rewire() {
    const bool had_readers = old().uses.size() > old().use_count(kControlPort);
    std::vector<NodeId> waited = had_readers || !MustStay() ? WaitedNodes() : std::vector<NodeId>();
    const bool moved = MoveDataUses(waited);
    if (MustStay()) return Forward() || moved;
    for (const Output value : values_) {
      if (value.node != kNoNode) waited.push_back(value.node);
    }
    MoveControlUses(waited);
    graph_.Remove(id_);
    return true;
  }

  // Turns the old node into an Identity of the values. False if it is one, or must stay as it is.
  bool Forward() {
    const Node& node = old();
    if (node.keep.op || node.role() == Role::kArg || node.role() == Role::kConst) return false;
    if (node.role() == Role::kSwitch && values_.size() > 1) return false;
    for (size_t port = 0; port < values_.size(); ++port) {
      if (!Has(port) || IsRef(graph_.TypeOf(values_[port]))) return false;
    }
    const Symbol op(values_.empty() ? "NoOp" : values_.size() == 1 ? "Identity" : "IdentityN");
    if (node.op == op &&
        std::equal(values_.begin(), values_.end(), node.inputs().begin(), node.inputs().end())) {
      return false;
    }
    if (WouldAnchorOnItself()) return false;
    const std::vector<NodeId> waited = WaitedNodes();
    graph_.SetEdges(id_, {}, 0);
    graph_.Edit(id_, [](NodeData& data) {
      Attrs attrs;
      if (const AttrValue* group = data.attrs.Find("_class"))
        attrs.Set(Symbol("_class"), group->shared_from_this());
      data.attrs = std::move(attrs);
    });
    editor_.Mutate(graph_, id_, {.op = op, .inputs = values_}).IgnoreError();
    for (const NodeId wait : waited) graph_.AddControl(id_, wait);
    return true;
  }

  std::vector<Use> SortedUses() const {
    std::vector<Use> uses(old().uses.begin(), old().uses.end());
    std::ranges::sort(uses);
    return uses;
  }

  bool MoveDataUses(const std::vector<NodeId>& waited) {
    bool moved = false;
    for (const Use use : SortedUses()) {
      const Node& reader = graph_[use.reader];
      // A feed is spelt as the tensor that it stands for, so it must go on reading that name.
      if (use.slot >= reader.input_count || (reader.role() == Role::kFeed && old().keep.op))
        continue;
      graph_.SetInput(use.reader, use.slot, values_[reader.edges[use.slot].port]);
      for (const NodeId wait : waited) graph_.AddControl(use.reader, wait);
      moved = true;
    }
    return moved;
  }

  void MoveControlUses(const std::vector<NodeId>& sources) {
    for (const Use use : SortedUses()) {
      graph_.RemoveControl(use.reader, id_);
      for (const NodeId source : sources) graph_.AddControl(use.reader, source);
    }
  }

  Editor& editor_;
  Structure& structure_;
  Graph& graph_;
  const NodeId id_;
  absl::InlinedVector<Output, 4> values_;
  absl::flat_hash_set<uint64_t> covered_;
  // Nodes, or those outputs of a Switch, a feed or a call that need an anchor.
  std::vector<Output> waits_;
};

bool Editor::Replace(Graph& graph, NodeId id, std::span<const Output> values) {
  return Replacement(*this, graph, id, values).Run();
}

}  // namespace grapnel::host
