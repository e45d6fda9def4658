// Ops that accumulate: reductions, scans, AddN and small matrix products.
//
// TensorFlow leaves the order of a float sum open, so these may differ from it in rounding. In half
// and bfloat16 the order decides the leading digits, so such sums are declined.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "element_types.h"
#include "families.h"
#include "view.h"

namespace grapnel::evaluators {
namespace {

constexpr TypeSet kSummable = kFullFloats | kIntegers;
// A few bytes of a file can describe any number of equal elements. This many are worth the work.
constexpr int64_t kMostRepeated = 1 << 20;
constexpr int64_t kMostMultiplications = 1 << 26;

// The wide elements of `tensor`, with its axes in `order` if that is given.
template <typename T>
std::optional<std::vector<T>> Load(Tensor tensor, std::span<const int64_t> order = {}) {
  if (tensor.elements() - tensor.stored() > kMostRepeated) return std::nullopt;
  std::optional<View> view = View::Of(tensor);
  if (!view) return std::nullopt;
  view->Permute(order);
  std::vector<T> wide(tensor.elements());
  std::vector<char> narrow(IsWide(tensor.type()) ? 0 : wide.size() * view->width);
  Reader(*view).ReadAll(narrow.empty() ? static_cast<void*>(wide.data()) : narrow.data());
  if (!narrow.empty()) Widen(tensor.type(), narrow.data(), wide.size(), wide.data());
  return wide;
}

template <typename T>
Tensor Store(const std::vector<T>& wide, const Destination& out, DType type) {
  Narrow(type, wide.data(), wide.size(), out.at(0));
  return out.Finish();
}

// A reduction seen as one of the rows of a matrix.
struct Rows {
  Dims order;  // The axes that stay, then those that go.
  int64_t length = 1;
  Dims result;
};

std::optional<Rows> RowsOf(Tensor x, Tensor axes, bool keep_dims) {
  const std::optional<Dims> listed = axes.rank() <= 1 ? IntsOf(axes) : std::nullopt;
  if (!listed || CountOf(x.dims()) < 0) return std::nullopt;
  std::vector<char> goes(x.rank());
  for (const int64_t entry : *listed) {
    const std::optional<size_t> axis = AxisIn(entry, x.rank());
    if (!axis || std::exchange(goes[*axis], 1) != 0) return std::nullopt;
  }
  Rows rows;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!goes[axis]) rows.order.push_back(axis);
    if (!goes[axis] || keep_dims) rows.result.push_back(goes[axis] ? 1 : x.dims()[axis]);
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!goes[axis]) continue;
    rows.order.push_back(axis);
    rows.length *= x.dims()[axis];
  }
  return rows;
}

// `reduce` takes a span and gives an optional value of the wide type of `type`.
template <TypeSet kTypes, typename Function>
Tensor ReduceRows(Tensor x, const Rows& rows, DType type, Function reduce) {
  return WithWideType<kTypes, Tensor>(x.type(), [&]<typename T>(T) -> Tensor {
    const Destination out(type, rows.result);
    const auto all = out ? Load<T>(x, rows.order) : std::nullopt;
    if (!all) return {};
    std::vector<typename decltype(reduce(std::span<const T>()))::value_type> results(out.stored());
    for (size_t i = 0; i < results.size(); ++i) {
      const auto result = reduce(std::span<const T>(*all).subspan(i * rows.length, rows.length));
      if (!result) return {};
      results[i] = *result;
    }
    return Store(results, out, type);
  });
}

template <TypeSet kTypes, typename Function>
bool Reduce(EvalCall call) {
  const Tensor x = call.input(0);
  const std::optional<Rows> rows = RowsOf(x, call.input(1), call.attr("keep_dims").boolean());
  if (!rows || !Contains(kNumbers | kBools, x.type())) return false;
  if (rows->length == 1) return call.SetOutput(0, x.Reshaped(rows->result));
  return call.SetOutput(0, ReduceRows<kTypes>(x, *rows, x.type(), Function()));
}

template <typename T>
auto Total(std::span<const T> row) {
  std::conditional_t<std::floating_point<T>, double, T> total = 0;
  for (const T x : row) total = kPlus(total, decltype(total){x});
  return total;
}

struct Sum {
  template <typename T>
  std::optional<T> operator()(std::span<const T> row) const {
    return static_cast<T>(Total(row));
  }
};

struct Mean {
  template <typename T>
  std::optional<T> operator()(std::span<const T> row) const {
    if (row.empty()) return std::nullopt;
    return static_cast<T>(Total(row)) / static_cast<T>(row.size());
  }
};

// Floats only where every order gives the exact product, as with the sizes of a shape.
struct Prod {
  template <typename T>
  std::optional<T> operator()(std::span<const T> row) const {
    T product = 1;
    for (const T x : row) {
      product = kTimes(product, x);
      if constexpr (std::floating_point<T>) {
        if (x < 1 || x != std::floor(x) || product >= 0x1p24) return std::nullopt;
      }
    }
    return product;
  }
};

// The first best element. With a NaN, or a tie of 0 and -0, the answer depends on the order.
template <typename Beats>
struct Position {
  template <typename T>
  std::optional<int64_t> operator()(std::span<const T> row) const {
    if (row.empty()) return std::nullopt;
    size_t best = 0;
    for (size_t i = 0; i < row.size(); ++i) {
      if (Beats()(row[i], row[best])) best = i;
    }
    for (const T x : row) {
      if (std::isnan(x)) return std::nullopt;
      if (x == row[best] && std::signbit(x) != std::signbit(row[best])) return std::nullopt;
    }
    return best;
  }
};

template <typename Beats>
struct KeepExtremum {
  template <typename T>
  std::optional<T> operator()(std::span<const T> row) const {
    const std::optional<int64_t> best = Position<Beats>()(row);
    return best ? std::optional(row[*best]) : std::nullopt;
  }
};

struct All {
  std::optional<int64_t> operator()(std::span<const int64_t> row) const {
    return Total(row) == std::ssize(row);
  }
};

struct Any {
  std::optional<int64_t> operator()(std::span<const int64_t> row) const { return Total(row) != 0; }
};

template <typename Beats>
bool ArgExtremum(EvalCall call) {
  const Tensor x = call.input(0);
  const DType type = call.output_type();
  const std::optional<Rows> rows = RowsOf(x, call.input(1), false);
  if (!rows || rows->length == 0 || call.input(1).rank() != 0 || x.rank() > 7) return false;
  return Contains(kIndices, type) &&
         call.SetOutput(0, ReduceRows<kNumbers>(x, *rows, type, Position<Beats>()));
}

bool Cumsum(EvalCall call) {
  const Tensor x = call.input(0);
  const std::optional<size_t> axis = AxisIn(ScalarInt(call.input(1)), x.rank());
  if (!axis || !Contains(kIndices, x.type())) return false;
  const Destination out(x.type(), x.dims());
  auto all = out ? Load<int64_t>(x) : std::nullopt;
  if (!all) return false;
  const bool exclusive = call.attr("exclusive").boolean();
  const bool reverse = call.attr("reverse").boolean();
  const int64_t length = x.dims()[*axis];
  const int64_t stride = CountOf(x.dims().subspan(*axis + 1));
  for (int64_t line = 0; !all->empty() && line < x.elements() / length; ++line) {
    int64_t* const first = all->data() + line / stride * stride * length + line % stride;
    int64_t total = 0;
    for (int64_t i = 0; i < length; ++i) {
      int64_t& value = first[(reverse ? length - 1 - i : i) * stride];
      const int64_t before = std::exchange(total, kPlus(total, value));
      value = exclusive ? before : total;
    }
  }
  return call.SetOutput(0, Store(*all, out, x.type()));
}

bool AddN(EvalCall call) {
  if (call.input_count() == 0) return false;
  const Tensor first = call.input(0);
  const auto add = [&]<typename T>(T) -> Tensor {
    const Destination out(first.type(), first.dims());
    auto total = out ? Load<T>(first) : std::nullopt;
    if (!total) return {};
    for (size_t slot = 1; slot < call.input_count(); ++slot) {
      const Tensor term = call.input(slot);
      const auto values = DimsOf(term) == DimsOf(first) ? Load<T>(term) : std::nullopt;
      if (!values) return {};
      std::transform(total->begin(), total->end(), values->begin(), total->begin(), kPlus);
    }
    return Store(*total, out, first.type());
  };
  return call.SetOutput(0, WithWideType<kSummable, Tensor>(first.type(), add));
}

bool MatMul(EvalCall call) {
  const Tensor a = call.input(0);
  const Tensor b = call.input(1);
  if (a.rank() != 2 || b.rank() != 2) return false;
  const Dims a_order = call.attr("transpose_a").boolean() ? Dims{1, 0} : Dims{0, 1};
  const Dims b_order = call.attr("transpose_b").boolean() ? Dims{1, 0} : Dims{0, 1};
  const int64_t rows = a.dims()[a_order[0]];
  const int64_t depth = a.dims()[a_order[1]];
  const int64_t columns = b.dims()[b_order[1]];
  const int64_t work = CountOf(Dims{rows, depth, columns});
  if (depth != b.dims()[b_order[0]] || work < 0 || work > kMostMultiplications) return false;

  const auto multiply = [&]<typename T>(T) -> Tensor {
    if (work == 0) return Zeros(a.type(), Dims{rows, columns});
    const Destination out(a.type(), Dims{rows, columns});
    const auto left = out ? Load<T>(a, a_order) : std::nullopt;
    const auto right = left ? Load<T>(b, b_order) : std::nullopt;
    if (!left || !right) return {};
    std::vector<T> product(out.stored());
    for (int64_t i = 0; i < rows * depth; ++i) {
      const T factor = (*left)[i];
      const T* __restrict terms = right->data() + i % depth * columns;
      T* __restrict sums = product.data() + i / depth * columns;
      for (int64_t j = 0; j < columns; ++j) sums[j] = kPlus(sums[j], kTimes(factor, terms[j]));
    }
    return Store(product, out, a.type());
  };
  return call.SetOutput(0, WithWideType<kFullFloats | kIndices, Tensor>(a.type(), multiply));
}

constexpr EvalRule kReductionsRules[] = {
    {"AddN", AddN},
    {"All", Reduce<kBools, All>},
    {"Any", Reduce<kBools, Any>},
    {"ArgMax", ArgExtremum<std::greater<>>},
    {"ArgMin", ArgExtremum<std::less<>>},
    {"Cumsum", Cumsum},
    {"MatMul", MatMul},
    {"Max", Reduce<kNumbers, KeepExtremum<std::greater<>>>},
    {"Mean", Reduce<kFullFloats | kIndices, Mean>},
    {"Min", Reduce<kNumbers, KeepExtremum<std::less<>>>},
    {"Prod", Reduce<kSummable, Prod>},
    {"Sum", Reduce<kSummable, Sum>},
};

}  // namespace

constinit const Evaluators kReductions = {
    "evaluate_reductions", "Reductions, scans, AddN and small matrix products.", kReductionsRules};

}  // namespace grapnel::evaluators
