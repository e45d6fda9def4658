#include "host/interpreter/equivalence.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "host/graph/order.h"
#include "host/interpreter/input_hints.h"
#include "host/interpreter/numbers.h"
#include "host/interpreter/samples.h"

namespace grapnel::host {
namespace {

// Seeded inputs are valid if the first model runs on them, so guesses are tried in turn.
struct ShapeGuess {
  int64_t batch;
  // For every other open size but that of an image's channels.
  int64_t size;
  // For an input of unknown rank.
  size_t rank;
};
constexpr ShapeGuess kShapeGuesses[] = {{2, 32, 2},  {2, 2, 1},     {1, 224, 4},
                                        {1, 1, 0},   {3, 3, 2},     {1, 256, 4},
                                        {1, 299, 4}, {1, 16000, 2}, {4, 4, 3}};
constexpr int64_t kIndexBounds[] = {100, 8, 2, 1};
constexpr Spread kSpreadsOfRuns[] = {Spread::kOrdinary, Spread::kPositive, Spread::kLarge};
// After this much, one run that says something is enough.
constexpr int64_t kWorkOfRuns = 20'000'000;
// Of the runs with keys and large indices, where the model is small and its batch is open.
constexpr int64_t kWideBatch = 64;
// How often such inputs are tried on the first model: as often as this much work allows, within
// these.
constexpr int64_t kWorkOfWidening = 8 * kWorkOfRuns;
constexpr int64_t kLeastWideningTries = 6;
constexpr int64_t kMostWideningTries = 64;
// The tolerance for 16-bit floats, whose last place alone is past the default.
constexpr double kLastPlaces = 4;
// After this much, no more guesses are tried.
constexpr int64_t kSeededElements = 200'000'000;
// Of the first model's values, kept to find where the two part.
constexpr size_t kMostKeptBytes = size_t{2} << 30;

std::string TypeAndShape(const Tensor& tensor) {
  return DTypeName(tensor.dtype) + FormatDims(tensor.shape());
}

Dims Guessed(const PartialShape& declared, const ShapeGuess& guess) {
  Dims dims = declared.value_or(Dims(guess.rank, -1));
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] < 0) dims[axis] = axis == 0 ? guess.batch : axis == 3 ? 3 : guess.size;
  }
  return dims;
}

bool IsIndexType(DType type) {
  constexpr DType kTypes[] = {GRAPNEL_DT_UINT8, GRAPNEL_DT_INT16,  GRAPNEL_DT_UINT16,
                              GRAPNEL_DT_INT32, GRAPNEL_DT_UINT32, GRAPNEL_DT_INT64,
                              GRAPNEL_DT_UINT64};
  return std::ranges::count(kTypes, type) > 0;
}

// Weights that are only stored in 16 bits, and are moved or cast, round nothing.
bool ComputesIn16Bits(const Node& node) {
  constexpr std::string_view kProducts[] = {"MatMul",
                                            "BatchMatMul",
                                            "BatchMatMulV2",
                                            "BatchMatMulV3",
                                            "Einsum",
                                            "Conv2D",
                                            "Conv3D",
                                            "DepthwiseConv2dNative",
                                            "Conv2DBackpropInput",
                                            "BiasAdd",
                                            "AddN",
                                            "Sum",
                                            "Mean",
                                            "AvgPool",
                                            "Softmax",
                                            "FusedBatchNormV2",
                                            "FusedBatchNormV3",
                                            "_FusedMatMul",
                                            "_FusedConv2D"};
  if (node.is_opaque() || node.role() != Role::kPlain || node.input_count == 0 ||
      node.output_count() == 0)
    return false;
  const DType type = node.output_type(0);
  return (type == GRAPNEL_DT_HALF || type == GRAPNEL_DT_BFLOAT16) &&
         std::ranges::count(node.typing->inputs, type) > 0 &&
         (node.has(GRAPNEL_TRAIT_ELEMENTWISE) || std::ranges::count(kProducts, node.op.view()) > 0);
}

bool HasWritten(const Evaluation& evaluation) {
  return std::ranges::any_of(evaluation.variables,
                             [](const auto& entry) { return entry.second.was_written; });
}

// One entry, bound to both models.
class EntryComparison {
 public:
  EntryComparison(const Program& first, const Program& second, const Entry& entry,
                  const CompareOptions& options, Comparison& comparison)
      : sides_{{first}, {second}},
        entry_(entry),
        options_(options),
        comparison_(comparison),
        first_result_(comparison.results.size()),
        tolerance_(options.tolerance.value_or(kDefaultTolerance)) {
    run_.seeds_variables = !first.model().checkpoint && !second.model().checkpoint;
  }

  absl::Status Run() {
    RETURN_IF_ERROR(BindOutputs());
    if (names_.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(BindInputs());
    const bool seeds = std::ranges::any_of(inputs_, [](const Input& in) { return !in.given; });
    absl::Status refusal;
    int64_t work = 0;
    for (const Spread spread :
         std::span(kSpreadsOfRuns).first(seeds ? std::size(kSpreadsOfRuns) : 1)) {
      if (IsRefuted() || (has_evidence_ && blank_results_.empty() && work > kWorkOfRuns)) break;
      absl::StatusOr<Evaluation> expected = RunFirst(spread);
      if (absl::IsUnimplemented(expected.status()) && !run_.is_tolerant) {
        // The results that do not need the op may still differ.
        Note(Verdict::kUndecided, expected.status().message());
        run_.is_tolerant = true;
        expected = RunFirst(spread);
      }
      refusal.Update(expected.status());
      if (!expected.ok()) continue;
      work += expected->work;
      RETURN_IF_ERROR(CompareWith(*expected));
      if (options_.records && spread != Spread::kLarge) Record(*expected);
      if (work_of_run_ > 0 || options_.records) continue;
      accepted_ = sides_[0].feeds;
      accepted_choice_ = last_;
      work_of_run_ = std::max<int64_t>(expected->work, 1);
    }
    if (!IsRefuted() && writes_state_ && !options_.records) RETURN_IF_ERROR(CompareRepeated());
    if (!IsRefuted() && !accepted_.empty()) RETURN_IF_ERROR(CompareOnWideInputs());
    if (has_evidence_ && !blank_results_.empty() && !options_.records) {
      Note(Verdict::kUndecided,
           Concat(*blank_results_.begin(),
                  " holds no finite number; --inputs may give inputs that it takes"));
    }
    if (has_evidence_ || comparison_.verdict != Verdict::kSame) return absl::OkStatus();
    if (!seeds && !refusal.ok() && !IsUndecided(refusal)) return refusal;
    Note(Verdict::kUndecided,
         Concat(refusal.ok() ? "no result holds a finite number" : refusal.message(),
                seeds ? "; --inputs or --shape may give inputs that it takes" : ""));
    return absl::OkStatus();
  }

 private:
  struct Side {
    const Program& program;
    std::vector<Output> fetches;
    std::vector<Feed> feeds;
  };
  struct SeedingChoice {
    ShapeGuess guess = {};
    int64_t bound = 0;
  };
  struct Input {
    // The second has no node if that model has ceased to need it.
    std::array<Output, 2> tensors;
    TensorPtr given;
  };

  const Program& first() const { return sides_[0].program; }
  const Program& second() const { return sides_[1].program; }

  bool IsRefuted() const { return comparison_.verdict == Verdict::kDifferent; }

  void Note(Verdict verdict, absl::string_view reason) {
    if (verdict <= comparison_.verdict) return;
    comparison_.verdict = verdict;
    comparison_.reason = std::string(reason);
  }

  absl::Status BindOutputs() {
    const bool are_implied = entry_.signature.empty() && options_.interface.fetches.empty();
    for (const Entry::Port& port : entry_.outputs) {
      const Output found[] = {first().Find(entry_, port, false),
                              second().Find(entry_, port, false)};
      if (are_implied && found[1].node == kNoNode) {
        comparison_.unmatched.push_back(port.name);
        continue;
      }
      if (!port.key.empty() && found[1].node == kNoNode &&
          second().HasSignature(entry_.signature)) {
        Note(Verdict::kDifferent,
             Concat(second().name(), ": its signature ", Quoted(entry_.signature),
                    " has no result ", Quoted(port.key)));
        continue;
      }
      for (const size_t side : {0, 1}) {
        if (found[side].node == kNoNode)
          return Error(sides_[side].program.name(), ": it has no result ", Quoted(port.name));
        sides_[side].fetches.push_back(found[side]);
      }
      names_.push_back(port.key.empty() ? port.name : port.key);
    }
    if (!names_.empty() || IsRefuted()) return absl::OkStatus();
    return Error(first().name(), " and ", second().name(),
                 " have no result in common; --fetch names one");
  }

  Input& InputFor(Output tensor) {
    const auto [place, is_new] = input_places_.try_emplace(tensor, inputs_.size());
    if (!is_new) return inputs_[place->second];
    return inputs_.emplace_back(
        Input{{tensor, second().FindInput(entry_, first().NameOf(tensor))}});
  }

  std::vector<Output> MissingInputs(size_t side) const {
    std::vector<Output> fed;
    fed.reserve(inputs_.size());
    for (const Input& input : inputs_) fed.push_back(input.tensors[side]);
    return sides_[side].program.MissingInputs(sides_[side].fetches, fed);
  }

  // Keras numbers the inputs that have no name, so two exports of one model differ in that key.
  void PairLoneInputs() {
    if (!first().HasSignature(entry_.signature) || !second().HasSignature(entry_.signature)) return;
    const auto is_lone = [](const Input& input) { return input.tensors[1].node == kNoNode; };
    const std::vector<Output> missing = MissingInputs(1);
    if (missing.size() != 1 || std::ranges::count_if(inputs_, is_lone) != 1) return;
    Input& lone = *std::ranges::find_if(inputs_, is_lone);
    if (first().graph().TypeOf(lone.tensors[0]) == second().graph().TypeOf(missing[0]))
      lone.tensors[1] = missing[0];
  }

  absl::Status BindInputs() {
    for (const Entry::Port& port : entry_.inputs) {
      const Output tensor = first().Find(entry_, port, true);
      if (tensor.node != kNoNode) InputFor(tensor).tensors[1] = second().Find(entry_, port, true);
    }
    for (const auto& [name, array] : options_.inputs) {
      const Output tensor = first().FindInput(entry_, name);
      if (tensor.node == kNoNode) continue;
      ASSIGN_OR_RETURN(const Feed feed, first().MakeFeed(tensor, array));
      Input& input = InputFor(tensor);
      input.given = feed.value;
      if (input.tensors[1].node == kNoNode &&
          first().graph()[tensor.node].role() != Role::kPlaceholder)
        return Error(second().name(), ": it has no tensor ", Quoted(name), " to feed");
    }
    for (const Output tensor : MissingInputs(0)) InputFor(tensor);
    PairLoneInputs();
    if (const std::vector<Output> missing = MissingInputs(1); !missing.empty()) {
      return Error(second().name(), ": it needs the input ", Quoted(second().NameOf(missing[0])),
                   ", which ", first().name(), " does not");
    }
    return absl::OkStatus();
  }

  // What either model says of it, since one may have had its sizes fixed.
  PartialShape ShapeOf(const Input& input) const {
    PartialShape shape = first().DeclaredShape(input.tensors[0]);
    const PartialShape other =
        input.tensors[1].node != kNoNode ? second().DeclaredShape(input.tensors[1]) : std::nullopt;
    if (!shape || !other || shape->size() != other->size()) return shape ? shape : other;
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      if ((*shape)[axis] < 0) (*shape)[axis] = (*other)[axis];
    }
    return shape;
  }

  absl::StatusOr<std::vector<Feed>> Seed(Spread spread, const ShapeGuess& guess, int64_t bound) {
    std::vector<Feed> feeds;
    Random random(static_cast<uint64_t>(spread));
    for (const Input& input : inputs_) {
      const DType type = WithoutRef(first().graph().TypeOf(input.tensors[0]));
      const bool is_index = spread == Spread::kLarge && !FloatFormatOf(type);
      TensorPtr value = input.given ? input.given
                                    : Sample(type, Guessed(ShapeOf(input), guess),
                                             is_index ? Spread::kOrdinary : spread, bound, random);
      if (!value) {
        return PastLimit(first().name(), ": no value can be made up for the input ",
                         Quoted(first().NameOf(input.tensors[0])));
      }
      seeded_elements_ += value->elements;
      feeds.push_back({input.tensors[0], std::move(value)});
    }
    return feeds;
  }

  absl::StatusOr<Evaluation> RunFirstOn(const std::vector<Feed>& feeds) {
    RunOptions options = run_;
    if (!options_.tolerance) {
      options.observer = [&](const Graph& graph, NodeId id, std::span<Value> /*outputs*/) {
        if (!ComputesIn16Bits(graph[id])) return;
        tolerance_ =
            std::max(tolerance_, kLastPlaces * FloatFormatOf(graph[id].output_type(0))->epsilon);
        comparison_.is_widened = true;
      };
    }
    return first().Run(feeds, sides_[0].fetches, options);
  }

  // What a run has written shows in the next, even if the other model has no such variable.
  absl::Status CompareRepeated() {
    sides_[0].feeds = accepted_;
    run_.is_repeated = true;
    const absl::StatusOr<Evaluation> expected = RunFirstOn(accepted_);
    if (expected.ok()) RETURN_IF_ERROR(CompareWith(*expected));
    run_.is_repeated = false;
    return absl::OkStatus();
  }

  // Small integers and digits reach few rows of an embedding, and no key of a table.
  absl::Status CompareOnWideInputs() {
    std::vector<size_t> discrete;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const DType type = accepted_[i].value->dtype;
      if (!inputs_[i].given && (type == GRAPNEL_DT_STRING || IsIndexType(type)))
        discrete.push_back(i);
    }
    if (discrete.empty()) return absl::OkStatus();
    InputHints hints;
    for (const Side& side : sides_) hints.Add(side.program.model());
    if (work_of_run_ < kWorkOfRuns / kWideBatch) {
      ShapeGuess guess = accepted_choice_.guess;
      guess.batch = kWideBatch;
      const absl::StatusOr<std::vector<Feed>> feeds =
          Seed(Spread::kOrdinary, guess, accepted_choice_.bound);
      if (feeds.ok() && RunFirstOn(*feeds).ok()) accepted_ = *feeds;
    }
    Random random(1);
    RETURN_IF_ERROR(CompareOnChanged(
        discrete, 1, [&](const Tensor& like, size_t) { return hints.SampleKeys(like, random); }));
    const std::vector<int64_t> bounds = hints.IndexBounds();
    return CompareOnChanged(discrete, bounds.size(), [&](const Tensor& like, size_t choice) {
      return IsIndexType(like.dtype)
                 ? Sample(like.dtype, like.shape(), Spread::kOrdinary, bounds[choice], random)
                 : nullptr;
    });
  }

  // Each input has a range of its own, so each in turn gets the first choice that the model takes.
  // `sample` gives null for an input that it has nothing for.
  absl::Status CompareOnChanged(std::span<const size_t> places, size_t choices,
                                const std::function<TensorPtr(const Tensor&, size_t)>& sample) {
    int64_t tries =
        std::clamp(kWorkOfWidening / work_of_run_, kLeastWideningTries, kMostWideningTries);
    sides_[0].feeds = accepted_;
    std::optional<Evaluation> expected;
    for (const size_t place : places) {
      for (size_t choice = 0; choice < choices && tries > 0 && !IsRefuted(); ++choice) {
        std::vector<Feed> feeds = sides_[0].feeds;
        feeds[place].value = sample(*accepted_[place].value, choice);
        if (!feeds[place].value) break;
        --tries;
        absl::StatusOr<Evaluation> evaluation = RunFirstOn(feeds);
        // The integer is a size or a count of turns, and each further try could take as long.
        if (absl::IsResourceExhausted(evaluation.status())) break;
        if (!evaluation.ok()) continue;
        expected = *std::move(evaluation);
        sides_[0].feeds = std::move(feeds);
        break;
      }
    }
    return expected ? CompareWith(*expected) : absl::OkStatus();
  }

  // Leaves in `feeds` the first guess that the model takes.
  absl::StatusOr<Evaluation> RunFirst(Spread spread) {
    bool has_open_sizes = false;
    bool has_indices = false;
    for (const Input& input : inputs_) {
      const PartialShape shape = ShapeOf(input);
      has_open_sizes |= !input.given && (!shape || !ElementCount(*shape));
      has_indices |=
          !input.given && !FloatFormatOf(WithoutRef(first().graph().TypeOf(input.tensors[0])));
    }
    absl::Status refusal;
    for (const ShapeGuess& guess :
         std::span(kShapeGuesses).first(has_open_sizes ? std::size(kShapeGuesses) : 1)) {
      for (const int64_t bound :
           std::span(kIndexBounds).first(has_indices ? std::size(kIndexBounds) : 1)) {
        if (!refusal.ok() && seeded_elements_ > kSeededElements) return refusal;
        ASSIGN_OR_RETURN(sides_[0].feeds, Seed(spread, guess, bound));
        last_ = {guess, bound};
        absl::StatusOr<Evaluation> evaluation = RunFirstOn(sides_[0].feeds);
        if (evaluation.ok() || absl::IsUnimplemented(evaluation.status())) return evaluation;
        refusal.Update(evaluation.status());
        // Each further guess could take as long.
        if (absl::IsResourceExhausted(evaluation.status())) seeded_elements_ = kSeededElements + 1;
      }
    }
    return refusal;
  }

  absl::Status CompareWith(const Evaluation& expected) {
    sides_[1].feeds.clear();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].tensors[1].node == kNoNode) continue;
      ASSIGN_OR_RETURN(sides_[1].feeds.emplace_back(),
                       second().MakeFeed(inputs_[i].tensors[1], sides_[0].feeds[i].value));
    }
    const absl::StatusOr<Evaluation> actual =
        second().Run(sides_[1].feeds, sides_[1].fetches, run_);
    if (!actual.ok()) {
      const bool is_fault = !IsUndecided(actual.status()) && !run_.is_tolerant;
      Note(is_fault ? Verdict::kDifferent : Verdict::kUndecided, actual.status().message());
      return absl::OkStatus();
    }
    for (const auto& [name, state] : expected.variables) {
      if (!state.is_seeded || state.was_written || actual->variables.contains(name)) continue;
      lone_variable_ = name;
    }
    ++comparison_.runs;
    comparison_.tolerance = std::max(comparison_.tolerance, tolerance_);
    writes_state_ |= HasWritten(expected) || HasWritten(*actual);
    for (size_t i = 0; i < names_.size(); ++i) {
      const absl::StatusOr<TensorPtr>& wanted = expected.results[i];
      const absl::StatusOr<TensorPtr>& got = actual->results[i];
      if (!wanted.ok() || !got.ok()) {
        const absl::Status why =
            wanted.ok() ? At(second().name(), got.status()) : At(first().name(), wanted.status());
        Note(wanted.ok() && !IsUndecided(why) ? Verdict::kDifferent : Verdict::kUndecided,
             why.message());
      } else if (*wanted && *got) {
        NoteEvidence(names_[i], **wanted);
        if (!CompareResult(names_[i], **wanted, **got) && comparison_.parting_node.empty())
          comparison_.parting_node = FindPartingNode(sides_[1].fetches[i].node);
      }
    }
    for (const auto& [name, state] : expected.variables) {
      const auto other = actual->variables.find(name);
      if (other != actual->variables.end() && (state.was_written || other->second.was_written))
        CompareResult("variable " + name, *state.value, *other->second.value);
    }
    return absl::OkStatus();
  }

  void Record(const Evaluation& expected) {
    RecordedRun& run = comparison_.recorded.emplace_back();
    for (const Feed& feed : sides_[1].feeds)
      run.feeds.push_back({second().NameOf(feed.tensor), feed.value});
    for (size_t i = 0; i < names_.size(); ++i) {
      if (const TensorPtr result = expected.results[i].value_or(nullptr))
        run.results.push_back({second().NameOf(sides_[1].fetches[i]), result});
    }
  }

  // Inputs that the user gave are what matters to them, whatever comes out.
  bool AreAllGiven() const {
    return std::ranges::all_of(inputs_, [](const Input& input) { return !!input.given; });
  }

  void NoteEvidence(const std::string& name, const Tensor& result) {
    if (result.elements == 0 || AreAllGiven() || telling_results_.contains(name)) return;
    if (!Deviation::Between(result, result).has_finite) {
      blank_results_.insert(name);
      return;
    }
    telling_results_.insert(name);
    blank_results_.erase(name);
  }

  bool CompareResult(const std::string& name, const Tensor& wanted, const Tensor& got) {
    const Deviation deviation = Deviation::Between(wanted, got);
    const bool is_same = deviation.IsWithin(tolerance_);
    has_evidence_ |= deviation.has_finite || AreAllGiven();
    ComparedResult result = {entry_.signature,
                             name,
                             TypeAndShape(wanted),
                             deviation.worst < 0 ? TypeAndShape(got) : "",
                             deviation,
                             is_same};
    const std::span known = std::span(comparison_.results).subspan(first_result_);
    const auto row = std::ranges::find(known, name, &ComparedResult::name);
    if (row == known.end()) {
      comparison_.results.push_back(std::move(result));
    } else if (!is_same || deviation.relative() > row->deviation.relative()) {
      *row = std::move(result);
    }
    if (is_same) return true;
    if (!lone_variable_.empty()) {
      Note(Verdict::kUndecided, Concat(first().name(), ": the variable ", Quoted(lone_variable_),
                                       " has no value; --checkpoint gives it one"));
      return true;
    }
    Note(Verdict::kDifferent,
         deviation.worst < 0
             ? Concat(name, " is ", TypeAndShape(wanted), " in the first and ", TypeAndShape(got),
                      " in the second")
             : Concat(name, FormatIndex(wanted.shape(), deviation.worst), " is ",
                      FormatElementAt(wanted, deviation.worst), " in the first and ",
                      FormatElementAt(got, deviation.worst), " in the second"));
    return false;
  }

  // Whether each node of the second model agrees with its namesake, for those that have one.
  absl::flat_hash_map<NodeId, bool> CompareNodes() const {
    absl::flat_hash_map<std::string_view, TensorPtr> kept;
    absl::flat_hash_map<NodeId, bool> agrees;
    // In a loop a node has many values, and the first is compared.
    const auto first_value = [](const Graph& graph, std::span<Value> outputs) {
      return graph.is_function() || outputs.empty() ? nullptr : outputs[0].tensor;
    };
    size_t bytes = 0;
    RunOptions options = run_;
    options.observer = [&](const Graph& graph, NodeId id, std::span<Value> outputs) {
      const TensorPtr value = first_value(graph, outputs);
      if (value && bytes < kMostKeptBytes && second().graph().Find(graph[id].name) != kNoNode &&
          kept.try_emplace(graph[id].name, value).second) {
        bytes += value->stored_bytes().size();
      }
    };
    first().Run(sides_[0].feeds, sides_[0].fetches, options).IgnoreError();
    options.observer = [&](const Graph& graph, NodeId id, std::span<Value> outputs) {
      const TensorPtr value = first_value(graph, outputs);
      if (const auto wanted = value ? kept.extract(graph[id].name) : decltype(kept)::node_type())
        agrees[id] = Deviation::Between(*wanted.mapped(), *value).IsWithin(tolerance_);
    };
    second().Run(sides_[1].feeds, sides_[1].fetches, options).IgnoreError();
    return agrees;
  }

  // A rewrite may give a name to another value, as when a scale is folded into the layer before it.
  // So only a difference that no node in between makes good counts.
  std::string FindPartingNode(NodeId result) const {
    const absl::flat_hash_map<NodeId, bool> agrees = CompareNodes();
    const Graph& graph = second().graph();
    NodeSet seen;
    NodeId parting = kNoNode;
    const auto claim = [&](NodeId id) {
      const auto found = agrees.find(id);
      return (id == result || found == agrees.end() || !found->second) && seen.insert(id).second;
    };
    VisitInputsFirst(graph, result, claim, [&](NodeId id) {
      if (parting == kNoNode && agrees.contains(id)) parting = id;
    });
    return std::string(graph[parting != kNoNode ? parting : result].name);
  }

  Side sides_[2];
  const Entry& entry_;
  const CompareOptions& options_;
  Comparison& comparison_;
  size_t first_result_;
  double tolerance_;
  RunOptions run_;
  std::vector<std::string> names_;
  std::vector<Input> inputs_;
  // In `inputs_`, by the tensor of the first model.
  std::map<Output, size_t> input_places_;
  int64_t seeded_elements_ = 0;
  // How the inputs of the last run were seeded.
  SeedingChoice last_;
  // The first inputs that the first model took, and how they were seeded.
  std::vector<Feed> accepted_;
  SeedingChoice accepted_choice_;
  // Of that run, or 0 before it.
  int64_t work_of_run_ = 0;
  bool writes_state_ = false;
  bool has_evidence_ = false;
  // Results that have held a finite number, and those that have held only others.
  std::set<std::string> telling_results_;
  std::set<std::string> blank_results_;
  // One that was seeded in the first model, and that the second may hold as a constant.
  std::string lone_variable_;
};

}  // namespace

absl::StatusOr<Comparison> Compare(const Program& first, const Program& second,
                                   const CompareOptions& options) {
  const bool second_leads = second.has_signatures() && !first.has_signatures();
  const Program& follower = second_leads ? first : second;
  std::vector<Entry> entries = (second_leads ? second : first).Entries(options.interface);
  if (!follower.has_signatures()) {
    entries.resize(1);
  } else if (std::ranges::any_of(entries, [&](const Entry& entry) {
               return follower.HasSignature(entry.signature);
             })) {
    std::erase_if(entries,
                  [&](const Entry& entry) { return !follower.HasSignature(entry.signature); });
  }
  for (const NamedTensor& input : options.inputs) {
    const auto has_it = [&](const Entry& entry) {
      return first.FindInput(entry, input.name).node != kNoNode;
    };
    if (std::ranges::none_of(entries, has_it))
      return Error(first.name(), ": it has no tensor ", Quoted(input.name), " to feed");
  }
  Comparison comparison = {.tolerance = options.tolerance.value_or(kDefaultTolerance)};
  for (const Entry& entry : entries)
    RETURN_IF_ERROR(EntryComparison(first, second, entry, options, comparison).Run());
  return comparison;
}

}  // namespace grapnel::host
