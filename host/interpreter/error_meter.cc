#include "host/interpreter/error_meter.h"

#include <algorithm>
#include <cmath>

#include "host/interpreter/numbers.h"

namespace grapnel::host {
namespace {

double RelativeNorm(const Tensor& expected, const Tensor& actual) {
  constexpr int64_t kBlock = 4096;
  if (expected.dtype != actual.dtype || !std::ranges::equal(expected.shape(), actual.shape()))
    return HUGE_VAL;
  const int64_t count = expected.elements * FloatFormatOf(expected.dtype)->parts;
  std::vector<double> wanted;
  std::vector<double> got;
  double change = 0;
  double norm = 0;
  for (int64_t first = 0; first < count; first += kBlock) {
    wanted.resize(std::min(kBlock, count - first));
    got.resize(wanted.size());
    ReadFloats(expected, first, wanted);
    ReadFloats(actual, first, got);
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (std::isfinite(wanted[i]) && std::isfinite(got[i])) {
        change += (got[i] - wanted[i]) * (got[i] - wanted[i]);
        norm += wanted[i] * wanted[i];
      } else if (wanted[i] != got[i] && !(std::isnan(wanted[i]) && std::isnan(got[i]))) {
        return HUGE_VAL;
      }
    }
  }
  return change == 0 ? 0 : std::sqrt(change / norm);
}

// One that is zero or not finite throughout shows nothing of the weights.
bool IsTelling(const NamedTensor& result) {
  return FloatFormatOf(result.tensor->dtype) &&
         Deviation::Between(*result.tensor, *result.tensor).scale > 0;
}

}  // namespace

absl::StatusOr<ErrorMeter> ErrorMeter::Of(const Program& original, const Program& edited,
                                          CompareOptions options) {
  options.records = true;
  ASSIGN_OR_RETURN(Comparison comparison, Compare(original, edited, options));
  if (comparison.verdict == Verdict::kUndecided) return Unsupported(comparison.reason);
  ErrorMeter meter;
  for (RecordedRun& run : comparison.recorded) {
    if (std::ranges::none_of(run.results, IsTelling)) continue;
    std::erase_if(run.results,
                  [](const NamedTensor& result) { return !FloatFormatOf(result.tensor->dtype); });
    meter.runs_.push_back(std::move(run));
  }
  if (meter.runs_.empty()) return Unsupported("no result is a float other than 0, NaN or infinity");
  return meter;
}

absl::StatusOr<double> ErrorMeter::Measure(const Program& edited) const {
  double largest = 0;
  for (const RecordedRun& run : runs_) {
    std::vector<Feed> feeds;
    for (const auto& [name, value] : run.feeds) {
      const Output tensor = edited.FindInput({}, name);
      if (tensor.node != kNoNode) feeds.push_back({tensor, value});
    }
    std::vector<Output> fetches;
    for (const NamedTensor& result : run.results) {
      fetches.push_back(edited.Find({}, {"", result.name}, false));
      if (fetches.back().node == kNoNode) return Error(Quoted(result.name), " is gone");
    }
    ASSIGN_OR_RETURN(const Evaluation evaluation, edited.Run(feeds, fetches));
    for (size_t i = 0; i < fetches.size(); ++i) {
      ASSIGN_OR_RETURN(const TensorPtr actual, evaluation.results[i]);
      largest = std::max(largest, RelativeNorm(*run.results[i].tensor, *actual));
    }
  }
  return largest;
}

}  // namespace grapnel::host
