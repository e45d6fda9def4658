// The journal says which nodes a pass edited, and not where one rewrite ends. So a rewrite is taken
// to be edited nodes that data edges join, before or after. It ends at a node that merely reads a
// new value, and at a constant that several read, or all layers of a network would be one.

#include "host/cli/rewrite_sample.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "host/values/literal.h"

namespace grapnel::host {
namespace {

constexpr size_t kMostEditedDrawn = 16;
constexpr size_t kMostNeighboursDrawn = 5;
// A rewrite of about this many nodes makes the best picture.
constexpr size_t kBestEdited = 8;

bool HasSameAttr(const Attrs& attrs, const Attr& attr) {
  const AttrValue* other = attrs.Find(attr.name);
  if (other == attr.value.get()) return true;
  // Weights are not compared: a pass that sets one has made it anew.
  if (other == nullptr || other->tensor() || attr.value->tensor()) return false;
  return FromC(other->encoded) == FromC(attr.value->encoded);
}

// The attributes that `other` has not.
std::string OwnAttrs(const NodeData& node, const NodeData& other) {
  std::vector<std::string> own;
  for (const Attr& attr : node.attrs) {
    if (!HasSameAttr(other.attrs, attr))
      own.push_back(
          Concat(attr.name, ": ", attr.value->tensor() ? "" : FormatLiteral(*attr.value)));
  }
  if (node.device != other.device && !node.device.empty())
    own.push_back(Concat("on ", node.device));
  return absl::StrJoin(own, ", ");
}

std::string ConstantText(const AttrValue& value) {
  constexpr int64_t kMostElementsShown = 4;
  const Tensor& tensor = *value.tensor();
  if (tensor.elements <= kMostElementsShown) return FormatLiteral(value);
  return Concat(DTypeName(tensor.dtype),
                FormatShape({tensor.dims, static_cast<int32_t>(tensor.rank)}));
}

// The edits of one graph.
class EditedGraph {
 public:
  using Rewrite = std::vector<NodeId>;

  EditedGraph(const Graph& graph, std::span<const Journal::NodeRecord> records) : graph_(graph) {
    for (const Journal::NodeRecord& record : records) before_[record.id] = record.before;
    for (const Journal::NodeRecord& record : records) {
      if (const Edit edit = Classify(record.id); edit != Edit::kNone) {
        edited_[record.id].edit = edit;
        order_.push_back(record.id);
      }
    }
    for (const NodeId id : order_) {
      for (const NodeId input : InputsThatMatter(id)) {
        if (EditOf(input) != Edit::kNone) ++edited_[input].readers;
      }
    }
    absl::flat_hash_map<std::string_view, NodeId> removed;
    for (const NodeId id : order_) {
      JoinInputs(id);
      if (EditOf(id) == Edit::kRemoved) removed[State(id, kBefore)->name] = id;
    }
    for (const NodeId id : order_) {
      if (EditOf(id) == Edit::kRemoved) continue;
      if (const auto old = removed.find(graph_[id].name); old != removed.end())
        Join(id, old->second);
    }
  }

  // Each lists its nodes by their distance from the first.
  std::vector<Rewrite> Rewrites() const {
    std::vector<Rewrite> rewrites;
    absl::flat_hash_set<NodeId> seen;
    // Constants come last, so that a rewrite which is drawn in part begins with an op.
    for (const bool takes_constants : {false, true}) {
      for (const NodeId first : order_) {
        if ((IsConstant(first) && !takes_constants) || !seen.insert(first).second) continue;
        Rewrite& nodes = rewrites.emplace_back(1, first);
        for (size_t next = 0; next < nodes.size(); ++next) {
          for (const NodeId id : edited_.at(nodes[next]).joined) {
            if (seen.insert(id).second) nodes.push_back(id);
          }
        }
      }
    }
    return rewrites;
  }

  // Higher for a better picture: one that has two sides, is whole, and is not too slight.
  std::tuple<bool, bool, int64_t> Merit(const Rewrite& nodes) const {
    const auto has = [&](Side side) {
      return std::ranges::any_of(nodes, [&](NodeId id) { return State(id, side) != nullptr; });
    };
    return {has(kBefore) && graph_.data().alive, nodes.size() <= kMostEditedDrawn,
            -std::abs(std::ssize(nodes) - int64_t{kBestEdited})};
  }

  RewriteSample Draw(Rewrite nodes) const {
    RewriteSample sample = {.function = std::string(graph_.data().name.view()),
                            .edited = nodes.size(),
                            .drawn = std::min(nodes.size(), kMostEditedDrawn)};
    nodes.resize(sample.drawn);
    AddNeighbours(nodes);
    sample.before = DrawSide(nodes, kBefore);
    sample.after = DrawSide(nodes, kAfter);
    return sample;
  }

 private:
  enum Side : uint8_t { kBefore, kAfter };
  struct Edited {
    Edit edit = Edit::kNone;
    // Edges from it to edited nodes.
    size_t readers = 0;
    std::vector<NodeId> joined;
  };

  // Null if the node is not there on that side.
  const NodeData* State(NodeId id, Side side) const {
    const auto saved = side == kBefore ? before_.find(id) : before_.end();
    const NodeData* node = saved != before_.end() ? saved->second : &graph_[id];
    return node != nullptr && node->alive ? node : nullptr;
  }

  const NodeData& EitherState(NodeId id) const {
    const NodeData* after = State(id, kAfter);
    return after != nullptr ? *after : *State(id, kBefore);
  }

  bool IsConstant(NodeId id) const { return EitherState(id).op == "Const"; }

  Edit EditOf(NodeId id) const {
    const auto found = edited_.find(id);
    return found != edited_.end() ? found->second.edit : Edit::kNone;
  }

  // No file holds a `_Feed`, so none is drawn.
  NodeId SourceOf(const Edge& edge, Side side) const {
    const NodeData* source = State(edge.node, side);
    return source != nullptr && source->op == "_Feed" ? source->edges[0].node : edge.node;
  }

  // Whether the node is there on both sides, and differs in its edges at most.
  bool KeepsItsOp(NodeId id) const {
    const NodeData* before = State(id, kBefore);
    const NodeData* after = State(id, kAfter);
    return before != nullptr && after != nullptr && before->op == after->op &&
           before->name == after->name && before->device == after->device &&
           before->attrs.size() == after->attrs.size() &&
           std::ranges::all_of(after->attrs,
                               [&](const Attr& attr) { return HasSameAttr(before->attrs, attr); });
  }

  Edit Classify(NodeId id) const {
    const NodeData* before = State(id, kBefore);
    const NodeData* after = State(id, kAfter);
    if ((before == nullptr && after == nullptr) || EitherState(id).op == "_Feed")
      return Edit::kNone;
    if (before == nullptr) return Edit::kAdded;
    if (after == nullptr) return Edit::kRemoved;
    const bool is_same =
        KeepsItsOp(id) && std::ranges::equal(before->edges, after->edges, std::equal_to<Output>());
    return is_same ? Edit::kNone : Edit::kChanged;
  }

  // What it reads on either side. For a node that keeps its op, only where the sides differ.
  std::vector<NodeId> InputsThatMatter(NodeId id, bool with_controls = false) const {
    std::vector<NodeId> inputs;
    const bool keeps_op = KeepsItsOp(id);
    for (const Side side : {kBefore, kAfter}) {
      const NodeData* node = State(id, side);
      const NodeData* other = State(id, side == kBefore ? kAfter : kBefore);
      for (size_t slot = 0; node != nullptr && slot < node->edges.size(); ++slot) {
        if (slot >= node->input_count && !with_controls) break;
        const bool stays = keeps_op && slot < other->edges.size() &&
                           Output(other->edges[slot]) == Output(node->edges[slot]);
        if (!stays) inputs.push_back(SourceOf(node->edges[slot], side));
      }
    }
    return inputs;
  }

  void JoinInputs(NodeId id) {
    for (const NodeId input : InputsThatMatter(id)) {
      if (EditOf(input) != Edit::kNone && !EndsRewrite(input)) Join(id, input);
    }
  }

  // One that has only new weights is part of the rewrite around it.
  bool EndsRewrite(NodeId id) {
    if (IsConstant(id)) return edited_[id].readers > (EditOf(id) == Edit::kChanged ? 2 : 1);
    const auto [entry, is_new] = ends_rewrite_.try_emplace(id, false);
    if (is_new && KeepsItsOp(id)) {
      const std::vector<NodeId> inputs = InputsThatMatter(id);
      entry->second =
          inputs.empty() || !std::ranges::all_of(inputs, [&](NodeId in) { return IsConstant(in); });
    }
    return entry->second;
  }

  void Join(NodeId a, NodeId b) {
    edited_[a].joined.push_back(b);
    edited_[b].joined.push_back(a);
  }

  // What the edited nodes read, then a reader of each, then what they wait for.
  void AddNeighbours(Rewrite& nodes) const {
    const size_t edited = nodes.size();
    const auto add = [&](NodeId id) {
      if (nodes.size() < edited + kMostNeighboursDrawn && std::ranges::count(nodes, id) == 0)
        nodes.push_back(id);
    };
    for (size_t i = 0; i < edited; ++i) std::ranges::for_each(InputsThatMatter(nodes[i]), add);
    for (size_t i = 0; i < edited; ++i) {
      const Node& node = graph_[nodes[i]];
      if (!node.alive || KeepsItsOp(nodes[i]) || node.uses.empty()) continue;
      const Node& reader = graph_[node.uses[0].reader];
      if (reader.role() != Role::kFeed) add(node.uses[0].reader);
    }
    for (size_t i = 0; i < edited; ++i)
      std::ranges::for_each(InputsThatMatter(nodes[i], /*with_controls=*/true), add);
  }

  // The node on the other side: itself, or else the only one with its op that is not on this side.
  const NodeData* Counterpart(NodeId id, Side side, const Rewrite& nodes) const {
    const Side other = side == kBefore ? kAfter : kBefore;
    if (const NodeData* same = State(id, other)) return same;
    const NodeData* found = nullptr;
    for (const NodeId each : nodes) {
      if (State(each, side) != nullptr || EitherState(each).op != EitherState(id).op) continue;
      if (found != nullptr) return nullptr;
      found = State(each, other);
    }
    return found;
  }

  Drawing::Box BoxOf(NodeId id, Side side, const Rewrite& nodes) const {
    const NodeData& node = *State(id, side);
    const NodeData* other = Counterpart(id, side, nodes);
    Drawing::Box box = {.op = std::string(node.op.view()),
                        .name = std::string(node.name),
                        .edit = KeepsItsOp(id) ? Edit::kNone : EditOf(id)};
    const AttrValue* value = node.op == "Const" ? node.attrs.Find("value") : nullptr;
    if (value != nullptr && value->tensor()) {
      box.detail = ConstantText(*value);
    } else if (other != nullptr && other->op == node.op) {
      box.detail = OwnAttrs(node, *other);
    }
    return box;
  }

  Drawing DrawSide(const Rewrite& nodes, Side side) const {
    Drawing drawing;
    std::map<NodeId, size_t> boxes;
    for (const NodeId id : nodes) {
      if (State(id, side) == nullptr) continue;
      boxes[id] = drawing.boxes.size();
      drawing.boxes.push_back(BoxOf(id, side, nodes));
    }
    for (const auto& [id, box] : boxes) {
      for (const Edge& edge : State(id, side)->edges) {
        const auto source = boxes.find(SourceOf(edge, side));
        if (source == boxes.end()) continue;
        drawing.arrows.insert(
            {source->second, box,
             edge.port == kControlPort ? Drawing::Arrow::kControl : Drawing::Arrow::kData});
      }
    }
    return drawing;
  }

  const Graph& graph_;
  absl::flat_hash_map<NodeId, const NodeData*> before_;
  absl::flat_hash_map<NodeId, Edited> edited_;
  absl::flat_hash_map<NodeId, bool> ends_rewrite_;
  // The keys of `edited_`, ascending.
  std::vector<NodeId> order_;
};

}  // namespace

std::optional<RewriteSample> SampleRewrite(Model& model) {
  const std::vector<Journal::NodeRecord> touched = model.journal().Touched();
  std::optional<RewriteSample> sample;
  std::tuple<bool, bool, int64_t> best;
  for (auto next = touched.begin(); next != touched.end();) {
    const std::span records(
        next, std::ranges::upper_bound(touched, next->graph, {}, &Journal::NodeRecord::graph));
    const EditedGraph graph(model[next->graph], records);
    for (const EditedGraph::Rewrite& rewrite : graph.Rewrites()) {
      const auto merit = graph.Merit(rewrite);
      if (sample && merit <= best) continue;
      best = merit;
      sample = graph.Draw(rewrite);
    }
    next += std::ssize(records);
  }
  return sample;
}

}  // namespace grapnel::host
