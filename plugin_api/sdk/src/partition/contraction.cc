#include "partition/contraction.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

namespace grapnel::partition {
namespace {

constexpr int64_t kSearchesPerArc = 32;
constexpr int64_t kSearchesAnyway = 1 << 20;

}  // namespace

Contraction::Contraction(const std::vector<uint32_t>& classes, const std::vector<Arc>& arcs)
    : parents_(classes.size()),
      positions_(classes.size()),
      reached_in_(classes.size()),
      listed_in_(classes.size()),
      budget_(kSearchesAnyway + kSearchesPerArc * std::ssize(arcs)) {
  std::iota(parents_.begin(), parents_.end(), 0);
  for (auto& lists : neighbours_) lists.resize(classes.size());
  JoinByLevel(classes, arcs);
  std::vector<Arc> candidates;
  for (const Arc arc : arcs) {
    if (Find(arc.from) == Find(arc.to)) continue;
    neighbours_[kForward][Find(arc.from)].push_back(arc.to);
    neighbours_[kBackward][Find(arc.to)].push_back(arc.from);
    if (classes[arc.from] != 0 && classes[arc.from] == classes[arc.to]) candidates.push_back(arc);
  }
  // A join can take in what stood in the way of another.
  for (bool again = true; again && budget_ > 0;) {
    again = std::erase_if(candidates,
                          [&](Arc arc) { return TryJoin(Find(arc.from), Find(arc.to)); }) > 0;
  }
}

uint32_t Contraction::Find(uint32_t vertex) {
  while (parents_[vertex] != vertex) vertex = parents_[vertex] = parents_[parents_[vertex]];
  return vertex;
}

// The level of a vertex is the most times that a path to it leaves a class. A path that leaves a
// cluster thus never comes back to its level, so this does most of the work without any search.
void Contraction::JoinByLevel(const std::vector<uint32_t>& classes, const std::vector<Arc>& arcs) {
  std::vector<uint32_t> levels(classes.size());
  for (const auto [from, to] : arcs) {
    const bool leaves = classes[from] != 0 && classes[from] != classes[to];
    levels[to] = std::max(levels[to], levels[from] + leaves);
  }
  for (const auto [from, to] : arcs) {
    if (classes[from] != 0 && levels[from] == levels[to]) parents_[Find(to)] = Find(from);
  }
  std::vector<uint32_t> order(classes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](uint32_t v) { return std::tuple(levels[v], classes[v] != 0, v); });
  for (uint32_t position = 0; position < order.size(); ++position)
    positions_[order[position]] = position;
}

bool Contraction::TryJoin(uint32_t from, uint32_t to) {
  if (from == to) return true;
  const std::array ends = {from, to};
  const Direction first = neighbours_[kForward][from].size() <= neighbours_[kBackward][to].size()
                              ? kForward
                              : kBackward;
  std::array<std::vector<uint32_t>, 2> reached;
  for (const Direction direction : {first, first == kForward ? kBackward : kForward}) {
    const uint32_t goal = ends[1 - direction];
    if (!Search(direction, ends[direction], goal, reached[direction])) return false;
    if (reached[direction].size() > 1) continue;
    // Nothing holds this end back, so it moves to the other, whose arcs may be very many.
    Join(from, to, positions_[goal]);
    return true;
  }
  // What leads to `to` goes before what follows from `from`, in the places that the two had.
  std::vector<uint32_t> moved;
  for (const Direction direction : {kBackward, kForward}) {
    std::ranges::sort(reached[direction], {},
                      [&](uint32_t cluster) { return positions_[cluster]; });
    moved.insert(moved.end(), reached[direction].begin(), reached[direction].end());
  }
  std::vector<uint32_t> places(moved.size());
  std::ranges::transform(moved, places.begin(),
                         [&](uint32_t cluster) { return positions_[cluster]; });
  std::ranges::sort(places);
  for (size_t i = 0; i < moved.size(); ++i) positions_[moved[i]] = places[i];
  Join(from, to, positions_[to]);
  return true;
}

bool Contraction::Search(Direction direction, uint32_t start, uint32_t goal,
                         std::vector<uint32_t>& reached) {
  const uint64_t search = ++serial_;
  reached = {start};
  for (size_t next = 0; next < reached.size(); ++next) {
    if (budget_ <= 0) return false;
    for (const uint32_t cluster : Neighbours(direction, reached[next])) {
      if (cluster == goal && next > 0) return false;
      const bool is_between = direction == kForward ? positions_[cluster] < positions_[goal]
                                                    : positions_[cluster] > positions_[goal];
      if (is_between && std::exchange(reached_in_[cluster], search) != search)
        reached.push_back(cluster);
    }
  }
  return true;
}

const std::vector<uint32_t>& Contraction::Neighbours(Direction direction, uint32_t cluster) {
  std::vector<uint32_t>& list = neighbours_[direction][cluster];
  budget_ -= std::ssize(list);
  const uint64_t listing = listed_in_[cluster] = ++serial_;
  for (uint32_t& vertex : list) vertex = Find(vertex);
  std::erase_if(list,
                [&](uint32_t each) { return std::exchange(listed_in_[each], listing) == listing; });
  return list;
}

void Contraction::Join(uint32_t a, uint32_t b, uint32_t position) {
  for (auto& lists : neighbours_) {
    if (lists[a].size() < lists[b].size()) lists[a].swap(lists[b]);
    lists[a].insert(lists[a].end(), lists[b].begin(), lists[b].end());
    lists[b] = {};
  }
  parents_[b] = a;
  positions_[a] = position;
}

}  // namespace grapnel::partition
