// A zone is a largest set of members that their operands join. Its tensors share one order of axes,
// and that order can be chosen freely at the price of transposes on its border.
#ifndef GRAPNEL_PLUGINS_SINK_TRANSPOSES_ZONE_H_
#define GRAPNEL_PLUGINS_SINK_TRANSPOSES_ZONE_H_

#include <bitset>
#include <grapnel/sdk/kernels.hpp>
#include <map>
#include <set>

#include "members.h"

namespace grapnel::transposes {

// What a change of order adds. Negative where it saves.
struct Price {
  // Neither rises, and one falls.
  bool pays() const { return transposes <= 0 && elements <= 0 && (transposes < 0 || elements < 0); }
  friend auto operator<=>(const Price&, const Price&) = default;

  int64_t transposes = 0;
  double elements = 0;
};

// Lets a node be looked at once for each rank and join one zone, so that a sweep takes linear time.
class Roster {
 public:
  // None if `node` is no member, or was asked for or taken before.
  std::optional<Member> Enlist(Node node, int rank);
  void Take(Node node) { spent_ranks_[node].set(); }

 private:
  NodeMap<std::bitset<kernels::kMaxBroadcastRank + 1>> spent_ranks_;
};

class Zone {
 public:
  Zone(const Member& seed, int rank, Roster& roster);

  // Each after the members that make its operands.
  const std::vector<Member>& members() const { return members_; }
  // The transposes that read its tensors.
  const std::vector<Node>& exits() const { return exits_; }

  // The order that pays best, as the permutation that turns the new tensors into the old ones.
  std::optional<Ints> BestPermutation() const;

 private:
  void Grow(const Member& seed, Roster& roster);
  void Sort();
  void FindBorder();
  bool Holds(Output tensor) const;
  bool IsOperand(const Use& use) const;
  bool IsExit(Node reader) const;
  std::optional<Price> PriceOf(const Ints& permutation) const;

  int rank_;
  std::vector<Member> members_;
  std::map<Node, size_t> places_;
  // The operands that come from outside, each with the number of its edges into the zone.
  std::map<Output, size_t> entries_;
  std::vector<Node> exits_;
  // Its tensors that are needed in their old order.
  std::vector<Output> escapes_;
};

}  // namespace grapnel::transposes

#endif  // GRAPNEL_PLUGINS_SINK_TRANSPOSES_ZONE_H_
