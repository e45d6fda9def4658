#include "host/interpreter/deviation.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "host/interpreter/numbers.h"

namespace grapnel::host {
namespace {

double ErrorOfNonFinite(double expected, double actual, NonFinite rule) {
  const bool is_same =
      rule == NonFinite::kAreSkipped || expected == actual ||
      (std::isnan(expected) && std::isnan(actual)) ||
      (rule == NonFinite::kAreAlike && !std::isfinite(expected) && !std::isfinite(actual));
  return is_same ? 0 : INFINITY;
}

}  // namespace

Deviation Deviation::Between(const Tensor& expected, const Tensor& actual, NonFinite non_finite) {
  if (expected.dtype != actual.dtype || !std::ranges::equal(expected.shape(), actual.shape()))
    return {.absolute = INFINITY};
  const std::optional<FloatFormat> format = FloatFormatOf(expected.dtype);
  Deviation result = {.is_float = format.has_value(), .worst = 0};
  const auto note = [&](double error, int64_t element) {
    if (error <= result.absolute) return;
    result.absolute = error;
    result.worst = element;
  };
  // From there on, both repeat their last element.
  const int64_t count = std::max(expected.stored, actual.stored);
  if (!format) {
    result.has_finite = count > 0;
    for (int64_t i = 0; i < count; ++i) {
      if (expected.dtype == GRAPNEL_DT_STRING) {
        note(expected.element(i) == actual.element(i) ? 0 : INFINITY, i);
        continue;
      }
      const auto [low, high] = std::minmax({expected.integer(i), actual.integer(i)});
      note(static_cast<double>(static_cast<uint64_t>(high) - static_cast<uint64_t>(low)), i);
      result.scale = std::max(result.scale, std::abs(static_cast<double>(expected.integer(i))));
    }
    return result;
  }
  std::array<double, 512> wanted;
  std::array<double, 512> got;
  for (int64_t first = 0; first < count * format->parts; first += std::ssize(wanted)) {
    const int64_t size = std::min(std::ssize(wanted), count * format->parts - first);
    ReadFloats(expected, first, std::span(wanted).first(size));
    ReadFloats(actual, first, std::span(got).first(size));
    for (int64_t i = 0; i < size; ++i) {
      double error = std::abs(wanted[i] - got[i]);
      if (!std::isfinite(error)) error = ErrorOfNonFinite(wanted[i], got[i], non_finite);
      // TensorFlow flushes denormals to zero on some of its threads and not on others.
      if (error >= format->least && error > result.absolute)
        note(error, (first + i) / format->parts);
      if (!std::isfinite(wanted[i])) continue;
      result.has_finite = true;
      result.scale = std::max(result.scale, std::abs(wanted[i]));
    }
  }
  return result;
}

}  // namespace grapnel::host
