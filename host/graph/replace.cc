// Editor::Replace: taking a node out from under its readers.

#include <algorithm>

#include "host/graph/marks.h"
#include "host/graph/replacement.h"
#include "host/graph/ties.h"

namespace grapnel::host {
namespace {

// More stay on the old node. Along a chain, each node would else hand on all that came before.
constexpr size_t kMostWaitsMoved = 64;

class Rewirer : Replacement {
 public:
  Rewirer(Replacement replacement, std::vector<Output> waits)
      : Replacement(std::move(replacement)), waits_(std::move(waits)) {}

  bool Run() {
    std::vector<NodeId> former;
    for (const Edge& edge : old().edges) former.push_back(edge.node);
    if (!CanHandOverName() || graph[values.back().node].input_count > 0) TieConstants();
    const bool changed = CanHandOverName() ? HandOverName() : CanRewire() ? Rewire() : Forward();
    if (changed) editor.RemoveIfUnread(graph, std::move(former));
    return changed;
  }

 private:
  bool MustStay() const { return old().keep.any() || old().role() == Role::kArg; }

  std::vector<NodeId> WaitedNodes() {
    std::vector<NodeId> nodes;
    nodes.reserve(waits_.size());
    for (const Output wait : waits_) {
      nodes.push_back(wait.port == kControlPort ? wait.node : editor.Anchor(graph, wait));
    }
    return nodes;
  }

  void TieConstants() {
    if (waits_.empty() || IsControlFlow(old().role())) return;
    if (editor.structure().FrameOf(graph, id) == kRootFrame) return;
    for (Output& value : values) {
      if (value.node != kNoNode && IsUntied(editor, graph, value.node))
        value.node = TiedCopy(editor, graph, value.node, WaitedNodes());
    }
  }

  // Whether the values are the like-numbered outputs of one new node that nothing reads yet.
  bool CanHandOverName() const {
    if (values.empty() || old().keep.op || old().role() == Role::kArg) return false;
    const NodeId heir = values.back().node;
    for (size_t port = 0; port < values.size(); ++port) {
      if (Has(port) && values[port] != Output{heir, static_cast<int32_t>(port)}) return false;
    }
    const Node& node = graph[heir];
    if (IsControlFlow(node.role()) && (!waits_.empty() || old().use_count(kControlPort) > 0))
      return false;
    // Its other outputs may yet stand for nodes that must not wait for what this one did.
    if (!waits_.empty() && node.output_count() > old().output_count()) return false;
    return editor.IsNew(graph, heir) && node.uses.empty() && !node.keep.any() &&
           node.role() != Role::kArg && !WouldAnchorOnItself();
  }

  bool HandOverName() {
    const NodeId heir = values.back().node;
    for (const NodeId wait : WaitedNodes()) graph.AddControl(heir, wait);
    MoveDataUses({});
    MoveControlUses({heir});
    const Keep keep = old().keep;
    graph.Remove(id);
    graph.Rename(heir, old().name);
    if (keep.any()) graph.Edit(heir, [&](NodeData& node) { node.keep = keep; });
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
        return v.node != kNoNode && editor.NeedsAnchor(graph[v.node]);
      };
      if (!MustStay() && std::ranges::any_of(values, needs_anchor)) return false;
      if (!MustStay() && !IsFewEdges(node.use_count(kControlPort), values.size())) return false;
    }
    if (waits_.empty()) return true;
    if (waits_.size() > kMostWaitsMoved && !node.uses.empty()) return false;
    if (!IsFewEdges(node.uses.size(), waits_.size()) || WouldAnchorOnItself()) return false;
    // A Merge does not die with its control inputs, and a function's result cannot have any.
    return std::ranges::none_of(node.uses, [&](Use use) {
      const Role role = graph[use.reader].role();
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
    for (const Output value : values) {
      if (value.node != kNoNode) waited.push_back(value.node);
    }
    MoveControlUses(waited);
    graph.Remove(id);
    return true;
  }

  // Turns the old node into an Identity of the values. False if it is one, or must stay as it is.
  bool Forward() {
    const Node& node = old();
    if (node.keep.op || node.role() == Role::kArg || node.role() == Role::kConst) return false;
    if (node.role() == Role::kSwitch && values.size() > 1) return false;
    for (size_t port = 0; port < values.size(); ++port) {
      if (!Has(port) || IsRef(graph.TypeOf(values[port]))) return false;
    }
    const Symbol op(values.empty() ? "NoOp" : values.size() == 1 ? "Identity" : "IdentityN");
    if (node.op == op &&
        std::equal(values.begin(), values.end(), node.inputs().begin(), node.inputs().end())) {
      return false;
    }
    if (WouldAnchorOnItself()) return false;
    const std::vector<NodeId> waited = WaitedNodes();
    graph.SetEdges(id, {}, 0);
    graph.Edit(id, [](NodeData& data) {
      Attrs attrs;
      for (const Attr& attr : data.attrs) {
        if (IsInherited(attr)) attrs.Set(attr.name, attr.value);
      }
      data.attrs = std::move(attrs);
    });
    editor.Mutate(graph, id, {.op = op, .inputs = values}).IgnoreError();
    for (const NodeId wait : waited) graph.AddControl(id, wait);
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
      const Node& reader = graph[use.reader];
      // A feed is spelt as the tensor that it stands for, so it must go on reading that name.
      if (use.slot >= reader.input_count || (reader.role() == Role::kFeed && old().keep.op))
        continue;
      graph.SetInput(use.reader, use.slot, values[reader.edges[use.slot].port]);
      for (const NodeId wait : waited) graph.AddControl(use.reader, wait);
      moved = true;
    }
    return moved;
  }

  void MoveControlUses(const std::vector<NodeId>& sources) {
    for (const Use use : SortedUses()) {
      graph.RemoveControl(use.reader, id);
      for (const NodeId source : sources) graph.AddControl(use.reader, source);
    }
  }

  std::vector<Output> waits_;
};

}  // namespace

bool Editor::Replace(Graph& graph, NodeId id, std::span<const Output> values) {
  while (!values.empty() && values.back().node == kNoNode) values = values.first(values.size() - 1);
  Replacement replacement = {*this, graph, id, {values.begin(), values.end()}};
  if (!IsLegal(replacement)) return false;
  std::optional<std::vector<Output>> waits = FindWaits(replacement);
  return waits && Rewirer(std::move(replacement), *std::move(waits)).Run();
}

}  // namespace grapnel::host
