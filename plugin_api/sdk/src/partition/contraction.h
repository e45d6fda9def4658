// Contracting the edges of an acyclic graph without making a cycle.
#ifndef GRAPNEL_SDK_PARTITION_CONTRACTION_H_
#define GRAPNEL_SDK_PARTITION_CONTRACTION_H_

#include <array>
#include <cstdint>
#include <vector>

namespace grapnel::partition {

struct Arc {
  uint32_t from;
  uint32_t to;
};

// Joins vertices into clusters, and keeps those in a topological order. A search for another path
// between two clusters need then look only at what lies between them in that order, and only that
// is reordered, as in Pearce and Kelly's dynamic topological sort.
class Contraction {
 public:
  // Vertices count from 0, inputs first. Only those of one class are joined, and none of class 0.
  // `arcs` are sorted by `to`.
  Contraction(const std::vector<uint32_t>& classes, const std::vector<Arc>& arcs);

  // The cluster of a vertex, as one of its vertices.
  uint32_t Find(uint32_t vertex);
  uint32_t PositionOf(uint32_t cluster) const { return positions_[cluster]; }

 private:
  enum Direction { kForward, kBackward };

  void JoinByLevel(const std::vector<uint32_t>& classes, const std::vector<Arc>& arcs);
  bool TryJoin(uint32_t from, uint32_t to);
  // Collects what `start` leads to before the position of `goal`. False if `goal` is behind that.
  bool Search(Direction direction, uint32_t start, uint32_t goal, std::vector<uint32_t>& reached);
  const std::vector<uint32_t>& Neighbours(Direction direction, uint32_t cluster);
  void Join(uint32_t a, uint32_t b, uint32_t position);

  std::vector<uint32_t> parents_;
  std::vector<uint32_t> positions_;
  // By direction and cluster. They may name a cluster by any of its vertices, and more than once.
  std::array<std::vector<std::vector<uint32_t>>, 2> neighbours_;
  // The last search that reached each cluster, and the last list that named it.
  std::vector<uint64_t> reached_in_;
  std::vector<uint64_t> listed_in_;
  uint64_t serial_ = 0;
  // How many more arcs the searches may follow.
  int64_t budget_;
};

}  // namespace grapnel::partition

#endif  // GRAPNEL_SDK_PARTITION_CONTRACTION_H_
