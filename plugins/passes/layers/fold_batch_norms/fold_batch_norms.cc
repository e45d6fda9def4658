// Folds what scales and shifts each channel into the convolution or product before it.
//
//   FusedBatchNormV3(Conv2D(x, w), ...)           ->  BiasAdd(Conv2D(x, w * s), b)
//   Add(Mul(BiasAdd(MatMul(x, w), c), s), b)      ->  BiasAdd(MatMul(x, w * s), c * s + b)
//   Mul(Concat(Conv2D(x, v), Conv2D(y, w)), s)    ->  Concat(Conv2D(x, v * s0), Conv2D(y, w * s1))
//
// Each channel of such an op is a sum over weights of its own, so scaling the channel is scaling
// those weights. A whole chain is composed first, in double precision, and the weights are read
// once. The result may differ in rounding, in the sign of a zero and in where it overflows.
//
// A chain ends at a tensor that anything else needs. It stays if the weights or the bias would not
// fit their type, if it cancels a large offset before it rounds, if a quantizer reads its result,
// or if copies of shared weights would grow the file.
//
// activations.cc and norms.cc have the folds for arithmetic that follows no such op.
#include <algorithm>
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/forms.hpp>
#include <map>

#include "chains.h"
#include "forward.h"
#include "quantized.h"
#include "weights.h"

namespace grapnel::batch_norms {
namespace {

using layers::CopyWithInput;
using Scale = std::vector<double>;

// One linear op of a fold, and the factor for each of its channels.
struct Part {
  const Chain* chain;
  Scale scale;
  // The largest of its channels' `Affine::offset`.
  double offset;
};

struct Fold {
  const Chain* chain;
  std::vector<Part> parts;
  Affine total;
};

Fold Compose(const Chain& chain, const std::vector<Chain>& chains) {
  Fold fold = {&chain, {}, chain.linear ? chain.affine : Affine(0)};
  for (const size_t index : chain.branches) fold.total.Append(chains[index].affine);
  if (!chain.linear) fold.total.Then(chain.affine);
  size_t start = 0;
  const auto add_part = [&](const Chain& own) {
    const auto count = static_cast<size_t>(own.channels.count());
    const auto scale = std::span(fold.total.scale).subspan(start, count);
    const double offset = std::ranges::max(std::span(fold.total.offset).subspan(start, count));
    fold.parts.push_back({&own, Scale(scale.begin(), scale.end()), offset});
    start += count;
  };
  if (chain.linear) add_part(chain);
  for (const size_t index : chain.branches) add_part(chains[index]);
  return fold;
}

// Why the folded form would be less accurate than the chain, or empty.
std::string_view Inaccuracy(const Fold& fold) {
  // The new product is the result less the offset, and must overflow only where that nearly does.
  constexpr double kLargestHalfOffset = 1024;
  if (!AreFinite(fold.total.scale)) return "the product of its scales is not finite";
  for (const Part& part : fold.parts) {
    const layers::Linear& linear = *part.chain->linear;
    if (layers::IsLargeOffset(linear, part.offset, part.scale))
      return "it cancels a large offset, and a fold would lose the digits that are left";
    if (linear.weights.type() == DType::kHalf && part.offset > kLargestHalfOffset)
      return "the scaled product could overflow a half before its offset is added";
  }
  return {};
}

// The scaled forms of the weights. Ops that scale shared weights alike go on sharing them.
class Variants {
 public:
  explicit Variants(int64_t max_growth_bytes) : max_growth_bytes_(max_growth_bytes) {}

  void Announce(const Part& part) {
    if (IsUnscaled(part)) return;
    Entry& entry = EntryOf(part);
    if (entry.scaled.empty())
      entry.other_readers = Source(part).use_count() + Source(part).is_kept();
    --entry.other_readers;
    entry.scaled[KeyOf(part)];
  }

  // After every part is announced.
  bool AreAffordable(const Part& part) {
    if (IsUnscaled(part) || IsQuantized(part)) return true;
    const Entry& entry = EntryOf(part);
    const Tensor weights = part.chain->linear->weights;
    const auto forms = static_cast<double>(entry.scaled.size());
    const int64_t freed = entry.other_readers > 0 ? 0 : weights.stored();
    const double growth =
        forms * static_cast<double>(weights.elements()) - static_cast<double>(freed);
    return growth * static_cast<double>(SizeOf(weights.type())) <=
           static_cast<double>(max_growth_bytes_);
  }

  // None if they would not fit their type.
  Output Make(const Part& part) {
    if (IsUnscaled(part)) return Source(part);
    if (IsQuantized(part)) return ScaleDecodedWeights(*part.chain->linear, part.scale);
    Node& scaled = EntryOf(part).scaled[KeyOf(part)];
    if (!scaled.alive()) {
      const Tensor weights = ScaleWeights(*part.chain->linear, part.scale);
      if (weights) scaled = Builder(part.chain->head).Const(weights);
    }
    return scaled.alive() ? scaled : Node();
  }

 private:
  using Key = std::pair<int64_t, Scale>;
  struct Entry {
    size_t other_readers = 0;
    std::map<Key, Node> scaled;
  };

  static bool IsUnscaled(const Part& part) {
    return std::ranges::all_of(part.scale, [](double factor) { return factor == 1; });
  }
  static Node Source(const Part& part) {
    return part.chain->head.input(part.chain->linear->weights_slot).node();
  }
  static bool IsQuantized(const Part& part) { return Source(part).is("Dequantize"); }
  static Key KeyOf(const Part& part) { return {part.chain->linear->run, part.scale}; }
  Entry& EntryOf(const Part& part) { return entries_[Source(part)]; }

  int64_t max_growth_bytes_;
  std::map<Node, Entry> entries_;
};

Output Carry(Output value, std::span<const Node> carriers) {
  for (const Node carrier : carriers) value = CopyWithInput(carrier, 0, value);
  return value;
}

// The value at the head of the chain, from new weights. None if they would not fit.
Output ScaleHead(const Fold& fold, Variants& variants) {
  const Chain& chain = *fold.chain;
  std::vector<Output> values;
  for (const Part& part : fold.parts) {
    const Output weights = variants.Make(part);
    if (!weights) return {};
    const Output scaled =
        CopyWithInput(part.chain->head, part.chain->linear->weights_slot, weights);
    if (chain.linear) return scaled;
    values.push_back(Carry(scaled, part.chain->carriers));
  }
  values.push_back(chain.head.inputs().back());
  return Builder(chain.head).Copy(chain.head, values);
}

// The ways to add a bias, best first. Runtimes fuse the first with the op before it, which not
// every op can bear, and they fuse the last with none.
enum class BiasPlace : uint8_t { kAtHead, kAtEnd, kSubtracted };

// The value at the end of the chain, or none if it cannot be spelt so.
Output Finish(const Chain& chain, Output head, Tensor bias, BiasPlace place) {
  const Builder build(chain.end);
  const auto carriers = std::span(chain.carriers).first(chain.carriers_before_end);
  if (!bias) return Carry(head, carriers);
  const Channels& channels = place == BiasPlace::kAtEnd ? chain.last_channels : chain.channels;
  switch (place) {
    case BiasPlace::kAtHead:
      return Carry(layers::AddBias(build, head, bias, channels.rank, channels.axis), carriers);
    case BiasPlace::kAtEnd:
      if (channels.dims.size() != 1) return {};
      return layers::AddBias(build, Carry(head, carriers), bias, channels.rank, channels.axis);
    case BiasPlace::kSubtracted:
      std::vector<int64_t> dims(-channels.axis, 1);
      dims[0] = bias.elements();
      const Tensor negated = Evaluate("Neg", {bias.Reshaped(dims)});
      return negated ? Carry(build.Op("Sub", {head, build.Const(negated)}), carriers) : Output();
  }
  return {};
}

// Takes the first spelling that every later reader can take.
bool Apply(const Fold& fold, Variants& variants, Context context) {
  const Chain& chain = *fold.chain;
  const Tensor bias = MakeVector(chain.head.output().type(), fold.total.shift);
  const Output head = bias ? ScaleHead(fold, variants) : Output();
  if (!head)
    return context.Decline(chain.end, "the weights or the bias are too large or too small to fold");
  std::string_view objection;
  for (const BiasPlace place : {BiasPlace::kAtHead, BiasPlace::kAtEnd, BiasPlace::kSubtracted}) {
    Trial trial;
    const Output value = Finish(chain, head, fold.total.Shifts() ? bias : Tensor(), place);
    if (!value) continue;
    objection = forms::Objection(chain.end, {value});
    if (objection.empty()) {
      trial.Keep();
      return chain.end.graph().Replace(chain.end, value);
    }
    if (IsOneBias(chain)) break;
  }
  return context.Decline(chain.end, objection);
}

const char* CounterOf(const Fold& fold) {
  if (!fold.chain->linear) return "folded through a concat";
  return fold.total.Scales() ? "folded into weights" : "folded into a bias";
}

struct FoldBatchNorms {
  static constexpr auto kName = "fold_batch_norms";
  static constexpr auto kSummary =
      "Folds batch norms and other per-channel arithmetic into convolutions and products.";

  void Describe(Options& options) {
    options.Add("max_growth_bytes", max_growth_bytes,
                "The most that scaled copies of one shared weight may add to the file.", 0,
                kMaxTensorBytes);
  }

  void Run(Graph graph, Context context) const {
    // First, since it leaves biases for the chains to merge.
    FoldAfterActivations(graph, context);
    FoldChains(graph, context);
    FoldIntoNorms(graph, context);
  }

  void FoldChains(Graph graph, Context context) const {
    const std::vector<Chain> chains = FindChains(graph);
    std::vector<Fold> folds;
    Variants variants(max_growth_bytes);
    for (const Chain& chain : chains) {
      if (chain.is_branch || !IsWorthFolding(chain)) continue;
      if (forms::MustKeepBits(chain.end, context)) continue;
      Fold fold = Compose(chain, chains);
      if (const std::string_view why = Inaccuracy(fold); !why.empty()) {
        context.Decline(chain.end, why);
        continue;
      }
      for (const Part& part : fold.parts) variants.Announce(part);
      folds.push_back(std::move(fold));
    }
    const auto is_affordable = [&](const Part& part) { return variants.AreAffordable(part); };
    for (const Fold& fold : folds) {
      if (!std::ranges::all_of(fold.parts, is_affordable)) {
        context.Decline(fold.chain->end, "scaled copies of the weights would grow the file");
      } else if (Apply(fold, variants, context)) {
        context.Count(CounterOf(fold));
      }
    }
  }

  int64_t max_growth_bytes = 64 << 10;
};

}  // namespace
}  // namespace grapnel::batch_norms

GRAPNEL_PLUGIN("fold_batch_norms", "1.0", grapnel::batch_norms::FoldBatchNorms)
