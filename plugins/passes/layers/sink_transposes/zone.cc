#include "zone.h"

namespace grapnel::transposes {
namespace {

// Each order that is tried takes a walk over the zone.
constexpr size_t kMaxOrders = 4;
// Stands in for a size that is not known.
constexpr int64_t kOpenSize = 16;

double Elements(Output tensor) {
  const Shape shape = tensor.shape();
  double product = 1;
  for (const Dim dim : shape.dims()) product *= static_cast<double>(dim.value_or(kOpenSize));
  return product;
}

}  // namespace

std::optional<Member> Roster::Enlist(Node node, int rank) {
  if (!node.alive() || spent_ranks_[node][rank]) return std::nullopt;
  spent_ranks_[node].set(rank);
  std::optional<Member> member = Member::Of(node, rank);
  if (member) Take(node);
  return member;
}

Zone::Zone(const Member& seed, int rank, Roster& roster) : rank_(rank) {
  Grow(seed, roster);
  Sort();
  FindBorder();
}

bool Zone::Holds(Output tensor) const {
  const auto place = places_.find(tensor.node());
  return place != places_.end() && !members_[place->second].drops_axes();
}

bool Zone::IsOperand(const Use& use) const {
  const auto place = places_.find(use.reader);
  return place != places_.end() &&
         std::ranges::binary_search(members_[place->second].operands(), use.slot);
}

bool Zone::IsExit(Node reader) const {
  const std::optional<Ints> permutation = PermutationOf(reader);
  return permutation && std::cmp_equal(permutation->size(), rank_) && reader.is_rewritable();
}

void Zone::Grow(const Member& seed, Roster& roster) {
  std::set<Output> followed;
  const auto consider = [&](Node node) {
    if (std::optional<Member> member = roster.Enlist(node, rank_))
      members_.push_back(*std::move(member));
  };
  const auto consider_readers = [&](Output tensor) {
    if (!followed.insert(tensor).second) return;
    for (const Use& use : tensor.uses()) consider(use.reader);
  };
  members_.push_back(seed);
  for (size_t next = 0; next < members_.size(); ++next) {
    const Member member = members_[next];
    places_[member.node()] = next;
    for (const size_t slot : member.operands()) {
      const Output operand = member.node().input(slot);
      consider(operand.node());
      // A transpose goes only if all its readers change.
      if (operand.node().is("Transpose")) consider_readers(operand);
    }
    if (member.drops_axes()) continue;
    for (const Output result : member.node().outputs()) consider_readers(result);
  }
}

void Zone::Sort() {
  std::vector<size_t> waits(members_.size());
  std::vector<Member> sorted;
  for (size_t place = 0; place < members_.size(); ++place) {
    const Member& member = members_[place];
    for (const size_t slot : member.operands()) waits[place] += Holds(member.node().input(slot));
    if (waits[place] == 0) sorted.push_back(member);
  }
  for (size_t next = 0; next < sorted.size(); ++next) {
    if (sorted[next].drops_axes()) continue;
    for (const Use& use : sorted[next].node().uses()) {
      if (!IsOperand(use)) continue;
      const size_t place = places_.at(use.reader);
      if (--waits[place] == 0) sorted.push_back(members_[place]);
    }
  }
  members_ = std::move(sorted);
  places_.clear();
  for (size_t place = 0; const Member& member : members_) places_[member.node()] = place++;
}

void Zone::FindBorder() {
  for (const Member& member : members_) {
    for (const size_t slot : member.operands()) {
      if (const Output operand = member.node().input(slot); !Holds(operand)) ++entries_[operand];
    }
    if (member.drops_axes()) continue;
    for (const Output result : member.node().outputs()) {
      bool escapes = result.is_kept() || member.node().is_kept();
      for (const Use& use : result.uses()) {
        if (use.slot == 0 && IsExit(use.reader)) {
          exits_.push_back(use.reader);
        } else if (!IsOperand(use)) {
          escapes = true;
        }
      }
      if (escapes) escapes_.push_back(result);
    }
  }
}

std::optional<Price> Zone::PriceOf(const Ints& permutation) const {
  Price price;
  const auto add = [&](Output tensor, int count) {
    price.transposes += count;
    price.elements += count * Elements(tensor);
  };
  for (const Member& member : members_) {
    if (!member.Takes(permutation)) return std::nullopt;
    if (member.drops_axes() && !IsIdentity(member.ResultPermutation(permutation)))
      add(member.node(), 1);
  }
  for (const auto& [operand, edges] : entries_) {
    const Node source = operand.node();
    const std::optional<Ints> own = PermutationOf(source);
    if (own != permutation) add(operand, 1);
    if (own && edges == source.use_count() && source.is_removable() &&
        source.control_reader_count() == 0) {
      add(operand, -1);
    }
  }
  const Ints inverse = Inverse(permutation);
  for (const Node exit : exits_) {
    // As in x + Transpose(x), where no order suits both sides.
    if (entries_.contains(exit)) return std::nullopt;
    if (PermutationOf(exit) == inverse) add(exit, -1);
  }
  for (const Output tensor : escapes_) add(tensor, 1);
  return price;
}

std::optional<Ints> Zone::BestPermutation() const {
  std::set<Ints> orders;
  const auto offer = [&](const Ints& order) {
    if (orders.size() < kMaxOrders && std::cmp_equal(order.size(), rank_) && !IsIdentity(order))
      orders.insert(order);
  };
  for (const auto& [operand, edges] : entries_) {
    if (const std::optional<Ints> own = PermutationOf(operand.node())) offer(*own);
  }
  for (const Node exit : exits_) offer(Inverse(PermutationOf(exit).value_or(Ints())));

  std::optional<Ints> best;
  Price lowest;
  for (const Ints& order : orders) {
    const std::optional<Price> price = PriceOf(order);
    if (!price || !price->pays() || *price >= lowest) continue;
    best = order;
    lowest = *price;
  }
  return best;
}

}  // namespace grapnel::transposes
