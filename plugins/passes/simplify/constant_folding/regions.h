// Folding nodes that depend on constants alone, as far as the file can bear it.
//
// A fold pays for its new constants with the old ones that nothing else reads, plus a small
// allowance. So a weight is transposed or scaled however large it is, but is not copied while
// another node reads it, widened, or tiled.
//
// Some folds pay only together: four slices of one weight, or `w / Sqrt(Sum(Square(w)))`. Such
// nodes form a region, whose inner values never reach the file.
#ifndef GRAPNEL_PLUGINS_CONSTANT_FOLDING_REGIONS_H_
#define GRAPNEL_PLUGINS_CONSTANT_FOLDING_REGIONS_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>
#include <map>

namespace grapnel::folding {

struct Limits {
  // Enough for a vector with an entry for each channel of a layer.
  int64_t max_growth_bytes = 16 << 10;
  int64_t max_repeated_bytes = 1 << 20;
};

/// Groups `nodes` that read one another or one large constant. Their order is kept.
std::vector<std::vector<Node>> SplitIntoRegions(const std::vector<Node>& nodes);

class Folder {
 public:
  Folder(Context context, Limits limits) : context_(context), limits_(limits) {}

  /// Folds what it can of `region`, in which each node reads only constants and earlier nodes.
  /// Returns whether the graph changed.
  bool Fold(std::span<const Node> region);
  /// Folds a node that takes only the shape of its input, which `stand_in` has.
  bool FoldOn(Node node, Tensor stand_in);
  /// Remarks why a node with constant inputs stays.
  void Explain(Node node);

 private:
  struct Member {
    Node node;
    // The edges that lead to other members.
    size_t inner_uses = 0;
    std::vector<Tensor> values;

    bool is_read_outside() const { return node.is_kept() || node.use_count() > inner_uses; }
  };
  // What the region reads from Const nodes.
  struct Sources {
    int64_t largest_bytes = 0;
    // Of those that only the region reads.
    int64_t freed_bytes = 0;
    // What each new constant may add to the file.
    int64_t allowance = 0;
  };

  Member* Find(Node node);
  Sources Survey();
  void EvaluateMembers(const Sources& sources);
  bool ReplaceMembers(const Sources& sources);
  int64_t Cost(const Member& member) const;
  bool Replace(const Member& member) const;

  Context context_;
  Limits limits_;
  std::vector<Member> members_;
  // One more than the node's index in `members_`.
  NodeMap<uint32_t> places_;
  std::vector<Node> constants_;
  // Of each Const, since weighing strings takes a walk over them.
  NodeMap<int64_t> file_bytes_;
  std::vector<Tensor> operands_;
  std::map<Node, std::string_view> doubts_;
};

}  // namespace grapnel::folding

#endif  // GRAPNEL_PLUGINS_CONSTANT_FOLDING_REGIONS_H_
