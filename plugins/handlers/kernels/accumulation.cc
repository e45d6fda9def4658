// Reductions, scans, sums and ranges of floats, which the exact evaluators make slowly or decline.
// Integers are mostly left to those.
#include <limits>
#include <numeric>

#include "families.h"

namespace grapnel::kernels {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A tensor as [outer, length, inner], of which the middle axis is accumulated.
struct Lines {
  Tensor x;
  int64_t outer;
  int64_t length;
  int64_t inner;
  // Without the accumulated axes, unless the call keeps them.
  Dims result;
};

Lines LinesOf(EvalCall call) {
  const Tensor x = call.input(0);
  Count(x.dims());
  Expect(call.input(1).rank() <= 1);
  Dims axes = Need(IntsOf(call.input(1)));
  for (int64_t& axis : axes) axis = Need(AxisIn(axis, x.rank()));
  std::ranges::sort(axes);
  Expect(std::ranges::adjacent_find(axes) == axes.end());
  // The axes that go are moved up to the last of them, so that neighbours need no copy.
  Lines lines = {x, 1, 1, 1, {}};
  Dims before, after;
  for (int64_t axis = 0; const int64_t size : x.dims()) {
    if (std::ranges::binary_search(axes, axis)) {
      lines.length *= size;
      if (call.attr("keep_dims").boolean()) lines.result.push_back(1);
    } else {
      const bool is_outer = !axes.empty() && axis < axes.back();
      (is_outer ? lines.outer : lines.inner) *= size;
      (is_outer ? before : after).push_back(axis);
      lines.result.push_back(size);
    }
    ++axis;
  }
  lines.x = Transpose(x, Joined(before, Joined(axes, after)));
  return lines;
}

template <typename T, typename Combine>
double ReduceRow(const T* x, int64_t length, double start, Combine combine) {
  constexpr int64_t kLanes = 8;
  double lanes[kLanes];
  std::ranges::fill(lanes, start);
  for (; length >= kLanes; length -= kLanes, x += kLanes) {
    for (int64_t i = 0; i < kLanes; ++i) lanes[i] = combine(double{x[i]}, lanes[i]);
  }
  for (int64_t i = 0; i < length; ++i) lanes[i] = combine(double{x[i]}, lanes[i]);
  return std::accumulate(lanes + 1, lanes + kLanes, lanes[0], combine);
}

template <typename Combine>
Array<double> Reduced(const Lines& lines, double start, Combine combine) {
  const Array<double> out = New<double>(lines.result);
  WithFloat(lines.x.type(), [&]<typename T>(T) {
    const Array<const T> x = Load<T>(lines.x);
    InParallel(lines.outer, x.size * kElementSteps / 2, [&](int64_t block, int64_t end) {
      for (const int64_t inner = lines.inner; block < end; ++block) {
        const T* __restrict from = x.data + block * lines.length * inner;
        double* __restrict to = out.data + block * inner;
        if (inner == 1) {
          *to = ReduceRow(from, lines.length, start, combine);
          continue;
        }
        std::fill_n(to, inner, start);
        for (int64_t row = 0; row < lines.length; ++row, from += inner) {
          for (int64_t i = 0; i < inner; ++i) to[i] = combine(double{from[i]}, to[i]);
        }
      }
    });
  });
  return out;
}

void Reduce(EvalCall call) {
  const Lines lines = LinesOf(call);
  const std::string_view op = call.op();
  if (lines.length == 1) return Give(call, 0, Reshape(lines.x, lines.result));
  const Array<double> out = op == "Max"    ? Reduced(lines, -kInfinity, kLarger)
                            : op == "Min"  ? Reduced(lines, kInfinity, kSmaller)
                            : op == "Prod" ? Reduced(lines, 1, kTimes)
                                           : Reduced(lines, 0, kPlus);
  if (op == "Mean") {
    for (double& sum : out) sum /= static_cast<double>(lines.length);
  }
  Give(call, 0, out);
}

bool ReduceFloats(EvalCall call) { return IsFloat(call.input_type(0)) && Checked<Reduce>(call); }

// The first of equals wins. Where a NaN is, the kernel's answer depends on its order.
void ArgExtremum(EvalCall call) {
  const Lines lines = LinesOf(call);
  Expect(lines.length > 0 && call.input(1).rank() == 0);
  const Array<int64_t> out = Cleared<int64_t>(lines.result);
  const bool is_max = call.op() == "ArgMax";
  WithNumber(lines.x.type() == DType::kBool ? DType::kInt64 : lines.x.type(), [&]<typename T>(T) {
    const Array<const T> x = Load<T>(lines.x);
    for (int64_t line = 0; line < out.size; ++line) {
      const T* const first =
          &x[line / lines.inner * lines.length * lines.inner + line % lines.inner];
      T best = *first;
      for (int64_t i = 0; i < lines.length; ++i) {
        const T value = first[i * lines.inner];
        Expect(!std::isnan(value));
        if (is_max ? value <= best : value >= best) continue;
        best = value;
        out[line] = i;
      }
    }
  });
  Give(call, 0, out);
}

void Scan(EvalCall call) {
  const Lines lines = LinesOf(call);
  Expect(call.input(1).rank() == 0);
  const bool is_sum = call.op() == "Cumsum";
  const bool is_exclusive = call.attr("exclusive").boolean();
  const bool is_reversed = call.attr("reverse").boolean();
  WithWidest(lines.x.type(), [&]<typename T>(T) {
    const Array<const T> x = Load<T>(lines.x);
    const Array<T> out = New<T>(x.dims());
    for (int64_t line = 0; line < lines.outer * lines.inner; ++line) {
      const int64_t first = line / lines.inner * lines.length * lines.inner + line % lines.inner;
      T total = is_sum ? 0 : 1;
      for (int64_t i = 0; i < lines.length; ++i) {
        const int64_t at = first + (is_reversed ? lines.length - 1 - i : i) * lines.inner;
        const T before = std::exchange(total, is_sum ? kPlus(total, x[at]) : kTimes(total, x[at]));
        out[at] = is_exclusive ? before : total;
      }
    }
    Give(call, 0, out);
  });
}

void AddN(EvalCall call) {
  Expect(call.input_count() > 0);
  Tensor sum = call.input(0);
  for (size_t slot = 1; slot < call.input_count(); ++slot) {
    Expect(DimsOf(call.input(slot)) == DimsOf(sum));
    sum = Need(MapBinary<kFloats>(sum, call.input(slot), kPlus));
  }
  Give(call, 0, sum);
}

void L2Loss(EvalCall call) {
  double sum = 0;
  for (const double x : Load<double>(call.input(0))) sum += x * x;
  Give(call, 0, Tensor::Scalar(sum / 2));
}

template <typename T>
Array<T> Steps(T start, T delta, int64_t count) {
  const Array<T> out = New<T>({count});
  for (int64_t i = 0; i < count; ++i) out[i] = start + static_cast<T>(i) * delta;
  return out;
}

void Range(EvalCall call) {
  WithFloat(call.output_type(), [&]<typename T>(T) {
    const T start = LoadScalar<T>(call.input(0));
    const T delta = LoadScalar<T>(call.input(2));
    const T steps = (LoadScalar<T>(call.input(1)) - start) / delta;
    Expect(steps >= 0 && steps < T{1 << 30});
    Give(call, 0, Steps(start, delta, static_cast<int64_t>(std::ceil(steps))));
  });
}

bool RangeOfFloats(EvalCall call) { return IsFloat(call.output_type()) && Checked<Range>(call); }

void LinSpace(EvalCall call) {
  const auto start = LoadScalar<double>(call.input(0));
  const auto stop = LoadScalar<double>(call.input(1));
  const auto count = LoadScalar<int64_t>(call.input(2));
  Expect(count > 0);
  const double delta = count > 1 ? (stop - start) / static_cast<double>(count - 1) : 0;
  const Array<double> out = Steps(start, delta, count);
  if (count > 1) out[count - 1] = stop;
  Give(call, 0, out);
}

constexpr EvalRule kAccumulationRules[] = {
    {"AccumulateNV2 AddN", Checked<AddN>},
    {"ArgMax ArgMin", Checked<ArgExtremum>},
    {"Cumprod Cumsum", Checked<Scan>},
    {"L2Loss", Checked<L2Loss>},
    {"LinSpace", Checked<LinSpace>},
    {"Max Mean Min Prod Sum", ReduceFloats},
    {"Range", RangeOfFloats},
};

}  // namespace

constinit const Evaluators kAccumulation = {
    "run_accumulation", "Reductions, scans, sums and ranges of floats.", kAccumulationRules};

}  // namespace grapnel::kernels
