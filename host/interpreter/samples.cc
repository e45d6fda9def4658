#include "host/interpreter/samples.h"

#include <array>
#include <cmath>
#include <cstring>

#include "host/interpreter/numbers.h"

namespace grapnel::host {
namespace {

// Odd values are rare in a large tensor, or every sum over it would be NaN.
bool IsOddPlace(int64_t elements, Random& random) {
  return random.Below(std::max<int64_t>(elements / 8, 2)) == 0;
}

double SampleFloat(Spread spread, int64_t elements, Random& random) {
  constexpr double kOdd[] = {NAN, NAN, INFINITY, -INFINITY, -0.0, 0.0};
  constexpr double kTied[] = {0, 0, 1, -1, 2, -2, 0.5, -0.5, 1.5, 2.5, 3, 6};
  switch (spread) {
    case Spread::kPositive:
      return 1.1 + random.Signed();
    case Spread::kLarge:
      return 30 * random.Signed();
    case Spread::kSmall:
      return 1e-3 * random.Signed();
    case Spread::kTies:
      return kTied[random.Below(std::size(kTied))];
    case Spread::kSpecial:
      return IsOddPlace(elements, random) ? kOdd[random.Below(std::size(kOdd))] : random.Signed();
    default:
      return random.Signed();
  }
}

int64_t SampleInteger(Spread spread, const Tensor& tensor, int64_t bound, Random& random) {
  const uint64_t top_bit = uint64_t{1} << (8 * tensor.element_size() - 1);
  const uint64_t limits[] = {top_bit, top_bit - 1, UINT64_MAX};
  if (tensor.dtype == GRAPNEL_DT_BOOL) {
    // So a flag is tried both ways.
    const bool is_fixed = tensor.elements == 1 && spread <= Spread::kPositive;
    return is_fixed ? spread == Spread::kPositive : random.Below(2);
  }
  switch (spread) {
    case Spread::kPositive:
      return 1 + random.Below(std::max<int64_t>(bound - 1, 1));
    case Spread::kLarge:
      return random.Below(201) - 100;
    case Spread::kSmall:
      return 0;
    case Spread::kTies:
      return random.Below(2);
    case Spread::kSpecial:
      return IsOddPlace(tensor.elements, random) ? static_cast<int64_t>(limits[random.Below(3)])
                                                 : 1 + random.Below(9);
    default:
      return random.Below(bound);
  }
}

}  // namespace

TensorPtr Sample(DType type, std::span<const int64_t> dims, Spread spread, int64_t integer_bound,
                 Random& random, int64_t max_bytes) {
  if (type == GRAPNEL_DT_STRING) {
    const int64_t count = ElementCount(dims).value_or(INT64_MAX);
    if (std::cmp_greater(count, max_bytes / sizeof(std::string))) return nullptr;
    // Digits, which an op that reads numbers takes too.
    std::vector<std::string> strings(count);
    for (std::string& text : strings) {
      if (spread != Spread::kSmall) text = std::to_string(random.Below(100));
    }
    return Tensor::FromStrings(dims, std::move(strings));
  }
  TensorPtr tensor = Tensor::Allocate(type, dims, -1, max_bytes);
  if (!tensor) return nullptr;
  if (const std::optional<FloatFormat> format = FloatFormatOf(type)) {
    std::array<double, 512> chunk;
    const int64_t count = tensor->elements * format->parts;
    for (int64_t first = 0; first < count; first += std::ssize(chunk)) {
      const auto numbers = std::span(chunk).first(std::min(std::ssize(chunk), count - first));
      for (double& number : numbers) number = SampleFloat(spread, count, random);
      WriteFloats(numbers, first, *tensor);
    }
    return tensor;
  }
  const size_t width = tensor->element_size();
  for (int64_t i = 0; i < tensor->elements; ++i) {
    const int64_t value = SampleInteger(spread, *tensor, integer_bound, random);
    std::memcpy(static_cast<char*>(tensor->writable_data()) + i * width, &value, width);
  }
  return tensor;
}

}  // namespace grapnel::host
