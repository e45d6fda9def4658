// Changes the order of axes in which the ops between transposes work, so that the transposes
// cancel.
//
//   Transpose(Pad(Relu(Transpose(x, p) * s), a), inverse of p)   ->  Pad(Relu(x * s'), a')
//
// A converter from a channels-first framework wraps every convolution in such a pair. Each op of
// members.cc computes the same elements in any order of axes, given its constants and arguments in
// that order. A whole zone (zone.h) changes at once, and only if that leaves no more transposes and
// no more elements to transpose, and fewer of one: so the pass comes to an end.
//
// A reduction may add in another order, and a kernel may treat the last few elements of a tensor
// differently from the rest. Such ops stay as they are ahead of a quantizer.
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/kernels.hpp>

#include "zone.h"

namespace grapnel::transposes {
namespace {

// Transpose(value, permutation), merged with a transpose that makes `value`.
Output Transposed(Builder build, Output value, Ints permutation) {
  const std::optional<Ints> inner = PermutationOf(value.node());
  if (inner && inner->size() == permutation.size()) {
    value = value.node().input(0);
    permutation = Permuted(*inner, permutation);
  }
  if (IsIdentity(permutation)) return value;
  return build.Op("Transpose", {value, build.Ints(permutation)});
}

// Each member in turn becomes a transpose of its copy, which the next copies read across. So every
// step keeps every value, and only the transposes on the border are left.
bool Reorder(const Zone& zone, const Ints& permutation, Roster& roster, Context context) {
  Trial trial;
  const Ints inverse = Inverse(permutation);
  std::map<Output, Output> reordered;
  for (const Member& member : zone.members()) {
    const Node node = member.node();
    if (!node.alive()) continue;
    if (!kernels::IsExact(node) && forms::MustKeepBits(node, context)) return false;
    const Builder build(node);
    std::vector<Output> inputs = node.inputs();
    for (const size_t slot : member.operands()) {
      Output& operand = reordered[inputs[slot]];
      if (!operand.node().alive()) operand = Transposed(build, inputs[slot], inverse);
      inputs[slot] = operand;
    }
    const Node copy = member.Rebuild(std::move(inputs), permutation);
    if (!copy) return false;
    roster.Take(copy);
    const Ints back = member.ResultPermutation(permutation);
    std::vector<Output> results = copy.outputs();
    for (Output& result : results) {
      const bool is_needed = node.is_kept() || node.output(result.port()).use_count() > 0;
      result = is_needed ? Transposed(build, result, back) : Output();
    }
    if (const std::string_view objection = forms::Objection(node, results); !objection.empty())
      return context.Decline(node, objection);
    if (!node.graph().ReplaceOutputs(node, results)) return false;
  }
  for (const Node exit : zone.exits()) {
    const std::optional<Ints> own = PermutationOf(exit);
    if (own && !forms::Replace(exit, Transposed(Builder(exit), exit.input(0), *own), context))
      return false;
  }
  trial.Keep();
  return true;
}

// Tries the zones on both sides of each transpose. Returns whether the graph changed.
bool Sweep(Graph graph, Context context) {
  bool changed = false;
  Roster roster;
  for (const Node transpose : graph.NodesWithOp("Transpose")) {
    const int rank = transpose.output().facts().rank();
    if (rank < 2 || rank > kernels::kMaxBroadcastRank) continue;
    std::vector<Node> neighbours = {transpose.input(0).node()};
    for (const Use& use : transpose.uses()) neighbours.push_back(use.reader);
    for (const Node neighbour : neighbours) {
      const std::optional<Member> seed = roster.Enlist(neighbour, rank);
      if (!seed) continue;
      const Zone zone(*seed, rank, roster);
      const std::optional<Ints> permutation = zone.BestPermutation();
      if (!permutation || !Reorder(zone, *permutation, roster, context)) continue;
      context.Count("ops reordered", std::ssize(zone.members()));
      changed = true;
    }
  }
  return changed;
}

struct SinkTransposes {
  static constexpr auto kName = "sink_transposes";
  static constexpr auto kSummary =
      "Moves transposes through element-wise ops, pads, joins and reductions until they cancel.";

  void Run(Graph graph, Context context) const {
    while (Sweep(graph, context)) {
    }
  }
};

}  // namespace
}  // namespace grapnel::transposes

GRAPNEL_PLUGIN("sink_transposes", "1.0", grapnel::transposes::SinkTransposes)
