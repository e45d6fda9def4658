// Ops that gather, scatter or reduce rows by their indices.
#include <limits>

#include "families.h"
#include "rearranging.h"

namespace grapnel::kernels {
namespace {

enum class Update { kAssign, kAdd, kSubtract, kMultiply, kMax, kMin };

template <typename T>
T Updated(Update update, T x, T y) {
  switch (update) {
    // clang-format off
    case Update::kAdd:      return kPlus(x, y);
    case Update::kSubtract: return kMinus(x, y);
    case Update::kMultiply: return kTimes(x, y);
    case Update::kMax:      return kLarger(x, y);
    case Update::kMin:      return kSmaller(x, y);
    default:                return y;
      // clang-format on
  }
}

// As `Put`, but for numbers, and a negative place is passed over.
Tensor Scatter(Tensor x, List<int64_t> places, Tensor updates, Update update) {
  if (update == Update::kAssign) return Put(x, places, updates);
  return WithWidest(x.type(), [&]<typename T>(T) {
    const Array<T> out = New<T>(x.dims());
    std::ranges::copy(Load<T>(x), out.data);
    const Array<const T> values = Load<T>(updates);
    const int64_t run = places.empty() ? 0 : values.size / std::ssize(places);
    for (int64_t row = 0; run > 0 && row < std::ssize(places); ++row) {
      if (places[row] < 0) continue;
      Expect(places[row] < out.size / run);
      T* const target = &out[places[row] * run];
      for (int64_t i = 0; i < run; ++i)
        target[i] = Updated(update, target[i], values[row * run + i]);
    }
    return out.tensor;
  });
}

// What the last axis of `indices` points at in a tensor of shape `dims`.
struct Slices {
  Slices(Tensor indices, List<int64_t> dims) {
    const Indices all = Load<int64_t>(indices);
    Expect(all.rank() >= 1 && all.dim(-1) <= std::ssize(dims) && Count(dims) >= 0);
    const int64_t depth = all.dim(-1);
    places = Cleared<int64_t>(indices.dims().first(all.rank() - 1));
    for (int64_t i = 0; i < all.size; ++i) {
      Expect(all[i] >= 0 && all[i] < dims[i % depth]);
      places[i / depth] = places[i / depth] * dims[i % depth] + all[i];
    }
    shape = Joined(places.dims(), dims.subspan(depth));
  }

  Array<int64_t> places;
  // Of all the slices together.
  Dims shape;
};

void GatherNd(EvalCall call) {
  const Slices slices(call.input(1), call.input(0).dims());
  Give(call, 0, Take(call.input(0), slices.places, slices.shape));
}

Tensor ScatterSlices(Tensor x, Tensor indices, Tensor updates, Update update) {
  if (indices.rank() == 1) indices = Reshape(indices, {indices.elements(), 1});
  const Slices slices(indices, x.dims());
  Expect(DimsOf(updates) == slices.shape);
  return Scatter(x, slices.places, updates, update);
}

void ScatterNd(EvalCall call) {
  const Tensor zeros = Need(Zeros(call.output_type(), LoadSizes(call.input(2))));
  Give(call, 0, ScatterSlices(zeros, call.input(0), call.input(1), Update::kAdd));
}

template <Update kUpdate>
void TensorScatter(EvalCall call) {
  Give(call, 0, ScatterSlices(call.input(0), call.input(1), call.input(2), kUpdate));
}

// What an unsorted segment without rows gives.
Tensor NeutralOf(Update update, DType type) {
  if (update == Update::kAdd) return Need(Zeros(type, {}));
  if (update == Update::kMultiply) return Converted(Tensor::Scalar(1), type);
  if (IsInteger(type)) {
    const int64_t highest =
        INT64_MAX >> (64 - BitsOf(type) - (Lowest(type) == 0 && BitsOf(type) < 64));
    return Converted(Tensor::Scalar(update == Update::kMax ? Lowest(type) : highest), type);
  }
  Expect(Contains(kFullFloats, type));
  const double highest = type == DType::kFloat ? std::numeric_limits<float>::max()
                                               : std::numeric_limits<double>::max();
  return Converted(Tensor::Scalar(update == Update::kMax ? -highest : highest), type);
}

Tensor ReduceSegments(Tensor data, const Indices& ids, int64_t count, Update update) {
  Expect(data.rank() >= ids.rank() &&
         std::ranges::equal(ids.dims(), data.dims().first(ids.rank())));
  const Dims dims = Joined({count}, data.dims().subspan(ids.rank()));
  return Scatter(Need(Filled(NeutralOf(update, data.type()), dims)), ids, data, update);
}

template <Update kUpdate>
void UnsortedSegment(EvalCall call) {
  const auto count = LoadScalar<int64_t>(call.input(2));
  Give(call, 0, ReduceSegments(call.input(0), Load<int64_t>(call.input(1)), count, kUpdate));
}

// How a sorted segment's sum is scaled by its number of rows.
enum class Average { kNone, kMean, kRoot };

Tensor ReduceSorted(Tensor data, Tensor segments, Tensor given_count, Update update,
                    Average average) {
  const Indices ids = LoadIndices(segments, kMostElements, 1);
  Expect(std::ranges::is_sorted(ids));
  const int64_t least = ids.size > 0 ? ids[ids.size - 1] + 1 : 0;
  const int64_t count = given_count ? LoadScalar<int64_t>(given_count) : least;
  Expect(count >= least);
  Tensor reduced = ReduceSegments(data, ids, count, update);
  const Array<int64_t> rows = Cleared<int64_t>({count});
  for (const int64_t id : ids) ++rows[id];
  if (update == Update::kMax || update == Update::kMin) {
    const Array<int64_t> picks = Positions({count});
    for (int64_t& pick : picks) pick = rows[pick] > 0 ? pick : -1;
    return Take(reduced, picks, reduced.dims());
  }
  if (average == Average::kNone) return reduced;
  Expect(IsFloat(data.type()));
  const Array<const double> sums = Load<double>(reduced);
  const Array<double> out = New<double>(sums.dims());
  for (int64_t i = 0; i < out.size; ++i) {
    const auto size = static_cast<double>(std::max<int64_t>(rows[i / (out.size / count)], 1));
    out[i] = sums[i] / (average == Average::kMean ? size : std::sqrt(size));
  }
  return out.tensor;
}

template <Update kUpdate, Average kAverage = Average::kNone>
void Segment(EvalCall call) {
  Give(call, 0, ReduceSorted(call.input(0), call.input(1), {}, kUpdate, kAverage));
}

template <Average kAverage>
void SparseSegment(EvalCall call) {
  Dims dims = DimsOf(call.input(0));
  Expect(!dims.empty());
  const Indices picks = LoadIndices(call.input(1), dims[0], 1);
  dims[0] = picks.size;
  const Tensor count = call.input_count() > 3 ? call.input(3) : Tensor();
  const Tensor rows = Take(call.input(0), picks, dims);
  Give(call, 0, ReduceSorted(rows, call.input(2), count, Update::kAdd, kAverage));
}

// Values past the last bin are dropped. DenseBincount counts each row of a matrix apart.
void Bincount(EvalCall call) {
  const Indices values = LoadIndices(call.input(0), INT64_MAX);
  const int64_t bins = Count({LoadScalar<int64_t>(call.input(1))});
  const bool is_dense = call.op() == "DenseBincount";
  Expect(!is_dense || values.rank() <= 2);
  const bool has_rows = is_dense && values.rank() == 2;
  const Array<int64_t> places = New<int64_t>({values.size});
  for (int64_t i = 0; i < values.size; ++i) {
    places[i] = values[i] < bins ? values[i] + (has_rows ? i / values.dim(1) * bins : 0) : -1;
  }
  const bool is_binary = call.attr("binary_output").boolean();
  Tensor weights = call.input(2);
  if (is_binary || weights.elements() == 0) weights = Broadcast(Tensor::Scalar(1), values.dims());
  Expect(DimsOf(weights) == values.dims());
  const Tensor zeros =
      Need(Zeros(call.output_type(), has_rows ? Dims{values.dim(0), bins} : Dims{bins}));
  Give(call, 0, Scatter(zeros, places, weights, is_binary ? Update::kMax : Update::kAdd));
}

void DynamicPartition(EvalCall call) {
  const Tensor data = call.input(0);
  const Indices parts = LoadIndices(call.input(1), static_cast<int64_t>(call.output_count()));
  Expect(data.rank() >= parts.rank());
  Expect(std::ranges::equal(parts.dims(), data.dims().first(parts.rank())));
  std::vector<Dims> picks(call.output_count());
  for (int64_t i = 0; i < parts.size; ++i) picks[parts[i]].push_back(i);
  for (size_t port = 0; const Dims& own : picks) {
    Give(call, port++,
         Take(data, own, Joined({std::ssize(own)}, data.dims().subspan(parts.rank()))));
  }
}

constexpr EvalRule kScatterRules[] = {
    {"Bincount DenseBincount", Checked<Bincount>},
    {"DynamicPartition", Checked<DynamicPartition>},
    {"GatherNd", Checked<GatherNd>},
    {"ScatterNd", Checked<ScatterNd>},
    {"SegmentMax", Checked<Segment<Update::kMax>>},
    {"SegmentMean", Checked<Segment<Update::kAdd, Average::kMean>>},
    {"SegmentMin", Checked<Segment<Update::kMin>>},
    {"SegmentProd", Checked<Segment<Update::kMultiply>>},
    {"SegmentSum", Checked<Segment<Update::kAdd>>},
    {"SparseSegmentMean SparseSegmentMeanWithNumSegments", Checked<SparseSegment<Average::kMean>>},
    {"SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments",
     Checked<SparseSegment<Average::kRoot>>},
    {"SparseSegmentSum SparseSegmentSumWithNumSegments", Checked<SparseSegment<Average::kNone>>},
    {"TensorScatterAdd", Checked<TensorScatter<Update::kAdd>>},
    {"TensorScatterMax", Checked<TensorScatter<Update::kMax>>},
    {"TensorScatterMin", Checked<TensorScatter<Update::kMin>>},
    {"TensorScatterSub", Checked<TensorScatter<Update::kSubtract>>},
    {"TensorScatterUpdate", Checked<TensorScatter<Update::kAssign>>},
    {"UnsortedSegmentMax", Checked<UnsortedSegment<Update::kMax>>},
    {"UnsortedSegmentMin", Checked<UnsortedSegment<Update::kMin>>},
    {"UnsortedSegmentProd", Checked<UnsortedSegment<Update::kMultiply>>},
    {"UnsortedSegmentSum", Checked<UnsortedSegment<Update::kAdd>>},
};

}  // namespace

constinit const Evaluators kScatter = {"run_scatter", "Gathers, scatters and segments.",
                                       kScatterRules};

}  // namespace grapnel::kernels
