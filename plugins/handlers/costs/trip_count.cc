#include "trip_count.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace grapnel::costs {
namespace {

/// Bounds the walk over a condition, whose terms may be shared.
constexpr int kMaxTerms = 64;
constexpr double kForever = std::numeric_limits<double>::infinity();

/// The value `start + step * round`.
struct Counter {
  double start = 0;
  double step = 0;
};

std::optional<Counter> CounterOf(Dim start, Dim step) {
  if (!start.known() || !step.known()) return std::nullopt;
  return Counter{static_cast<double>(start.value()), static_cast<double>(step.value())};
}

Output SkipIdentities(Output value) {
  while (value.node().is("Identity")) value = value.node().input(0);
  return value;
}

/// The two forms of loop differ in where a variable comes from and where it goes.
class Loop {
 public:
  virtual ~Loop() = default;

  std::optional<double> Trips(Output condition) const {
    double trips = kForever;
    std::vector<Output> terms = {condition};
    for (int seen = 0; !terms.empty(); ++seen) {
      const Node term = SkipIdentities(terms.back()).node();
      terms.pop_back();
      if (term.is("LogicalAnd") && seen < kMaxTerms) {
        terms.insert(terms.end(), {term.input(0), term.input(1)});
      } else if (const std::optional<double> rounds = RoundsWhileTrue(term)) {
        trips = std::min(trips, *rounds);
      } else {
        return std::nullopt;
      }
    }
    return trips < kForever ? std::optional(trips) : std::nullopt;
  }

 protected:
  /// For a tensor that the condition reads.
  virtual std::optional<Counter> Follow(Output value) const = 0;
  /// The value of a tensor of the body that is the same in every round.
  virtual Dim Invariant(Output value) const = 0;
  /// Whether a tensor of the body is `variable` as the round found it.
  virtual bool Reads(Output value, Node variable) const = 0;

  /// By how much `next` exceeds `variable`.
  Dim Step(Node variable, Output next) const {
    const auto reads = [&](Output value) { return Reads(SkipIdentities(value), variable); };
    if (reads(next)) return 0;
    const Node sum = SkipIdentities(next).node();
    if (!sum.is("Add", "AddV2", "Sub")) return {};
    if (reads(sum.input(0))) {
      const Dim amount = Invariant(SkipIdentities(sum.input(1)));
      return sum.is("Sub") ? Dim(0) - amount : amount;
    }
    return !sum.is("Sub") && reads(sum.input(1)) ? Invariant(SkipIdentities(sum.input(0))) : Dim();
  }

 private:
  std::optional<double> RoundsWhileTrue(Node comparison) const {
    if (!comparison.is("Less", "LessEqual", "Greater", "GreaterEqual")) return std::nullopt;
    const size_t low_slot = comparison.is("Less", "LessEqual") ? 0 : 1;
    const std::optional<Counter> low = Follow(SkipIdentities(comparison.input(low_slot)));
    const std::optional<Counter> high = Follow(SkipIdentities(comparison.input(1 - low_slot)));
    if (!low || !high) return std::nullopt;
    const double gap = high->start - low->start + (comparison.is("Less", "Greater") ? 0 : 1);
    const double closing = low->step - high->step;
    if (gap <= 0) return 0;
    return closing > 0 ? std::ceil(gap / closing) : kForever;
  }
};

class FunctionalLoop : public Loop {
 public:
  FunctionalLoop(Graph body, List<Facts> initial)
      : arguments_(body.arguments()), results_(body.results()), initial_(initial) {}

 private:
  /// The position of an argument of either function that the body has a result for.
  std::optional<size_t> VariableOf(Node node) const {
    if (!node.is("_Arg")) return std::nullopt;
    const auto index = static_cast<size_t>(node.attr("index").integer());
    const bool exists = index < std::min({arguments_.size(), results_.size(), initial_.size()});
    return exists && results_[index] ? std::optional(index) : std::nullopt;
  }

  std::optional<Counter> Follow(Output value) const override {
    const std::optional<size_t> index = VariableOf(value.node());
    if (!index) return CounterOf(Invariant(value), 0);
    return CounterOf(initial_[*index].scalar(),
                     Step(arguments_[*index], results_[*index].input(0)));
  }

  Dim Invariant(Output value) const override {
    if (const std::optional<int64_t> number = value.constant().single_int()) return *number;
    const std::optional<size_t> index = VariableOf(value.node());
    const bool is_passed_on = index && SkipIdentities(results_[*index].input(0)) == value;
    return is_passed_on ? initial_[*index].scalar() : Dim();
  }

  bool Reads(Output value, Node variable) const override { return value.node() == variable; }

  std::vector<Node> arguments_;
  std::vector<Node> results_;
  List<Facts> initial_;
};

class SwitchMergeLoop : public Loop {
 private:
  std::optional<Counter> Follow(Output value) const override {
    if (const std::optional<Counter> fixed = CounterOf(Invariant(value), 0)) return fixed;
    const Node merge = value.node();
    if (!merge.is("Merge") || value.port() != 0 || merge.input_count() != 2) return std::nullopt;
    const size_t back = merge.input(0).node().is("NextIteration") ? 0 : 1;
    const Node next = merge.input(back).node();
    if (!next.is("NextIteration")) return std::nullopt;
    return CounterOf(merge.input(1 - back).facts().scalar(), Step(merge, next.input(0)));
  }

  Dim Invariant(Output value) const override { return value.facts().scalar(); }

  bool Reads(Output value, Node variable) const override {
    return value.node().is("Switch") && value.node().input(0) == variable;
  }
};

}  // namespace

std::optional<double> TripCount(Graph condition, Graph body, List<Facts> initial) {
  const std::vector<Node> results = condition.results();
  if (results.size() != 1 || !results[0]) return std::nullopt;
  return FunctionalLoop(body, initial).Trips(results[0].input(0));
}

std::optional<double> TripCount(Node loop_cond) {
  return SwitchMergeLoop().Trips(loop_cond.input(0));
}

}  // namespace grapnel::costs
