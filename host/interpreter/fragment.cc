#include "host/interpreter/fragment.h"

#include <algorithm>

namespace grapnel::host {
namespace {

constexpr size_t kMostFragmentNodes = 20'000;
// How far one side is followed up, in search of what the other side reads.
constexpr int kMostSearchedNodes = 64;

class Cutter {
 public:
  Cutter(const Pairing& pairing, TensorPair pair, int widening, bool follows_branches)
      : pairing_(pairing),
        before_(pairing.before),
        after_(pairing.after),
        widening_(widening),
        follows_branches_(follows_branches),
        fragment_{pair} {}

  absl::StatusOr<Fragment> Cut() {
    RETURN_IF_ERROR(CollectNewNodes());
    const Output root = fragment_.pair.before;
    Need(root, before_.graph.TypeOf(root), kOld, 0);
    // Readers come before what they read, so all who need a node are known when its turn comes.
    while (!frontier_.empty()) {
      const Candidate candidate = std::move(frontier_.extract(frontier_.begin()).mapped());
      Visit(candidate);
      if (fragment_.old_nodes.size() > kMostFragmentNodes) return TooLarge();
    }
    return std::move(fragment_);
  }

  // Which input of a Merge is alive depends on control inputs too.
  bool has_merge() const { return has_merge_; }

 private:
  enum Side : uint8_t { kOld = 1, kNew = 2, kBoth = 3 };

  struct Candidate {
    NodeId node = kNoNode;
    uint8_t sides = 0;
    // Nodes between it and the nearest shared tensors.
    int depth = INT32_MAX;
    std::map<int32_t, DType> ports;
  };

  static absl::Status TooLarge() {
    return PastLimit("the edit has more than ", kMostFragmentNodes, " nodes");
  }

  bool IsFollowedBranch(const GraphView& view, NodeId id) const {
    return follows_branches_ && view.places[id].is_in_branch &&
           view.places[id].is_function_of_inputs;
  }

  // Calls `use` with each edge that a run of the node depends on, and the type that it reads.
  template <typename Use>
  void ForEachSource(const GraphView& view, NodeId id, Use use) {
    const Node& node = view[id];
    has_merge_ |= node.role() == Role::kMerge;
    for (uint32_t slot = 0; slot < node.edges.size(); ++slot) {
      const Output edge = node.edges[slot];
      if (slot < node.input_count) {
        use(edge, slot < node.typing->inputs.size() ? node.typing->inputs[slot] : DType{});
      } else if (IsFollowedBranch(view, edge.node)) {
        use(edge, DType{});
      } else if (follows_branches_ && has_merge_ && view.places[edge.node].is_in_branch &&
                 fragment_.doubt.empty()) {
        fragment_.doubt =
            Concat(Describe(view.graph, id), " may lie in a branch that is not taken");
      }
    }
  }

  absl::Status CollectNewNodes() {
    std::set<Output> seen;
    const Output root = fragment_.pair.after;
    std::vector<Fragment::Leaf> todo = {{root, after_.graph.TypeOf(root)}};
    while (!todo.empty()) {
      const auto [tensor, type] = todo.back();
      todo.pop_back();
      if (!seen.insert(tensor).second) continue;
      const std::optional<Output> equal = pairing_.EqualOf(tensor);
      if (equal && !IsFollowedBranch(after_, tensor.node)) {
        fragment_.handed.push_back({*equal, tensor});
        Need(*equal, type, kNew, 0);
      } else if (!after_.places[tensor.node].is_runnable) {
        return Unsupported(Describe(after_.graph, tensor.node), " cannot be evaluated");
      } else if (fragment_.new_nodes.insert(tensor.node).second) {
        ForEachSource(after_, tensor.node, [&](Output edge, DType read) {
          todo.push_back({edge, read});
        });
      }
      if (fragment_.new_nodes.size() > kMostFragmentNodes) return TooLarge();
    }
    return absl::OkStatus();
  }

  void Need(Output tensor, DType read_as, uint8_t sides, int depth) {
    Candidate& candidate = frontier_[before_.places[tensor.node].position];
    candidate.node = tensor.node;
    new_only_ -= IsNewOnly(candidate);
    candidate.sides |= sides;
    new_only_ += IsNewOnly(candidate);
    candidate.depth = std::min(candidate.depth, depth);
    // Only its readers know the type of an unknown op's output.
    const DType type = before_.graph.TypeOf(tensor);
    DType& known = candidate.ports[tensor.port];
    if (known == GRAPNEL_DT_INVALID)
      known = WithoutRef(type != GRAPNEL_DT_INVALID ? type : read_as);
  }

  bool IsNewOnly(const Candidate& candidate) const {
    return candidate.sides == kNew && !before_.places[candidate.node].is_constant;
  }

  // Whether no seeded value can stand for it.
  bool MustRun(const Candidate& candidate) const {
    const auto cannot_stand = [&](const auto& entry) {
      return entry.second == GRAPNEL_DT_VARIANT || entry.second == GRAPNEL_DT_RESOURCE ||
             !pairing_.IsShared({candidate.node, entry.first});
    };
    return before_.places[candidate.node].is_constant ||
           IsFollowedBranch(before_, candidate.node) ||
           std::ranges::any_of(candidate.ports, cannot_stand);
  }

  void Visit(const Candidate& candidate) {
    const NodeId id = candidate.node;
    const GraphView::Place& place = before_.places[id];
    // The new nodes read a tensor that the old ones do not, so one must follow from the other.
    const bool searches = candidate.sides != kBoth && new_only_ > 0 && !frontier_.empty();
    new_only_ -= IsNewOnly(candidate);
    const bool widens = place.is_function_of_inputs && candidate.depth < widening_;
    const bool is_near = place.is_runnable && candidate.depth == 0 &&
                         (MustRun(candidate) || (searches && ++searched_ <= kMostSearchedNodes));
    if (!is_near && !widens && !(place.is_runnable && MustRun(candidate)))
      return AddLeaves(candidate);
    fragment_.old_nodes.insert(id);
    if (candidate.sides != kBoth && HasState(before_[id]))
      Doubt(id, "has state that only one side reads");
    const bool is_shared = pairing_.IsShared({id, candidate.ports.begin()->first});
    const int depth = is_near && (!is_shared || !widens) ? 0 : candidate.depth + 1;
    ForEachSource(before_, id,
                  [&](Output edge, DType type) { Need(edge, type, candidate.sides, depth); });
  }

  void AddLeaves(const Candidate& candidate) {
    const NodeId id = candidate.node;
    const Node& node = before_[id];
    const GraphView::Place& place = before_.places[id];
    for (const auto& [port, type] : candidate.ports) fragment_.leaves.push_back({{id, port}, type});
    fragment_.may_widen |= place.is_function_of_inputs;
    const bool is_free = IsInput(node) ? node.role() != Role::kArg || candidate.sides == kOld
                                       : place.is_function_of_inputs && candidate.sides == kOld;
    if (candidate.sides != kBoth && !is_free) Doubt(id, "is read by only one side");
    if (candidate.depth == 0 && node.role() == Role::kPlain && !node.is_opaque() &&
        !place.is_runnable)
      Doubt(id, "has no evaluator");
    if (has_merge_ && place.is_in_branch) Doubt(id, "may lie in a branch that is not taken");
  }

  void Doubt(NodeId id, std::string_view why) {
    if (fragment_.doubt.empty()) fragment_.doubt = Concat(Describe(before_.graph, id), " ", why);
  }

  const Pairing& pairing_;
  const GraphView& before_;
  const GraphView& after_;
  int widening_;
  bool follows_branches_;
  Fragment fragment_;
  // By position, the last first.
  std::map<uint32_t, Candidate, std::greater<>> frontier_;
  int new_only_ = 0;
  int searched_ = 0;
  bool has_merge_ = false;
};

}  // namespace

absl::StatusOr<Fragment> Fragment::Cut(const Pairing& pairing, TensorPair pair, int widening) {
  // A rule may rely on the branch that it is in, which is one of the things that widening shows.
  if (widening == 0) {
    Cutter cutter(pairing, pair, widening, /*follows_branches=*/false);
    absl::StatusOr<Fragment> fragment = cutter.Cut();
    if (!cutter.has_merge()) return fragment;
  }
  return Cutter(pairing, pair, widening, /*follows_branches=*/true).Cut();
}

}  // namespace grapnel::host
