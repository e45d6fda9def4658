// The decoders of connectionist temporal classification (CTC).
#include <deque>
#include <map>

#include "families.h"

namespace grapnel::kernels {
namespace {

// Of the logarithm of a probability.
constexpr double kImpossible = -HUGE_VAL;
constexpr size_t kMostPrefixes = 1 << 22;

double LogSum(double a, double b) {
  if (a == kImpossible || b == kImpossible) return std::max(a, b);
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

// Scores of shape [time, batch, classes], and how many steps each sequence has.
struct Sequences {
  explicit Sequences(EvalCall call)
      : scores(Load<double>(call.input(0), 3)),
        lengths(LoadIndices(call.input(1), scores.dim(0) + 1, 1)) {
    Expect(lengths.size == scores.dim(1) && scores.size > 0);
    for (const double score : scores) Expect(score < HUGE_VAL);
  }
  std::span<const double> at(int64_t time, int64_t sequence) const {
    const int64_t classes = scores.dim(2);
    return {&scores[(time * lengths.size + sequence) * classes], static_cast<size_t>(classes)};
  }

  Array<const double> scores;
  Indices lengths;
};

// As a sparse tensor, at `port` and at the two ports that each lie `step` further.
void GiveLabels(EvalCall call, size_t port, size_t step, const std::vector<Dims>& sequences) {
  Dims indices, labels;
  int64_t longest = 0;
  for (int64_t row = 0; const Dims& sequence : sequences) {
    for (int64_t i = 0; i < std::ssize(sequence); ++i) indices.insert(indices.end(), {row, i});
    labels.insert(labels.end(), sequence.begin(), sequence.end());
    longest = std::max(longest, std::ssize(sequence));
    ++row;
  }
  Give(call, port, Tensor::Of<int64_t>({std::ssize(labels), 2}, indices));
  GiveVector(call, port + step, labels);
  GiveVector(call, port + 2 * step, {std::ssize(sequences), longest});
}

void GreedyDecoder(EvalCall call) {
  const Sequences input(call);
  const int64_t classes = input.scores.dim(2);
  const auto blank =
      static_cast<int64_t>(Need(AxisIn(call.attr("blank_index").integer(), classes)));
  const bool merges = call.attr("merge_repeated").boolean();
  std::vector<Dims> labels(input.lengths.size);
  const Array<double> costs = Cleared<double>({input.lengths.size, 1});
  for (int64_t i = 0; i < costs.size; ++i) {
    for (int64_t time = 0, previous = -1; time < input.lengths[i]; ++time) {
      const auto scores = input.at(time, i);
      const int64_t best = std::ranges::max_element(scores) - scores.begin();
      costs[i] -= scores[best];
      if (best != blank && !(merges && best == previous)) labels[i].push_back(best);
      previous = best;
    }
  }
  GiveLabels(call, 0, 1, labels);
  Give(call, 3, costs);
}

// Prefix search. The last class is the blank.
class BeamSearch {
 public:
  explicit BeamSearch(size_t width) : width_(width) {
    beam_.push_back(&prefixes_.emplace_back(Prefix{.now = {0, 0, kImpossible}}));
  }

  void Step(std::span<const double> scores) {
    double total = kImpossible;
    for (const double score : scores) total = LogSum(total, score);
    Expect(total > kImpossible);
    const std::vector<Prefix*> previous = std::exchange(beam_, {});
    for (Prefix* prefix : previous) prefix->before = prefix->now;
    for (Prefix* prefix : previous) {
      Odds& now = prefix->now;
      if (const Prefix* parent = prefix->parent) {
        if (parent->is_live()) now.label = LogSum(now.label, parent->Before(prefix->label));
        now.label += scores[prefix->label] - total;
      }
      now.blank = prefix->before.total + scores.back() - total;
      now.total = LogSum(now.blank, now.label);
      Insert(prefix);
    }
    for (Prefix* prefix : previous) {
      if (!Admits(prefix->before.total)) continue;
      for (int64_t label = 0; label + 1 < std::ssize(scores); ++label) {
        Extend(*prefix, label, prefix->Before(label) + scores[label] - total);
      }
    }
  }

  // The labels and the log probability of the path of this rank.
  std::pair<Dims, double> Path(size_t rank, bool merges) const {
    Expect(rank < beam_.size());
    Dims labels;
    for (const Prefix* prefix = beam_[rank]; prefix->parent != nullptr; prefix = prefix->parent) {
      if (!merges || labels.empty() || labels.back() != prefix->label)
        labels.push_back(prefix->label);
    }
    std::ranges::reverse(labels);
    return {labels, beam_[rank]->now.total};
  }

 private:
  // Log probabilities of a prefix: in all, ending in a blank, and ending in its label.
  struct Odds {
    double total = kImpossible;
    double blank = kImpossible;
    double label = kImpossible;
  };
  struct Prefix {
    bool is_live() const { return now.total > kImpossible; }
    // A label is repeated only after a blank.
    double Before(int64_t next) const { return next == label ? before.blank : before.total; }

    Prefix* parent = nullptr;
    int64_t label = -1;
    Odds now;
    Odds before;
    std::map<int64_t, Prefix*> children;
  };

  bool Admits(double odds) const {
    return odds > kImpossible && (beam_.size() < width_ || odds > beam_.back()->now.total);
  }

  void Insert(Prefix* prefix) {
    const auto odds = [](const Prefix* each) { return each->now.total; };
    beam_.insert(std::ranges::upper_bound(beam_, odds(prefix), std::greater(), odds), prefix);
  }

  void Extend(Prefix& parent, int64_t label, double odds) {
    const auto found = parent.children.find(label);
    Prefix* child = found != parent.children.end() ? found->second : nullptr;
    if (child != nullptr && child->is_live()) return;
    if (!Admits(odds)) {
      if (child != nullptr) child->before = {};
      return;
    }
    if (child == nullptr) {
      Expect(prefixes_.size() < kMostPrefixes);
      child = parent.children[label] = &prefixes_.emplace_back(Prefix{&parent, label});
    }
    if (beam_.size() == width_) {
      beam_.back()->now = {};
      beam_.pop_back();
    }
    child->now = {odds, kImpossible, odds};
    Insert(child);
  }

  size_t width_;
  std::deque<Prefix> prefixes_;
  // The likeliest first.
  std::vector<Prefix*> beam_;
};

void BeamSearchDecoder(EvalCall call) {
  const Sequences input(call);
  const int64_t width = call.attr("beam_width").integer();
  const auto paths = static_cast<int64_t>(call.output_count() / 3);
  Expect(paths > 0 && width >= paths);
  Work({input.scores.size, width, std::max(width, kElementSteps * 8)});
  const Array<double> odds = New<double>({input.lengths.size, paths});
  std::vector labels(paths, std::vector<Dims>(input.lengths.size));
  for (int64_t i = 0; i < input.lengths.size; ++i) {
    BeamSearch search(width);
    for (int64_t time = 0; time < input.lengths[i]; ++time) search.Step(input.at(time, i));
    for (int64_t path = 0; path < paths; ++path) {
      std::tie(labels[path][i], odds[i * paths + path]) =
          search.Path(path, call.attr("merge_repeated").boolean());
    }
  }
  for (int64_t path = 0; path < paths; ++path) GiveLabels(call, path, paths, labels[path]);
  Give(call, 3 * paths, odds);
}

constexpr EvalRule kDecodingRules[] = {
    {"CTCBeamSearchDecoder", Checked<BeamSearchDecoder>},
    {"CTCGreedyDecoder", Checked<GreedyDecoder>},
};

}  // namespace

constinit const Evaluators kDecoding = {"run_decoding", "The decoders of CTC.", kDecodingRules};

}  // namespace grapnel::kernels
