#include "host/interpreter/trials.h"

#include <algorithm>
#include <cmath>

#include "host/interpreter/numbers.h"

namespace grapnel::host {
namespace {

// The later ones are for fragments that are cheap.
constexpr Spread kSpreadsOfTrials[] = {
    Spread::kOrdinary, Spread::kSpecial, Spread::kLarge, Spread::kTies,    Spread::kSmall,
    Spread::kPositive, Spread::kSpecial, Spread::kTies,  Spread::kSpecial, Spread::kLarge};
constexpr size_t kSpreadsOfAll = 6;
constexpr int64_t kCheapWork = 100'000;
// Past this much, one trial that told is enough to screen an edit.
constexpr int64_t kWorkOfEdit = 4'000'000;
constexpr int64_t kWorkOfTrial = 500'000'000;
constexpr int64_t kIndexBound = 4;
// An error must be this many times what noise in the last bits does.
constexpr double kNoiseMargin = 8;

// The sizes that the facts leave open.
struct Geometry {
  enum Pattern { kEqual, kDistinct, kEvenAreOne, kOddAreOne };

  int64_t size = 3;
  Pattern pattern = kEqual;
  // Of a leaf whose rank is unknown.
  size_t rank = 2;
  // If not 0, the last size of a leaf of two or more axes, where that is open.
  int64_t last = 0;
};

double ToleranceFor(DType type, bool is_lenient) {
  const double epsilon = FloatFormatOf(type).value_or(FloatFormat{}).epsilon;
  // An attribute holds a float, so a rule on doubles may be only that exact.
  return std::max(is_lenient ? 3e-3 : epsilon < 1e-10 ? 1e-6 : 1e-4, 16 * epsilon);
}

// With each number moved by about as much as rounding does.
TensorPtr WithNoise(const TensorPtr& tensor, double sign, Random& random) {
  const std::optional<FloatFormat> format = FloatFormatOf(tensor->dtype);
  TensorPtr noisy =
      format ? Tensor::Allocate(tensor->dtype, tensor->shape(), tensor->stored) : nullptr;
  if (!noisy) return tensor;
  const double amplitude = sign * format->epsilon * (format->epsilon < 1e-4 ? 16 : 1.5);
  std::vector<double> numbers(tensor->stored * format->parts);
  ReadFloats(*tensor, 0, numbers);
  for (double& number : numbers) number *= 1 + amplitude * random.Signed();
  WriteFloats(numbers, 0, *noisy);
  return noisy;
}

class Trials {
 public:
  using Result = absl::StatusOr<std::optional<Counterexample>>;

  Trials(const Pairing& pairing, const Fragment& fragment, Inference& facts,
         Interpreter& interpreter, const TrialSettings& settings)
      : pairing_(pairing), fragment_(fragment), interpreter_(interpreter), settings_(settings) {
    for (const Fragment::Leaf& leaf : fragment.leaves) {
      const Facts* known = facts.Of(leaf.tensor);
      const bool is_handle = leaf.type == GRAPNEL_DT_RESOURCE;
      facts_.push_back(!is_handle ? known : known->held != nullptr ? known->held : &kNothingKnown);
      has_open_rank_ |= !facts_.back()->has_rank;
      has_open_sizes_ |= !facts_.back()->has_whole_shape();
    }
    for (const NodeId id : fragment.old_nodes) NoteSizesIn(pairing.before[id].constant());
    for (const NodeId id : fragment.new_nodes) NoteSizesIn(pairing.after[id].constant());
  }

  Result Run() {
    RETURN_IF_ERROR(MakePlans());
    int64_t elements = 0;
    for (const Facts* facts : facts_) {
      Dims known = facts->sizes;
      for (int64_t& size : known) size = IsKnown(size) ? size : 3;
      elements = std::max(elements, ElementCount(known).value_or(INT64_MAX));
    }
    const bool illustrates = settings_.purpose == TrialSettings::kIllustrate;
    if (settings_.purpose != TrialSettings::kConvict && elements > (illustrates ? 16 : 4096)) {
      // A window may not fit the smaller of these.
      for (const int64_t least : {3, 11}) {
        if (!Shrink(least)) break;
        Result result = TryGeometries();
        if (result.ok() && result->has_value() == illustrates) return result;
        if (absl::IsUnimplemented(result.status())) return result;
        if (!result.ok()) continue;
        // A constant may have been worked out from the true sizes.
        if (*result) settings_.first_spread = (*result)->spread;
        break;
      }
    }
    shrunk_.clear();
    return TryGeometries();
  }

 private:
  inline static const Facts kNothingKnown = {};

  // A size that a constant has or names is likely to be needed as it is.
  void NoteSizesIn(const Tensor* constant) {
    if (constant == nullptr) return;
    sizes_of_constants_.insert(constant->shape().begin(), constant->shape().end());
    const bool is_index =
        constant->dtype == GRAPNEL_DT_INT32 || constant->dtype == GRAPNEL_DT_INT64;
    for (int64_t i = 0; is_index && i < std::min<int64_t>(constant->stored, 8); ++i)
      named_sizes_.insert(constant->integer(i));
  }

  // Sizes keep their order and their parity. Returns whether any got smaller.
  bool Shrink(int64_t least) {
    shrunk_.clear();
    for (const Facts* facts : facts_) {
      named_sizes_.insert(facts->items.begin(), facts->items.end());
      for (const int64_t size : facts->sizes) shrunk_[size] = size;
    }
    bool any = false;
    for (auto& [size, smaller] : shrunk_) {
      if (size < least || sizes_of_constants_.contains(size) || named_sizes_.contains(size))
        continue;
      smaller = least + (size - least) % 2;
      least = smaller + 1;
      any |= smaller < size;
    }
    return any;
  }

  absl::Status MakePlans() {
    Request old_side = {.fetches = {fragment_.pair.before}, .within = &fragment_.old_nodes};
    Request new_side = {.fetches = {fragment_.pair.after}, .within = &fragment_.new_nodes};
    for (const Fragment::Leaf& leaf : fragment_.leaves) old_side.feeds.push_back(leaf.tensor);
    for (const TensorPair& pair : fragment_.handed) {
      old_side.fetches.push_back(pair.before);
      new_side.feeds.push_back(pair.after);
    }
    ASSIGN_OR_RETURN(old_plan_, Plan::Make(pairing_.before.graph, old_side));
    ASSIGN_OR_RETURN(new_plan_, Plan::Make(pairing_.after.graph, new_side));
    return absl::OkStatus();
  }

  // Until one is found that the old side takes.
  std::vector<Geometry> Guesses() const {
    std::vector<Geometry> guesses = {{}};
    if (!has_open_sizes_) return guesses;
    for (const size_t rank : {2, 4, 1, 3, 0, 5}) {
      for (const int64_t size : {3, 2, 8, 1}) guesses.push_back({size, Geometry::kEqual, rank});
      int count = 0;
      for (const int64_t last : sizes_of_constants_) {
        if (rank == 0 || last == 0 || last > 4096 || ++count > 4) continue;
        guesses.push_back({rank == 1 ? last : 8, Geometry::kEqual, rank, last});
      }
      if (!has_open_rank_) break;
    }
    guesses.push_back({32, Geometry::kEqual, 4, 3});
    guesses.erase(guesses.begin());
    return guesses;
  }

  Result TryGeometries() {
    started_at_ = interpreter_.work();
    work_of_trial_ = kWorkOfTrial * (settings_.purpose == TrialSettings::kConvict ? 4 : 1);
    told_ = 0;
    refusal_ = {};
    for (const Geometry& geometry : Guesses()) {
      for (size_t i = 0; i <= std::size(kSpreadsOfTrials) && !IsDone(i > kSpreadsOfAll); ++i) {
        const Spread spread = i == 0 ? settings_.first_spread : kSpreadsOfTrials[i - 1];
        if (i == 1 && spread == settings_.first_spread) continue;
        if (std::optional<Counterexample> found = Try(geometry, spread)) return found;
      }
      if (told_ > 0 && has_open_sizes_) return TryOtherSizes(geometry);
      if (told_ > 0 || IsDone(false)) break;
    }
    if (told_ > 0) return std::nullopt;
    return refusal_.ok() ? Declined("no trial gave a finite value") : refusal_;
  }

  Result TryOtherSizes(const Geometry& valid) {
    std::vector<Geometry> others = {{1, Geometry::kEqual, valid.rank, valid.last}};
    for (const auto pattern : {Geometry::kDistinct, Geometry::kEvenAreOne, Geometry::kOddAreOne})
      others.push_back({valid.size, pattern, valid.rank, valid.last});
    for (size_t rank = 0; has_open_rank_ && rank <= 4; ++rank)
      others.push_back({2, Geometry::kEqual, rank});
    for (const Geometry& geometry : others) {
      if (IsDone(false)) break;
      if (std::optional<Counterexample> found = Try(geometry, Spread::kOrdinary)) return found;
    }
    return std::nullopt;
  }

  bool IsDone(bool is_extra) const {
    const int64_t work = interpreter_.work() - started_at_;
    if (absl::IsUnimplemented(refusal_) ||
        (fragment_.leaves.empty() && (told_ > 0 || !refusal_.ok())))
      return true;
    if (told_ == 0)
      return absl::IsResourceExhausted(refusal_) || work > work_of_trial_ ||
             (is_extra && work > kCheapWork);
    return settings_.purpose != TrialSettings::kConvict &&
           work > (is_extra ? kCheapWork : kWorkOfEdit);
  }

  absl::StatusOr<Interpreter::Values> Seed(const Geometry& geometry, Spread spread) {
    // By symbol, or by axis where the rank is unknown.
    std::map<grapnel_dim, int64_t> chosen;
    const auto size_of = [&](grapnel_dim dim, bool is_last, bool is_open = false) {
      if (IsKnown(dim) && !is_open) return shrunk_.contains(dim) ? shrunk_[dim] : dim;
      const int64_t number = std::ssize(chosen);
      const bool is_one =
          geometry.pattern == (number % 2 == 0 ? Geometry::kEvenAreOne : Geometry::kOddAreOne);
      const int64_t size = is_last && geometry.last != 0             ? geometry.last
                           : geometry.pattern == Geometry::kDistinct ? geometry.size + number % 4
                           : is_one                                  ? 1
                                                                     : geometry.size;
      return chosen.try_emplace(dim, size).first->second;
    };
    Interpreter::Values values;
    for (size_t i = 0; i < facts_.size(); ++i) {
      const Facts& facts = *facts_[i];
      Dims dims(facts.has_rank ? facts.sizes.size() : geometry.rank);
      for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
        dims[axis] = size_of(facts.has_rank ? facts.sizes[axis] : axis,
                             axis > 0 && axis + 1 == std::ssize(dims), !facts.has_rank);
      }
      const DType type = fragment_.leaves[i].type;
      const auto sample = [dims, spread, seed = random_.Bits(),
                           limit = interpreter_.limits.tensor_bytes](DType as) {
        Random random(seed);
        return Sample(as, dims, spread, kIndexBound, random, limit);
      };
      Value& value = values.emplace_back();
      if (type == GRAPNEL_DT_RESOURCE) {
        value.object = std::make_shared<Variable>();
        value.As<Variable>()->make_tensor = sample;
        continue;
      }
      if (grapnel_dtype_size(type) == 0 && type != GRAPNEL_DT_STRING)
        return Unsupported("no value can be made up for ",
                           Describe(pairing_.before.graph, fragment_.leaves[i].tensor.node));
      value.tensor = TensorOf(facts, type);
      if (!value.tensor) value.tensor = sample(type);
      if (!value.tensor) return PastLimit("a tensor is too large to be tried");
      RETURN_IF_ERROR(interpreter_.Charge(value.tensor->stored));
    }
    // Followed values, now that the sizes which they may name have been chosen.
    for (size_t i = 0; i < facts_.size(); ++i) {
      TensorPtr& tensor = values[i].tensor;
      Dims items = facts_[i]->items;
      if (!tensor || !facts_[i]->has_values || std::ssize(items) != tensor->elements) continue;
      for (int64_t at = 0; at < tensor->elements; ++at) {
        if (!IsKnown(items[at]))
          items[at] = IsSymbol(items[at]) ? size_of(items[at], false) : tensor->integer(at);
      }
      tensor = FromIntegers(tensor->dtype, tensor->shape(), items);
    }
    return values;
  }

  std::optional<Counterexample> Try(const Geometry& geometry, Spread spread) {
    const int64_t start = interpreter_.work();
    interpreter_.limits.work = std::min(settings_.last_work, start + work_of_trial_);
    Result result = Compare(geometry, spread);
    if (!result.ok()) {
      if (absl::IsUnimplemented(result.status()) || absl::IsResourceExhausted(result.status()))
        refusal_ = {};
      refusal_.Update(result.status());
      return std::nullopt;
    }
    // A seeded integer may bound a loop, which must not take all the work that is left.
    if (told_++ == 0) work_of_trial_ = 16 * (interpreter_.work() - start) + 10 * kCheapWork;
    return *std::move(result);
  }

  Result Compare(const Geometry& geometry, Spread spread) {
    ASSIGN_OR_RETURN(const Interpreter::Values inputs, Seed(geometry, spread));
    const int64_t start = interpreter_.work();
    ASSIGN_OR_RETURN(const Interpreter::Values old_values, interpreter_.Run(old_plan_, inputs));
    const bool is_cheap = interpreter_.work() - start < kCheapWork;
    const Value& expected = old_values.front();
    if (expected.is_dead()) return Declined("no trial took the branch that it lies in");
    ASSIGN_OR_RETURN(const Interpreter::Values new_values,
                     interpreter_.Run(new_plan_, {old_values.begin() + 1, old_values.end()}));
    const Value& actual = new_values.front();
    if (expected.object && expected.object == actual.object) return std::nullopt;

    Counterexample found = {spread};
    ASSIGN_OR_RETURN(found.expected, TensorIn(expected));
    for (const Value& input : inputs) found.inputs.push_back(input.tensor);
    if (actual.is_dead()) return found;
    ASSIGN_OR_RETURN(found.actual, TensorIn(actual));
    const Deviation& deviation = found.deviation = DeviationFrom(*found.expected, *found.actual);
    if (deviation.IsWithin(ToleranceFor(found.expected->dtype, settings_.is_lenient))) {
      // A result may be empty only at the sizes that were chosen.
      const bool tells = deviation.has_finite || fragment_.leaves.empty() ||
                         (found.expected->elements == 0 && shrunk_.empty() && !has_open_sizes_);
      return tells ? Result(std::nullopt) : Declined("no trial gave a finite value");
    }
    const bool weighs_noise = settings_.purpose == TrialSettings::kConvict || is_cheap;
    if (weighs_noise && deviation.worst >= 0 && !ExceedsNoise(inputs, found))
      return Declined("rounding alone could explain the difference");
    return found;
  }

  Deviation DeviationFrom(const Tensor& expected, const Tensor& actual) const {
    return Deviation::Between(expected, actual,
                              settings_.is_lenient ? NonFinite::kAreSkipped : NonFinite::kAreAlike);
  }

  // Monte Carlo arithmetic: the old side is run again with noise in the last bits of its floats.
  // What that changes as much, through a cancellation or a threshold, was never certain.
  bool ExceedsNoise(const Interpreter::Values& inputs, const Counterexample& found) {
    const uint64_t seed = random_.Bits();
    for (const int run : {0, 1, 2, 3}) {
      Random random(seed + run / 2);
      const auto disturb = [&](std::span<Value> values) {
        for (Value& value : values) {
          if (value.tensor) value.tensor = WithNoise(value.tensor, run % 2 == 0 ? 1 : -1, random);
        }
      };
      // A comparison of inputs or constants is exact, ties included.
      const bool disturbs_all = found.deviation.is_float;
      Interpreter::Values noisy = inputs;
      if (disturbs_all) disturb(noisy);
      interpreter_.observer = [&](const Graph& graph, NodeId id, std::span<Value> outputs) {
        if (graph[id].role() == Role::kPlain) disturb(outputs);
      };
      const absl::StatusOr<Interpreter::Values> values =
          interpreter_.Run(old_plan_, std::move(noisy));
      interpreter_.observer = nullptr;
      if (!values.ok() || !values->front().tensor) return false;
      const double noise = DeviationFrom(*found.expected, *values->front().tensor).absolute;
      if (disturbs_all ? kNoiseMargin * noise >= found.deviation.absolute : noise > 0) return false;
    }
    return true;
  }

  const Pairing& pairing_;
  const Fragment& fragment_;
  Interpreter& interpreter_;
  TrialSettings settings_;
  // Of each leaf, or of the variable that it is a handle to.
  std::vector<const Facts*> facts_;
  bool has_open_rank_ = false;
  bool has_open_sizes_ = false;
  std::set<int64_t> sizes_of_constants_;
  std::set<int64_t> named_sizes_;
  std::map<int64_t, int64_t> shrunk_;
  Plan old_plan_;
  Plan new_plan_;
  Random random_{1};
  int64_t started_at_ = 0;
  int64_t work_of_trial_ = 0;
  // Trials in which both sides ran and gave something to compare.
  int told_ = 0;
  absl::Status refusal_;
};

}  // namespace

absl::StatusOr<std::optional<Counterexample>> RunTrials(const Pairing& pairing,
                                                        const Fragment& fragment, Inference& facts,
                                                        Interpreter& interpreter,
                                                        const TrialSettings& settings) {
  return Trials(pairing, fragment, facts, interpreter, settings).Run();
}

}  // namespace grapnel::host
