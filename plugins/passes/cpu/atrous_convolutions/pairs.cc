#include "pairs.h"

#include <algorithm>
#include <grapnel/match.hpp>
#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/kernels.hpp>
#include <grapnel/sdk/layers.hpp>
#include <map>

namespace grapnel::atrous {
namespace {

using Numbers = std::optional<std::vector<int64_t>>;

constexpr size_t kMaxOpsBetween = 16;

bool IsToBatch(Node node) { return node.is("SpaceToBatch", "SpaceToBatchND"); }
bool IsToSpace(Node node) { return node.is("BatchToSpace", "BatchToSpaceND"); }

// The paddings or the crops.
Output MarginsOf(Node copy) { return copy.input(copy.input_count() - 1); }

Numbers BlockOf(Node copy) {
  if (copy.is("SpaceToBatchND", "BatchToSpaceND")) return copy.input(1).facts().ints();
  return std::vector<int64_t>(2, copy.attr("block_size").integer());
}

bool AreZero(List<int64_t> numbers) {
  return std::ranges::all_of(numbers, [](int64_t number) { return number == 0; });
}

bool Undoes(Node outer, Node inner) {
  const Numbers block = BlockOf(outer);
  if (!block || block != BlockOf(inner)) return false;
  const Numbers margins = MarginsOf(outer).facts().ints();
  if (margins)
    return margins == MarginsOf(inner).facts().ints() && (IsToSpace(outer) || AreZero(*margins));
  return IsToSpace(outer) && MarginsOf(outer) == MarginsOf(inner) && !MarginsOf(outer).may_change();
}

// The ops between a copy and the one copy of the other kind that they read.
class Between {
 public:
  explicit Between(Node outer)
      : outer_(outer),
        rank_(outer.input(0).facts().rank()),
        block_(BlockOf(outer)),
        margins_(MarginsOf(outer).facts().ints()) {}

  // Whether the copies cancel across ops that nothing else needs.
  bool Find() {
    return block_ && Add(outer_.input(0), 0) && inner_ && Undoes(outer_, inner_) &&
           (rank_ < 0 || inner_.output().facts().rank() == rank_) &&
           std::ranges::all_of(ops_, [&](Node op) { return IsPrivate(op); });
  }

  // An approximation may round otherwise at the end of a buffer than within it.
  bool IsExact() const { return std::ranges::all_of(ops_, kernels::IsExact); }

  Output WithoutCopies() const {
    std::map<Output, Output> values = {{inner_.output(), inner_.input(0)}};
    for (const Node op : ops_) {
      std::vector<Output> inputs = op.inputs();
      for (Output& input : inputs) {
        if (const auto found = values.find(input); found != values.end()) input = found->second;
      }
      values[op.output()] = Builder(op).Copy(op, inputs);
    }
    return values[outer_.input(0)];
  }

 private:
  // Whether the copy changes the length of the axis, or an element's place along it.
  bool Moves(int axis) const {
    if (axis <= 0) return true;
    const auto row = static_cast<size_t>(axis - 1);
    if (!block_ || row >= block_->size()) return !block_;
    return (*block_)[row] != 1 || !margins_ || margins_->size() != 2 * block_->size() ||
           !AreZero(std::span(*margins_).subspan(2 * row, 2));
  }

  // Whether broadcasting gives each pixel the same of `operand`.
  bool IsUniform(Output operand) const {
    const Shape shape = operand.shape();
    if (!shape.has_rank() || shape.rank() > std::max(rank_, 0)) return false;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (Moves(axis + rank_ - shape.rank()) && !(shape[axis] == 1)) return false;
    }
    return true;
  }

  bool IgnoresPlaces(Node op) const {
    if (op.is("BiasAdd")) return !Moves(layers::IsChannelsFirst(op) ? 1 : rank_ - 1);
    // Which of two zeros these choose may depend on where an element stands.
    const bool chooses = op.is("ClipByValue", "Maximum", "Minimum") && IsFloat(op.output().type());
    return op.has(GRAPNEL_TRAIT_ELEMENTWISE) && op.output_count() == 1 && !chooses;
  }

  bool Add(Output value, size_t depth) {
    const Node node = value.node();
    if (node == inner_ || std::ranges::count(ops_, node) > 0 || IsUniform(value)) return true;
    if (!match::IsTransparent(node)) return false;
    if (IsToSpace(outer_) ? IsToBatch(node) : IsToSpace(node)) return !std::exchange(inner_, node);
    if (depth + ops_.size() >= kMaxOpsBetween || !IgnoresPlaces(node)) return false;
    const size_t operands = node.is("BiasAdd") ? 1 : node.input_count();
    for (size_t slot = 0; slot < operands; ++slot) {
      if (!Add(node.input(slot), depth + 1)) return false;
    }
    ops_.push_back(node);
    return true;
  }

  bool IsPrivate(Node op) const {
    const auto is_inside = [&](const Use& use) {
      return (use.reader == outer_ && use.slot == 0) || std::ranges::count(ops_, use.reader) > 0;
    };
    return !op.is_kept() && op.use_count() <= 2 * kMaxOpsBetween &&
           std::ranges::all_of(op.uses(), is_inside);
  }

  Node outer_;
  Node inner_;
  int rank_;
  Numbers block_;
  Numbers margins_;
  // Each after its inputs.
  std::vector<Node> ops_;
};

}  // namespace

void CancelPairs(Graph graph, Context context) {
  if (graph.NodesWithOp("BatchToSpace", "BatchToSpaceND").empty()) return;
  // Inputs first, so that a pair within another has gone when that is looked at.
  for (const Node outer : graph.Nodes()) {
    if (!IsToBatch(outer) && !IsToSpace(outer)) continue;
    Between ops(outer);
    if (!ops.Find() || (!ops.IsExact() && forms::MustKeepBits(outer, context))) continue;
    if (forms::Replace(outer, ops.WithoutCopies(), context))
      context.Count("pairs of copies removed");
  }
}

}  // namespace grapnel::atrous
