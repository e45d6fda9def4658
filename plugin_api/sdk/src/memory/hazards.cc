#include "memory/hazards.h"

#include <algorithm>
#include <map>

#include "grapnel/sdk/effects.hpp"

namespace grapnel::memory {
namespace {

constexpr size_t kMaskBits = 64;
// Stands for the hazards that found no bit of their own. Nothing tolerates it.
constexpr uint64_t kOverflow = uint64_t{1} << (kMaskBits - 1);
// To read a variable fails until it is initialized. So a fetch that reads none, or that first asks
// whether it may, could be the initializer.
constexpr uint64_t kReadsVariable = kOverflow >> 1;
constexpr uint64_t kAsksIfInitialized = kOverflow >> 2;
constexpr size_t kFreeBits = kMaskBits - 3;

bool IsHazard(Node node) {
  return functions::MattersIfRun(node) || node.op() == "_Feed" ||
         node.is("Placeholder", "PlaceholderV2", "_Arg", "_Retval");
}

uint64_t UseOfVariables(Node node) {
  if (node.is("VarIsInitializedOp", "IsVariableInitialized")) return kAsksIfInitialized;
  const auto is_reference = [](Output input) { return IsRef(input.type()); };
  const bool reads =
      !functions::LeavesTrace(node) &&
      (node.has(GRAPNEL_TRAIT_READS) || std::ranges::any_of(node.inputs(), is_reference));
  return reads ? kReadsVariable : 0;
}

// The kept nodes that could come to wait for something. That leaves out the variables, initializers
// and savers of a MetaGraph, of which there are hundreds.
std::vector<Node> FindFetches(const std::vector<Node>& nodes, const Timeline& run) {
  NodeMap<bool> is_affected;
  for (const grapnel_step& step : run.steps) {
    is_affected[Node(step.node)] = (step.flags & GRAPNEL_COST_PERSISTENT) == 0;
  }
  std::vector<Node> fetches;
  for (const Node node : nodes) {
    for (const Node source : Predecessors(node)) {
      if (is_affected[source]) is_affected[node] = true;
    }
    if (is_affected[node] && node.is_kept()) fetches.push_back(node);
  }
  return fetches;
}

// Nodes that the same fetches need get the same key, so that their hazards can share a bit.
NodeMap<uint64_t> GroupByFetches(const std::vector<Node>& nodes, const std::vector<Node>& fetches) {
  NodeMap<uint64_t> keys;
  if (fetches.size() > kMaskBits) {
    for (const Node node : nodes) keys[node] = node.index() + uint64_t{1};
    return keys;
  }
  for (size_t i = 0; i < fetches.size(); ++i) keys[fetches[i]] = uint64_t{1} << i;
  for (size_t i = nodes.size(); i-- > 0;) {
    const uint64_t key = keys[nodes[i]];
    for (const Node source : Predecessors(nodes[i])) keys[source] |= key;
  }
  return keys;
}

}  // namespace

NodeMap<Hazards> FindHazards(Graph graph, const Timeline& run) {
  NodeMap<Hazards> hazards;
  // The results of a function are its fetches: TensorFlow may inline it, and prune those not read.
  const NodeSet prunable(graph.is_function() ? functions::FindPrunableEffects(graph)
                                             : std::vector<Node>());
  if (graph.is_function() && prunable.size() == 0) return hazards;
  const std::vector<Node> nodes = graph.Nodes().list();
  const std::vector<Node> fetches = graph.is_function() ? graph.results() : FindFetches(nodes, run);
  NodeMap<uint64_t> keys = GroupByFetches(nodes, fetches);
  NodeMap<bool> is_run;
  for (const grapnel_step& step : run.steps) is_run[Node(step.node)] = true;

  std::map<uint64_t, uint64_t> bits;
  for (const Node node : nodes) {
    uint64_t brought = is_run[node] && !graph.is_function() ? UseOfVariables(node) : 0;
    if (is_run[node] && (graph.is_function() ? prunable.contains(node) : IsHazard(node))) {
      const uint64_t unused = bits.size() < kFreeBits ? uint64_t{1} << bits.size() : kOverflow;
      brought |= bits.try_emplace(keys[node], unused).first->second;
    }
    for (const Node source : Predecessors(node)) brought |= hazards[source].brought;
    hazards[node].brought = brought;
  }
  for (const Node fetch : fetches) {
    const uint64_t brought = hazards[fetch].brought;
    const uint64_t refused = (brought & kAsksIfInitialized) != 0 ? kReadsVariable : 0;
    hazards[fetch].tolerated = brought & ~(kOverflow | refused);
  }
  for (size_t i = nodes.size(); i-- > 0;) {
    const uint64_t tolerated = hazards[nodes[i]].tolerated;
    for (const Node source : Predecessors(nodes[i])) hazards[source].tolerated &= tolerated;
  }
  return hazards;
}

}  // namespace grapnel::memory
