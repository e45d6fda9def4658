// Limits on what a few bytes of a file can make the host allocate.
#ifndef GRAPNEL_HOST_FORMATS_BUDGET_H_
#define GRAPNEL_HOST_FORMATS_BUDGET_H_

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "host/graph/node.h"

namespace grapnel::host {

// Of one node or function. They are kept sorted, which takes time with the square of their number.
inline constexpr size_t kMaxAttrs = 1000;

// A short attribute can give a node a million inputs or outputs, and a short name can be that of
// its millionth output. Each of them takes memory, so one model has only so many.
class PortBudget {
 public:
  // For a node that has just been added.
  void ChargeLists(const Node& node) {
    Charge(std::ssize(node.typing->inputs) + std::ssize(node.typing->outputs) - kUsual);
  }
  // For an edge from this output.
  void ChargePort(GraphId graph, Output source) {
    if (source.port <= kUsual) return;
    int32_t& highest = highest_ports_[{graph, source.node}];
    Charge(source.port - highest);
    highest = std::max(highest, source.port);
  }
  // For one name that stands for this many edges.
  void ChargeEdges(int64_t count) { Charge(count - 1); }

  bool is_spent() const { return spare_ < 0; }
  absl::Status status() const {
    if (!is_spent()) return absl::OkStatus();
    return Error("the graph has more inputs and outputs in long lists than the limit of ", kLimit);
  }

 private:
  static constexpr int32_t kUsual = 16;
  static constexpr int64_t kLimit = int64_t{16} * kMaxPort;

  void Charge(int64_t ports) { spare_ -= std::max<int64_t>(ports, 0); }

  int64_t spare_ = kLimit;
  absl::flat_hash_map<std::pair<GraphId, NodeId>, int32_t> highest_ports_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_BUDGET_H_
