#include "chains.h"

#include <algorithm>
#include <map>

#include "quantized.h"

namespace grapnel::batch_norms {
namespace {

// A constant of a few bytes may claim any shape, and a chain holds numbers for every channel.
constexpr int64_t kMaxSparseChannels = 1 << 12;

// A reshape keeps the order of elements, so the channels stay last if some last axes hold as many.
std::optional<Channels> AfterReshape(Node reshape, const Channels& before) {
  if (before.axis != -1) return std::nullopt;
  const Shape shape = reshape.output().shape();
  Channels after = {.rank = shape.rank(), .dims = {}};
  Dim count = 1;
  for (int axis = shape.rank(); axis-- > 0 && shape[axis].known();) {
    after.dims.insert(after.dims.begin(), shape[axis].value());
    count = count * shape[axis];
    if (count == before.count()) return after;
  }
  return std::nullopt;
}

// The end of an atrous convolution.
bool KeepsChannels(Node batch_to_space, const Channels& channels) {
  const auto block = batch_to_space.input(1).facts().ints();
  const auto crops = batch_to_space.input(2).facts().values();
  const int axis = batch_to_space.input(0).facts().rank() + channels.axis;
  if (!block || axis < 1 || channels.dims.size() != 1) return false;
  if (std::cmp_greater(axis, block->size())) return true;
  return (*block)[axis - 1] == 1 && crops && crops->size() == 2 * block->size() &&
         (*crops)[2 * axis - 2] == 0 && (*crops)[2 * axis - 1] == 0;
}

std::optional<Channels> AfterCarrier(Node node, const Channels& before) {
  if (node.is("Reshape", "Squeeze", "ExpandDims")) return AfterReshape(node, before);
  if (node.is("BatchToSpaceND") && KeepsChannels(node, before)) return before;
  if (node.is("BatchToSpace") && before.axis == -1 && before.dims.size() == 1) return before;
  return std::nullopt;
}

// One node that scales or shifts, or several that mixed precision has put between two casts.
struct Run {
  std::vector<Node> nodes;
  Affine affine;
};

// The casts must end in the type that they began with: a result in the wider one has more digits
// than a fold would give it.
std::optional<Run> AsRun(Node first, Node value, const Channels& channels) {
  if (auto step = AsAffine(first, value, channels)) return Run{{first}, *std::move(step)};
  const DType narrow = value.output().type();
  if (!first.is("Cast") || SizeOf(narrow) != 2 || first.output().type() != DType::kFloat)
    return std::nullopt;
  Run run = {{first}, Affine(channels.count())};
  while (const Node reader = layers::OnlyReader(run.nodes.back())) {
    const auto step = AsAffine(reader, run.nodes.back(), channels);
    run.nodes.push_back(reader);
    if (!step) break;
    run.affine.Then(*step);
  }
  const Node last = run.nodes.back();
  const bool narrows =
      last.is("Cast") && last.output().type() == narrow && !last.attr("Truncate").boolean();
  return narrows && run.nodes.size() > 2 ? std::optional(std::move(run)) : std::nullopt;
}

// Where a walk from a chain's head stopped.
struct Tail {
  size_t chain = 0;
  Node node;
  Channels channels;
};

// Fills in the steps and carriers of `chain`.
Tail Follow(Chain& chain, size_t index) {
  chain.end = chain.head;
  chain.affine = Affine(chain.channels.count());
  Tail tail = {index, chain.head, chain.channels};
  while (Node reader = layers::OnlyReader(tail.node)) {
    if (const auto run = AsRun(reader, tail.node, tail.channels)) {
      chain.affine.Then(run->affine);
      chain.steps.insert(chain.steps.end(), run->nodes.begin(), run->nodes.end());
      reader = run->nodes.back();
      chain.end = reader;
      chain.last_channels = tail.channels;
      chain.carriers_before_end = chain.carriers.size();
    } else if (auto moved = AfterCarrier(reader, tail.channels)) {
      tail.channels = std::move(*moved);
      chain.carriers.push_back(reader);
    } else {
      break;
    }
    tail.node = reader;
  }
  return tail;
}

Chain StartAt(const layers::Linear& linear) {
  Chain chain;
  chain.head = linear.node;
  chain.linear = linear;
  chain.channels = {linear.rank, {linear.channels}, linear.axis};
  return chain;
}

// The chain that starts at `concat`, if it joins the channels of these tails and nothing else.
std::optional<Chain> Join(Node concat, const std::map<Node, Tail>& tails) {
  Chain chain;
  chain.head = concat;
  chain.channels.dims = {0};
  const Dim axis = concat.input(concat.input_count() - 1).facts().scalar();
  if (!axis.known() || !concat.is_rewritable()) return std::nullopt;
  const int rank = concat.output().facts().rank();
  for (size_t slot = 0; slot + 1 < concat.input_count(); ++slot) {
    const auto found = tails.find(concat.input(slot).node());
    if (found == tails.end()) return std::nullopt;
    const Channels& channels = found->second.channels;
    const bool is_along = axis == channels.axis || (rank > 0 && axis == rank + channels.axis);
    if (!is_along || channels.dims.size() != 1) return std::nullopt;
    chain.branches.push_back(found->second.chain);
    chain.channels.rank = std::max(channels.rank, rank);
    chain.channels.axis = channels.axis;
    chain.channels.dims[0] += channels.dims[0];
  }
  return chain;
}

}  // namespace

bool IsOneBias(const Chain& chain) {
  return chain.steps.size() == 1 && !chain.affine.Scales() &&
         chain.steps[0].is("Add", "AddV2", "Sub", "BiasAdd");
}

bool IsWorthFolding(const Chain& chain) {
  if (!IsOneBias(chain)) return !chain.steps.empty();
  const Node step = chain.steps[0];
  // A BiasAdd right after the op is what runtimes fuse. A scalar is cheaper as it is.
  const Tensor addend =
      step.input(1).constant() ? step.input(1).constant() : step.input(0).constant();
  return chain.channels.axis == -1 && chain.channels.rank >= 2 && chain.affine.Shifts() &&
         addend.elements() == chain.channels.count() &&
         (!step.is("BiasAdd") || chain.carriers_before_end > 0);
}

std::vector<Chain> FindChains(Graph graph) {
  std::vector<Chain> chains;
  std::map<Node, Tail> joined;
  for (const layers::Linear& linear : layers::FindLinears(graph)) {
    if (linear.channels > std::max(kMaxSparseChannels, linear.weights.stored())) continue;
    Chain chain = StartAt(linear);
    const Tail tail = Follow(chain, chains.size());
    const bool is_joined = layers::OnlyReader(tail.node).is("ConcatV2");
    if (is_joined) joined.emplace(tail.node, tail);
    if (is_joined || IsWorthFolding(chain)) chains.push_back(std::move(chain));
  }
  for (layers::Linear& linear : FindQuantizedLinears(graph)) {
    if (linear.channels > std::max(kMaxSparseChannels, linear.weights.stored())) continue;
    Chain chain = StartAt(linear);
    Follow(chain, chains.size());
    // The fold leaves a Mul and a bias, and must not add an op.
    if (chain.steps.size() < 2 || !DecodeWeights(linear)) continue;
    chain.linear = linear;
    chains.push_back(std::move(chain));
  }
  if (joined.empty()) return chains;
  for (const Node concat : graph.NodesWithOp("ConcatV2")) {
    std::optional<Chain> chain = Join(concat, joined);
    if (!chain) continue;
    Follow(*chain, chains.size());
    if (!chain->affine.Scales()) continue;
    for (const size_t branch : chain->branches) chains[branch].is_branch = true;
    chains.push_back(std::move(*chain));
  }
  return chains;
}

}  // namespace grapnel::batch_norms
