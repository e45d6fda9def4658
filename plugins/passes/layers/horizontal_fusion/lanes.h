// Computes tensors of one shape together, as the lanes of a new last axis.
#ifndef GRAPNEL_PLUGINS_HORIZONTAL_FUSION_LANES_H_
#define GRAPNEL_PLUGINS_HORIZONTAL_FUSION_LANES_H_

#include <grapnel/graph.hpp>
#include <map>

namespace grapnel::horizontal {

// Merged look-ups rely on the error that an index out of range raises. XLA clamps it instead, and
// would do so to the merged table.
inline bool MayJoinLanes(Node node) { return node.is_rewritable() && !node.is_compiled(); }

class LaneStacker {
 public:
  explicit LaneStacker(Builder build) : build_(build) {}

  // The value of Pack(lanes, axis = -1). Where all lanes come from the same element-wise op, that
  // op runs once on its stacked operands. Where they are columns of one tensor, that tensor is
  // used. The lanes must have one known rank.
  Output Stack(const std::vector<Output>& lanes) { return Stack(lanes, 0); }

  // How many ops it took the place of, less those that it added.
  int64_t ops_saved() const { return ops_saved_; }

 private:
  Output Stack(const std::vector<Output>& lanes, int depth);
  Output FromColumns(const std::vector<Output>& lanes);
  Output FromElementwise(const std::vector<Output>& lanes, int depth);

  Builder build_;
  std::map<std::vector<Output>, Output> stacked_;
  int64_t ops_saved_ = 0;
};

}  // namespace grapnel::horizontal

#endif  // GRAPNEL_PLUGINS_HORIZONTAL_FUSION_LANES_H_
