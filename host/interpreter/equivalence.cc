#include "host/interpreter/equivalence.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "host/graph/order.h"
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

// One entry, bound to both models.
class EntryComparison {
 public:
  EntryComparison(const Program& first, const Program& second, const Entry& entry,
                  const CompareOptions& options, Comparison& comparison)
      : sides_{{first}, {second}},
        entry_(entry),
        options_(options),
        comparison_(comparison),
        first_result_(comparison.results.size()) {
    run_.seeds_variables = !first.model().checkpoint && !second.model().checkpoint;
  }

  absl::Status Run() {
    RETURN_IF_ERROR(BindOutputs());
    RETURN_IF_ERROR(BindInputs());
    const bool seeds = std::ranges::any_of(inputs_, [](const Input& in) { return !in.given; });
    absl::Status refusal;
    int64_t work = 0;
    for (const Spread spread :
         std::span(kSpreadsOfRuns).first(seeds ? std::size(kSpreadsOfRuns) : 1)) {
      if (comparison_.verdict == Verdict::kDifferent || (has_evidence_ && work > kWorkOfRuns))
        break;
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
  struct Input {
    // The second has no node if that model has ceased to need it.
    std::array<Output, 2> tensors;
    TensorPtr given;
  };

  const Program& first() const { return sides_[0].program; }
  const Program& second() const { return sides_[1].program; }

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
      for (const size_t side : {0, 1}) {
        if (found[side].node == kNoNode)
          return Error(sides_[side].program.name(), ": it has no result ", Quoted(port.name));
        sides_[side].fetches.push_back(found[side]);
      }
      names_.push_back(port.key.empty() ? port.name : port.key);
    }
    if (!names_.empty()) return absl::OkStatus();
    return Error(first().name(), " and ", second().name(),
                 " have no result in common; --fetch names one");
  }

  Input& InputFor(Output tensor) {
    const auto is_it = [&](const Input& input) { return input.tensors[0] == tensor; };
    if (const auto found = std::ranges::find_if(inputs_, is_it); found != inputs_.end())
      return *found;
    return inputs_.emplace_back(
        Input{{tensor, second().FindInput(entry_, first().NameOf(tensor))}});
  }

  std::vector<Output> MissingInputs(size_t side) const {
    std::vector<Output> fed;
    fed.reserve(inputs_.size());
    for (const Input& input : inputs_) fed.push_back(input.tensors[side]);
    return sides_[side].program.MissingInputs(sides_[side].fetches, fed);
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
        absl::StatusOr<Evaluation> evaluation =
            first().Run(sides_[0].feeds, sides_[0].fetches, run_);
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
    for (size_t i = 0; i < names_.size(); ++i) {
      const absl::StatusOr<TensorPtr>& wanted = expected.results[i];
      const absl::StatusOr<TensorPtr>& got = actual->results[i];
      if (!wanted.ok() || !got.ok()) {
        const absl::Status why =
            wanted.ok() ? At(second().name(), got.status()) : At(first().name(), wanted.status());
        Note(wanted.ok() && !IsUndecided(why) ? Verdict::kDifferent : Verdict::kUndecided,
             why.message());
      } else if (*wanted && *got && !CompareResult(names_[i], **wanted, **got) &&
                 comparison_.parting_node.empty()) {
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

  bool CompareResult(const std::string& name, const Tensor& wanted, const Tensor& got) {
    const Deviation deviation = Deviation::Between(wanted, got);
    const bool is_same = deviation.IsWithin(options_.tolerance);
    // Inputs that the user gave are what matters to them, whatever comes out.
    has_evidence_ |= deviation.has_finite ||
                     std::ranges::all_of(inputs_, [](const Input& input) { return !!input.given; });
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
        agrees[id] = Deviation::Between(*wanted.mapped(), *value).IsWithin(options_.tolerance);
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
  RunOptions run_;
  std::vector<std::string> names_;
  std::vector<Input> inputs_;
  int64_t seeded_elements_ = 0;
  bool has_evidence_ = false;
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
  Comparison comparison;
  for (const Entry& entry : entries)
    RETURN_IF_ERROR(EntryComparison(first, second, entry, options, comparison).Run());
  return comparison;
}

}  // namespace grapnel::host
