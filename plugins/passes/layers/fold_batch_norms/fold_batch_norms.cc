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
// fit their type, or if copies of shared weights would grow the file.
#include <algorithm>
#include <grapnel/plugin.hpp>
#include <map>

#include "chains.h"
#include "weights.h"

namespace grapnel::batch_norms {
namespace {

using layers::CopyWithInput;
using Scale = std::vector<double>;

// One linear op of a fold, and the factor for each of its channels.
struct Part {
  const Chain* chain;
  Scale scale;
};

struct Fold {
  const Chain* chain;
  std::vector<Part> parts;
  Affine total;
};

Fold Compose(const Chain& chain, const std::vector<Chain>& chains) {
  if (chain.linear) return {&chain, {{&chain, chain.affine.scale}}, chain.affine};
  Fold fold = {&chain, {}, Affine(0)};
  for (const size_t index : chain.branches) {
    const Affine& own = chains[index].affine;
    fold.total.scale.insert(fold.total.scale.end(), own.scale.begin(), own.scale.end());
    fold.total.shift.insert(fold.total.shift.end(), own.shift.begin(), own.shift.end());
  }
  fold.total.Then(chain.affine);
  auto next = fold.total.scale.begin();
  for (const size_t index : chain.branches) {
    const int64_t count = chains[index].channels.count();
    fold.parts.push_back({&chains[index], Scale(next, next + count)});
    next += count;
  }
  return fold;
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
    if (IsUnscaled(part)) return true;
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
  static Key KeyOf(const Part& part) { return {part.chain->linear->run, part.scale}; }
  Entry& EntryOf(const Part& part) { return entries_[Source(part)]; }

  int64_t max_growth_bytes_;
  std::map<Node, Entry> entries_;
};

Output Carry(Output value, std::span<const Node> carriers) {
  for (const Node carrier : carriers) value = CopyWithInput(carrier, 0, value);
  return value;
}

// The value at the end of the chain, from new weights. None if a constant would not fit.
Output Build(const Fold& fold, Variants& variants) {
  const Chain& chain = *fold.chain;
  const Tensor bias = MakeVector(chain.head.output().type(), fold.total.shift);
  if (!bias) return {};
  std::vector<Output> values;
  for (const Part& part : fold.parts) {
    const Output weights = variants.Make(part);
    if (!weights) return {};
    const Output scaled =
        CopyWithInput(part.chain->head, part.chain->linear->weights_slot, weights);
    values.push_back(chain.linear ? scaled : Carry(scaled, part.chain->carriers));
  }
  Output value = values[0];
  if (!chain.linear) {
    values.push_back(chain.head.inputs().back());
    value = Builder(chain.head).Copy(chain.head, values);
  }
  if (fold.total.Shifts()) {
    value =
        layers::AddBias(Builder(chain.end), value, bias, chain.channels.rank, chain.channels.axis);
  }
  return Carry(value, std::span(chain.carriers).first(chain.carriers_before_end));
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
    const std::vector<Chain> chains = FindChains(graph);
    std::vector<Fold> folds;
    Variants variants(max_growth_bytes);
    for (const Chain& chain : chains) {
      if (chain.is_branch || !IsWorthFolding(chain)) continue;
      Fold fold = Compose(chain, chains);
      if (!AreFinite(fold.total.scale)) {
        context.Decline(chain.end, "the product of its scales is not finite");
        continue;
      }
      for (const Part& part : fold.parts) variants.Announce(part);
      folds.push_back(std::move(fold));
    }
    const auto is_affordable = [&](const Part& part) { return variants.AreAffordable(part); };
    for (const Fold& fold : folds) {
      const Node end = fold.chain->end;
      if (!std::ranges::all_of(fold.parts, is_affordable)) {
        context.Decline(end, "scaled copies of the weights would grow the file");
      } else if (const Output value = Build(fold, variants); !value) {
        context.Decline(end, "the folded weights or bias would not fit their type");
      } else if (graph.Replace(end, value)) {
        context.Count(CounterOf(fold));
      }
    }
  }

  int64_t max_growth_bytes = 64 << 10;
};

}  // namespace
}  // namespace grapnel::batch_norms

GRAPNEL_PLUGIN("fold_batch_norms", "1.0", grapnel::batch_norms::FoldBatchNorms)
