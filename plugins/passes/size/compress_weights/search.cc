// The errors that different weights cause are nearly independent, so their squares add up. One run
// for each weight tells its share. The steps from one form to the next are then taken in the order
// of bytes saved for error added, and further runs find how many fit.
#include "search.h"

#include <algorithm>

namespace grapnel::compression {
namespace {

// Smaller weights than these many are taken to matter as much as the median of those.
constexpr size_t kMostProbes = 96;
// Tries at steps that lie past the first which does not fit.
constexpr int kMostRefills = 8;

struct Step {
  size_t weight;
  size_t form;
  double saved_bytes;
  double squared_error;
};

double ErrorOf(const std::vector<Weight>& weights, const Plan& plan) {
  const Trial undone;
  for (size_t i = 0; i < plan.size(); ++i) {
    if (plan[i] > 0) Store(weights[i], weights[i].forms[plan[i] - 1]);
  }
  return Model().ResultError().value_or(HUGE_VAL);
}

// For each weight, the error of the results over its own.
std::vector<double> Sensitivities(const std::vector<Weight>& weights) {
  std::vector<double> ratios;
  for (size_t i = 0; i < std::min(weights.size(), kMostProbes); ++i) {
    Plan alone(weights.size());
    alone[i] = weights[i].forms.size();
    const double own = weights[i].forms.back().error;
    ratios.push_back(own > 0 ? ErrorOf(weights, alone) / own : 0);
  }
  std::vector<double> sorted = ratios;
  std::ranges::sort(sorted);
  ratios.resize(weights.size(), sorted[sorted.size() / 2]);
  return ratios;
}

std::vector<Step> StepsInOrder(const std::vector<Weight>& weights) {
  const std::vector<double> sensitivities = Sensitivities(weights);
  std::vector<Step> steps;
  for (size_t i = 0; i < weights.size(); ++i) {
    int64_t bytes = weights[i].bytes;
    for (size_t form = 1; const Encoding& encoding : weights[i].forms) {
      const double error = encoding.error > 0 ? sensitivities[i] * encoding.error : 0;
      const int64_t saved = std::exchange(bytes, encoding.bytes()) - encoding.bytes();
      steps.push_back({i, form++, static_cast<double>(saved), error * error});
    }
  }
  std::ranges::stable_sort(steps, {},
                           [](const Step& step) { return step.squared_error / step.saved_bytes; });
  return steps;
}

Plan With(Plan plan, std::span<const Step> steps) {
  for (const Step& step : steps) plan[step.weight] = std::max(plan[step.weight], step.form);
  return plan;
}

}  // namespace

std::optional<Plan> PlanByResults(const std::vector<Weight>& weights, double max_error) {
  const std::optional<double> unchanged = Model().ResultError();
  if (!unchanged) return std::nullopt;
  Plan smallest;
  for (const Weight& weight : weights) smallest.push_back(weight.forms.size());
  if (ErrorOf(weights, smallest) <= max_error) return smallest;

  const std::vector<Step> steps = StepsInOrder(weights);
  const Plan none(weights.size());
  size_t fitting = 0;
  double error = *unchanged;
  for (size_t too_many = steps.size(); too_many - fitting > 1;) {
    const size_t middle = (fitting + too_many) / 2;
    const double tried = ErrorOf(weights, With(none, std::span(steps).first(middle)));
    (tried <= max_error ? fitting : too_many) = middle;
    if (tried <= max_error) error = tried;
  }
  Plan plan = With(none, std::span(steps).first(fitting));
  int tries = kMostRefills;
  for (const Step& step : std::span(steps).subspan(fitting + 1)) {
    if (error * error + step.squared_error > max_error * max_error || tries-- <= 0) continue;
    const Plan fuller = With(plan, {&step, 1});
    if (const double tried = ErrorOf(weights, fuller); tried <= max_error) {
      plan = fuller;
      error = tried;
    }
  }
  return plan;
}

Plan PlanByWeights(const std::vector<Weight>& weights, double max_error) {
  Plan plan(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    for (size_t form = 0; form < weights[i].forms.size(); ++form) {
      if (weights[i].forms[form].error <= max_error) plan[i] = form + 1;
    }
  }
  return plan;
}

}  // namespace grapnel::compression
