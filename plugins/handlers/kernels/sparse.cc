// Ops on sparse and ragged tensors.
#include <numeric>

#include "families.h"
#include "rearranging.h"

namespace grapnel::kernels {
namespace {

// The flat index of each row of `indices`. The shape may be far larger than any array.
Array<int64_t> Flattened(Tensor indices, const Dims& dims) {
  const Indices all = Load<int64_t>(indices, 2);
  const int64_t rank = std::ssize(dims);
  Expect(all.dim(1) == rank && CountOf(dims) >= 0);
  const Array<int64_t> flat = Cleared<int64_t>({all.dim(0)});
  for (int64_t i = 0; i < all.size; ++i) {
    Expect(all[i] >= 0 && all[i] < dims[i % rank]);
    flat[i / rank] = flat[i / rank] * dims[i % rank] + all[i];
  }
  return flat;
}

void SparseToDense(EvalCall call) {
  Tensor indices = call.input(0);
  if (indices.rank() < 2) indices = Reshape(indices, {indices.elements(), 1});
  const Dims dims = LoadSizes(call.input(1));
  const Array<int64_t> places = Flattened(indices, dims);
  Expect(!call.attr("validate_indices").boolean() ||
         std::ranges::adjacent_find(places, std::greater_equal()) == places.end());
  Expect(call.input(2).rank() == 0 || DimsOf(call.input(2)) == places.dims());
  Count(dims);
  Give(call, 0,
       Put(Need(Filled(call.input(3), dims)), places, Broadcast(call.input(2), places.dims())));
}

void SparseReshape(EvalCall call) {
  const Dims before = LoadSizes(call.input(1));
  const Array<int64_t> flat = Flattened(call.input(0), before);
  Dims dims = LoadSizes(call.input(2));
  if (const auto open = std::ranges::find(dims, -1); open != dims.end()) {
    *open = 1;
    Expect(CountOf(dims) > 0);
    *open = CountOf(before) / CountOf(dims);
  }
  Expect(CountOf(dims) == CountOf(before));
  const int64_t rank = std::ssize(dims);
  const Array<int64_t> indices = New<int64_t>({flat.size, rank});
  for (int64_t i = indices.size; i-- > 0;) {
    indices[i] = flat[i / rank] % dims[i % rank];
    flat[i / rank] /= dims[i % rank];
  }
  Give(call, 0, indices);
  GiveVector(call, 1, dims);
}

void SparseReorder(EvalCall call) {
  const Array<int64_t> flat = Flattened(call.input(0), LoadSizes(call.input(2)));
  Expect(DimsOf(call.input(1)) == flat.dims());
  const Array<int64_t> order = Positions(flat.dims());
  std::sort(order.begin(), order.end(),
            [&](int64_t a, int64_t b) { return std::pair(flat[a], a) < std::pair(flat[b], b); });
  for (const size_t i : {0, 1}) Give(call, i, Take(call.input(i), order, call.input(i).dims()));
}

void SparseFillEmptyRows(EvalCall call) {
  const Indices indices = Load<int64_t>(call.input(0), 2);
  const Dims dims = LoadSizes(call.input(2));
  const int64_t entries = indices.dim(0);
  const int64_t rank = indices.dim(1);
  Expect(rank > 0 && rank == std::ssize(dims) && DimsOf(call.input(1)) == Dims{entries});
  // The number of each row's entries, and then where its next one goes.
  const Array<int64_t> next = Cleared<int64_t>({dims[0]});
  for (int64_t i = 0; i < entries; ++i) {
    Expect(indices[i * rank] >= 0 && indices[i * rank] < dims[0]);
    ++next[indices[i * rank]];
  }
  const int64_t total = entries + std::ranges::count(next, 0);
  const Array<bool> is_empty = New<bool>({dims[0]});
  const Array<int64_t> filled = Cleared<int64_t>({total, rank});
  const Array<int64_t> picks = New<int64_t>({total});
  for (int64_t row = 0, place = 0; row < dims[0]; ++row) {
    is_empty[row] = next[row] == 0;
    filled[place * rank] = row;
    picks[place] = -1;
    place += std::max<int64_t>(std::exchange(next[row], place), 1);
  }
  const Array<int64_t> places = New<int64_t>({entries});
  for (int64_t i = 0; i < entries; ++i) {
    places[i] = next[indices[i * rank]]++;
    picks[places[i]] = i;
    std::copy_n(&indices[i * rank], rank, &filled[places[i] * rank]);
  }
  Give(call, 0, filled);
  Give(call, 1, Take(call.input(1), picks, {total}, call.input(3)));
  Give(call, 2, is_empty);
  Give(call, 3, places);
}

void SparseTensorDenseMatMul(EvalCall call) {
  const Dims dims = LoadSizes(call.input(2));
  Expect(dims.size() == 2 && call.input(3).rank() == 2 && IsFloat(call.output_type()));
  const Array<int64_t> flat = Flattened(call.input(0), dims);
  const auto values = LoadShaped<double>(call.input(1), flat.dims());
  const bool transposes_a = call.attr("adjoint_a").boolean();
  const Dims order = call.attr("adjoint_b").boolean() ? Dims{1, 0} : Dims{0, 1};
  const Array<const double> b = Load<double>(Transpose(call.input(3), order));
  Expect(b.dim(0) == dims[!transposes_a]);
  const int64_t columns = b.dim(1);
  const Array<double> out = Cleared<double>({dims[transposes_a], columns});
  Work({flat.size, columns, kElementSteps});
  for (int64_t entry = 0; entry < flat.size; ++entry) {
    const int64_t index[] = {flat[entry] / dims[1], flat[entry] % dims[1]};
    for (int64_t i = 0; i < columns; ++i) {
      out[index[transposes_a] * columns + i] +=
          values[entry] * b[index[!transposes_a] * columns + i];
    }
  }
  Give(call, 0, out);
}

// For one ragged axis, given by its splits or by the number of rows and each value's row.
Indices RowSplits(EvalCall call, int64_t values) {
  const auto kinds = call.attr("row_partition_types").strings();
  Expect(kinds.size() == call.input_count() - 3);
  if (kinds == std::vector<std::string_view>{"ROW_SPLITS"}) {
    const Indices splits = LoadIndices(call.input(3), values + 1, 1);
    Expect(splits.size > 0 && splits[0] == 0 && std::ranges::is_sorted(splits));
    return splits;
  }
  Expect(kinds == std::vector<std::string_view>{"FIRST_DIM_SIZE", "VALUE_ROWIDS"});
  const int64_t rows = Count({LoadScalar<int64_t>(call.input(3))});
  const Indices ids = LoadIndices(call.input(4), rows, 1);
  Expect(ids.size == values && std::ranges::is_sorted(ids));
  const Array<int64_t> splits = Cleared<int64_t>({rows + 1});
  for (const int64_t id : ids) ++splits[id + 1];
  std::partial_sum(splits.begin(), splits.end(), splits.begin());
  return Load<int64_t>(splits.tensor);
}

void RaggedTensorToTensor(EvalCall call) {
  const Tensor values = call.input(1);
  Expect(values.rank() >= 1 && Count(values.dims()) >= 0);
  const Indices splits = RowSplits(call, values.dims()[0]);
  const int64_t rows = splits.size - 1;
  Dims dims = Joined({rows, 0}, values.dims().subspan(1));
  for (int64_t row = 0; row < rows; ++row)
    dims[1] = std::max(dims[1], splits[row + 1] - splits[row]);
  if (call.input(0).rank() > 0) {
    const Dims wanted = LoadSizes(call.input(0));
    Expect(wanted.size() == dims.size());
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (wanted[axis] == -1) continue;
      Expect(axis < 2 || wanted[axis] == dims[axis]);
      dims[axis] = wanted[axis];
    }
  }
  const Array<int64_t> picks = Positions({dims[0], dims[1]});
  for (int64_t& pick : picks) {
    const int64_t row = pick / dims[1];
    const int64_t column = pick % dims[1];
    pick = row < rows && splits[row] + column < splits[row + 1] ? splits[row] + column : -1;
  }
  Give(call, 0, Take(values, picks, dims, call.input(2)));
}

constexpr EvalRule kSparseRules[] = {
    {"RaggedTensorToTensor", Checked<RaggedTensorToTensor>},
    {"SparseFillEmptyRows", Checked<SparseFillEmptyRows>},
    {"SparseReorder", Checked<SparseReorder>},
    {"SparseReshape", Checked<SparseReshape>},
    {"SparseTensorDenseMatMul", Checked<SparseTensorDenseMatMul>},
    {"SparseToDense", Checked<SparseToDense>},
};

}  // namespace

constinit const Evaluators kSparse = {"run_sparse", "Sparse and ragged tensors.", kSparseRules};

}  // namespace grapnel::kernels
