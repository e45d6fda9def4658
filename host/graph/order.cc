#include "host/graph/order.h"

namespace grapnel::host {

Order::Order(const Graph& graph) {
  enum State : uint8_t { kNew, kOpen, kDone };
  std::vector<State> states(graph.capacity(), kNew);
  nodes.reserve(graph.capacity());
  const auto claim = [&](NodeId id) {
    if (states[id] == kOpen) on_cycle = id;
    if (states[id] != kNew || !graph[id].alive) return false;
    states[id] = kOpen;
    return true;
  };
  const auto finish = [&](NodeId id) {
    states[id] = kDone;
    nodes.push_back(id);
  };
  for (NodeId id = 0; id < graph.capacity(); ++id) VisitInputsFirst(graph, id, claim, finish);
}

}  // namespace grapnel::host
