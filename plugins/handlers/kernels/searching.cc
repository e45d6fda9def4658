// Ops that sort, search or select by value. Those that need an order decline at a NaN.
#include <numeric>
#include <unordered_map>

#include "families.h"
#include "rearranging.h"

namespace grapnel::kernels {
namespace {

template <typename T>
Array<const T> LoadOrdered(Tensor x, int rank = kAnyRank) {
  const Array<const T> values = Load<T>(x, rank);
  for (const T value : values) Expect(!std::isnan(value));
  return values;
}

void Where(EvalCall call) {
  const Array<const double> x = Load<double>(call.input(0));
  Expect(x.rank() > 0);
  const Array<int64_t> out = New<int64_t>({x.size - std::ranges::count(x, 0), x.rank()});
  int64_t* row = out.data;
  for (int64_t i = 0; i < x.size; ++i) {
    if (x[i] == 0) continue;
    for (int64_t axis = x.rank(), rest = i; axis-- > 0; rest /= x.dim(axis)) {
      row[axis] = rest % x.dim(axis);
    }
    row += x.rank();
  }
  Give(call, 0, out);
}

// Of equal elements the earlier comes first. Unsorted results come in the order of a heap that
// only TensorFlow knows, so they are declined.
void TopK(EvalCall call) {
  const Tensor input = call.input(0);
  const int64_t k = call.attr("k") ? call.attr("k").integer() : LoadScalar<int64_t>(call.input(1));
  Expect(input.rank() >= 1 && k <= input.dims().back() &&
         (k <= 1 || call.attr("sorted").boolean()));
  const int64_t length = input.dims().back();
  const Array<int64_t> picks = New<int64_t>(Joined(input.dims().first(input.rank() - 1), {k}));
  const Array<int64_t> order = New<int64_t>({length});
  WithWidest(input.type(), [&]<typename T>(T) {
    const Array<const T> x = LoadOrdered<T>(input);
    const auto precedes = [&](int64_t a, int64_t b) { return x[a] != x[b] ? x[a] > x[b] : a < b; };
    for (int64_t row = 0; row * k < picks.size; ++row) {
      std::iota(order.begin(), order.end(), row * length);
      std::partial_sort(order.begin(), order.begin() + k, order.end(), precedes);
      std::copy_n(order.begin(), k, &picks[row * k]);
    }
  });
  Give(call, 0, Take(input, picks, picks.dims()));
  for (int64_t& pick : picks) pick %= length;
  Give(call, 1, picks);
}

void InTopK(EvalCall call) {
  const Array<const float> scores = Load<float>(call.input(0), 2);
  const Indices targets = LoadShaped<int64_t>(call.input(1), {scores.dim(0)});
  const int64_t k = call.attr("k") ? call.attr("k").integer() : LoadScalar<int64_t>(call.input(2));
  const Array<bool> out = Cleared<bool>(targets.dims());
  for (int64_t i = 0; i < out.size; ++i) {
    const std::span row(scores.data + i * scores.dim(1), scores.dim(1));
    for (const float score : row) Expect(std::isfinite(score));
    if (targets[i] < 0 || targets[i] >= std::ssize(row)) continue;
    out[i] = std::ranges::count_if(row, [&](float score) { return score > row[targets[i]]; }) < k;
  }
  Give(call, 0, out);
}

// The bytes by which each element is told from the others.
std::function<std::string_view(int64_t)> KeysOf(Tensor x) {
  if (x.type() == DType::kString) return [x](int64_t i) { return x.string(i); };
  if (IsFloat(x.type())) {
    const Array<double> positive_zeros = New<double>(x.dims());
    for (int64_t i = 0; const double value : LoadOrdered<double>(x))
      positive_zeros[i++] = value + 0.0;
    x = positive_zeros.tensor;
  } else {
    x = Converted(x, DType::kInt64);
  }
  return [bytes = x.stored_bytes()](int64_t i) { return bytes.substr(i * 8, 8); };
}

void Unique(EvalCall call) {
  const Tensor x = call.input(0);
  Expect(x.rank() == 1);
  const Array<int64_t> classes = New<int64_t>(x.dims());
  const auto key = KeysOf(x);
  std::unordered_map<std::string_view, int64_t> seen;
  Dims firsts, counts;
  for (int64_t i = 0; i < classes.size; ++i) {
    const auto [entry, is_new] = seen.try_emplace(key(i), std::ssize(firsts));
    if (is_new) {
      firsts.push_back(i);
      counts.push_back(0);
    }
    ++counts[classes[i] = entry->second];
  }
  Give(call, 0, Take(x, firsts, {std::ssize(firsts)}));
  Give(call, 1, classes);
  if (call.output_count() > 2) GiveVector(call, 2, counts);
}

void Bucketize(EvalCall call) {
  const auto boundaries = call.attr("boundaries").reals();
  Expect(std::ranges::is_sorted(boundaries));
  // An integer is compared as a float.
  const DType type = call.input_type(0) == DType::kDouble ? DType::kDouble : DType::kFloat;
  const Array<const double> x = Load<double>(Converted(call.input(0), type));
  const Array<int64_t> out = New<int64_t>(x.dims());
  for (int64_t i = 0; i < x.size; ++i) {
    out[i] = std::ranges::upper_bound(boundaries, x[i]) - boundaries.begin();
  }
  Give(call, 0, out);
}

void SearchSorted(EvalCall call) {
  const bool is_upper = call.op() == "UpperBound";
  WithWidest(call.input_type(0), [&]<typename T>(T) {
    const Array<const T> sorted = LoadOrdered<T>(call.input(0), 2);
    const Array<const T> values = Load<T>(call.input(1), 2);
    Expect(sorted.dim(0) == values.dim(0));
    const Array<int64_t> out = New<int64_t>(values.dims());
    for (int64_t i = 0; i < out.size; ++i) {
      const std::span row(sorted.data + i / values.dim(1) * sorted.dim(1), sorted.dim(1));
      const auto found = is_upper ? std::ranges::upper_bound(row, values[i])
                                  : std::ranges::lower_bound(row, values[i]);
      out[i] = found - row.begin();
    }
    Give(call, 0, out);
  });
}

constexpr EvalRule kSearchingRules[] = {
    {"Bucketize", Checked<Bucketize>},
    {"InTopK InTopKV2", Checked<InTopK>},
    {"LowerBound UpperBound", Checked<SearchSorted>},
    {"TopK TopKV2", Checked<TopK>},
    {"Unique UniqueWithCounts", Checked<Unique>},
    {"Where", Checked<Where>},
};

}  // namespace

constinit const Evaluators kSearching = {"run_searching", "Top-k, searches and unique values.",
                                         kSearchingRules};

}  // namespace grapnel::kernels
