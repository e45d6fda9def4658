// Stores weights in fewer bits, as far as a bound on the error of the results allows.
//
//   w<float>   ->  Cast(h<half>)      or      Cast(q<int8>) * scale of each channel
//
// The model is run to choose (search.cc). TensorFlow decodes such a weight once, as it loads the
// graph, unless it is very large. Of a very large table only the rows that are looked up are
// decoded.
#include <cstdio>
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/choice.hpp>

#include "search.h"

namespace grapnel::compression {
namespace {

std::string Figure(double value, std::string_view unit) {
  char digits[32];
  std::snprintf(digits, sizeof(digits), value < 1000 ? "%.3g" : "%.0f", value);
  return std::string(digits).append(unit);
}

std::string Kibibytes(int64_t bytes) { return Figure(static_cast<double>(bytes) / 1024, " KiB"); }

struct CompressWeights {
  static constexpr auto kName = "compress_weights";
  static constexpr auto kSummary = "Stores weights in 16 or 8 bits, within a bound on the error.";
  static constexpr GivesUp kGivesUp = {GRAPNEL_GIVES_UP_VALUES,
                                       "Results change by up to max_error, on the inputs tried."};

  double max_error = 0.01;

  void Describe(Options& options) {
    options.Add("max_error", max_error,
                "The most that the norm of a result's change may be, over the norm of that result.",
                0, 1);
  }

  void Run(Model model, Context context) const {
    if (HasCompressedWeights(model))
      return context.Remark({}, "its weights are compressed already, and the errors would add up");
    const std::vector<Weight> weights = FindWeights(model, context);
    if (weights.empty()) return;
    const std::optional<Plan> measured = PlanByResults(weights, max_error);
    std::string summary =
        Apply(weights, measured ? *measured : PlanByWeights(weights, max_error), context);
    if (const std::optional<double> error = measured ? model.ResultError() : std::nullopt) {
      summary += "; the measured error is " + Figure(100 * *error, "%");
    } else {
      context.Warn(
          "the results cannot be measured, so the bound holds for each weight and not for them");
    }
    context.Remark({}, summary);
  }

  // Returns what became of the sizes.
  static std::string Apply(const std::vector<Weight>& weights, const Plan& plan, Context context) {
    int64_t before = 0;
    int64_t after = 0;
    double seconds = 0;
    for (size_t i = 0; i < weights.size(); ++i) {
      const Weight& weight = weights[i];
      const Encoding* form = plan[i] > 0 ? &weight.forms[plan[i] - 1] : nullptr;
      const std::vector<Node> decoders =
          form != nullptr ? Store(weight, *form) : std::vector<Node>();
      before += weight.bytes;
      after += decoders.empty() ? weight.bytes : form->bytes();
      context.Count(decoders.empty() ? "left as float32"
                    : form->scales   ? "as 8 bits"
                                     : "as float16");
      if (weight.bytes < forms::kMostFoldedBytes || weight.decodes_rows) continue;
      for (const Node decoder : decoders) seconds += CostOf(decoder).seconds;
    }
    if (seconds > 0) {
      context.Remark({},
                     "TensorFlow decodes the weights of 10 MiB or more on every run, in about " +
                         Figure(1000 * seconds, " ms"));
    }
    return "the weights took " + Kibibytes(before) + " and take " + Kibibytes(after);
  }
};

}  // namespace
}  // namespace grapnel::compression

GRAPNEL_PLUGIN("compress_weights", "1.0", grapnel::compression::CompressWeights)
