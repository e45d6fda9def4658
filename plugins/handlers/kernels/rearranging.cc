// Ops that move elements without looking at them.
#include "rearranging.h"

#include <numeric>

#include "families.h"
#include "window.h"

namespace grapnel::kernels {
namespace {

// A few axes are added to each, and no kernel takes nearly as many.
constexpr int kMostBlockAxes = 16;

// `x` with `size` elements along `axis`, of which the one at `i` comes from `source(i)`.
Tensor TakeAlong(Tensor x, size_t axis, int64_t size,
                 const std::function<int64_t(int64_t)>& source) {
  Dims dims = DimsOf(x);
  const int64_t length = std::exchange(dims[axis], size);
  if (Count(dims) == 0) return Need(Zeros(x.type(), dims));
  const Array<int64_t> picks = New<int64_t>(std::span(dims).first(axis + 1));
  for (int64_t i = 0; i < picks.size; ++i) picks[i] = i / size * length + source(i % size);
  return Take(x, picks, dims);
}

void MirrorPad(EvalCall call) {
  Give(call, 0, Mirrored(call.input(0), call.input(1), call.attr("mode").string()));
}

void Roll(EvalCall call) {
  Tensor x = call.input(0);
  const Dims shifts = Need(IntsOf(call.input(1)));
  const Dims axes = Need(IntsOf(call.input(2)));
  Expect(shifts.size() == axes.size() && call.input(1).rank() <= 1 && Count(x.dims()) >= 0);
  Dims totals(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = Need(AxisIn(axes[i], x.rank()));
    totals[axis] += shifts[i] % std::max<int64_t>(x.dims()[axis], 1);
  }
  for (size_t axis = 0; axis < totals.size(); ++axis) {
    const int64_t size = x.dims()[axis];
    if (totals[axis] == 0) continue;
    x = TakeAlong(x, axis, size,
                  [&](int64_t i) { return (i + size - totals[axis] % size) % size; });
  }
  Give(call, 0, x);
}

void ReverseSequence(EvalCall call) {
  const Tensor x = call.input(0);
  const int64_t along = call.attr("seq_dim").integer();
  const int64_t batch = call.attr("batch_dim").integer();
  Expect(std::min(along, batch) >= 0 && std::max(along, batch) < x.rank() && along != batch);
  const auto outer = x.dims().first(std::max(along, batch) + 1);
  const Array<int64_t> picks = Positions(outer);
  const Indices lengths = LoadIndices(call.input(1), outer[along] + 1, 1);
  Expect(lengths.size == outer[batch]);
  const int64_t step = Count(outer.subspan(along + 1));
  const int64_t batch_step = Count(outer.subspan(batch + 1));
  for (int64_t& pick : picks) {
    const int64_t length = lengths[pick / batch_step % outer[batch]];
    const int64_t place = pick / step % outer[along];
    if (place < length) pick += (length - 1 - 2 * place) * step;
  }
  Give(call, 0, Take(x, picks, x.dims()));
}

// The blocks of SpaceToBatch and BatchToSpace, and the paddings or crops of each blocked axis.
struct Blocks {
  explicit Blocks(EvalCall call)
      : sizes(call.input_count() == 3 ? LoadSizes(call.input(1))
                                      : Dims(2, call.attr("block_size").integer())),
        axes(std::ssize(sizes)),
        margins(LoadShaped<int64_t>(call.input(call.input_count() - 1), {axes, 2})) {
    const int rank = call.input(0).rank();
    Expect(Count(sizes) > 0 && axes > 0 && axes < rank && axes <= kMostBlockAxes);
    Expect(call.input_count() == 3 || (rank == 4 && sizes[0] > 1));
    Count(call.input(0).dims());
    for (const int64_t margin : margins) Count({margin});
  }

  // For each run of the batched tensor, the run of the spatial one that it holds, or -1.
  Array<int64_t> Sources(const Dims& spatial, const Dims& batched) const {
    const Array<int64_t> sources = New<int64_t>(std::span(batched).first(axes + 1));
    if (sources.size == 0) return sources;
    const int64_t each = sources.size / batched[0];
    for (int64_t i = 0; i < sources.size; ++i) {
      int64_t place = i % each;
      int64_t phase = i / each / spatial[0];
      int64_t source = 0;
      int64_t step = 1;
      bool is_inside = true;
      for (int64_t axis = axes; axis > 0 && is_inside; step *= spatial[axis--]) {
        const int64_t block = sizes[axis - 1];
        const int64_t at = place % batched[axis] * block + phase % block - margins[2 * axis - 2];
        is_inside = at >= 0 && at < spatial[axis];
        source += is_inside ? at * step : 0;
        place /= batched[axis];
        phase /= block;
      }
      sources[i] = is_inside ? source + i / each % spatial[0] * step : -1;
    }
    return sources;
  }

  Dims sizes;
  int64_t axes;
  Indices margins;
};

void SpaceToBatch(EvalCall call) {
  const Blocks blocks(call);
  const Dims spatial = DimsOf(call.input(0));
  Dims batched = spatial;
  batched[0] *= Count(blocks.sizes);
  for (int64_t axis = 0; axis < blocks.axes; ++axis) {
    const int64_t padded =
        spatial[axis + 1] + blocks.margins[2 * axis] + blocks.margins[2 * axis + 1];
    Expect(padded % blocks.sizes[axis] == 0);
    batched[axis + 1] = padded / blocks.sizes[axis];
  }
  Give(call, 0, Take(call.input(0), blocks.Sources(spatial, batched), batched));
}

void BatchToSpace(EvalCall call) {
  const Blocks blocks(call);
  const Dims batched = DimsOf(call.input(0));
  Dims spatial = batched;
  Expect(batched[0] % Count(blocks.sizes) == 0);
  spatial[0] /= Count(blocks.sizes);
  for (int64_t axis = 0; axis < blocks.axes; ++axis) {
    spatial[axis + 1] *= blocks.sizes[axis];
    spatial[axis + 1] -= blocks.margins[2 * axis] + blocks.margins[2 * axis + 1];
  }
  const Array<int64_t> picks = New<int64_t>(std::span(spatial).first(blocks.axes + 1));
  for (int64_t i = 0; const int64_t source : blocks.Sources(spatial, batched)) {
    if (source >= 0) picks[source] = i;
    ++i;
  }
  Give(call, 0, Take(call.input(0), picks, spatial));
}

void MoveDepth(EvalCall call) {
  const Layout layout(call, 4);
  const Tensor x = layout.Read(call.input(0));
  const int64_t side = call.attr("block_size").integer();
  const int64_t area = Count({side, side});
  Expect(side > 1 && Count(x.dims()) >= 0);
  const auto [n, h, w, c] = std::array{x.dims()[0], x.dims()[1], x.dims()[2], x.dims()[3]};
  const bool to_depth = call.op() == "SpaceToDepth";
  Expect(to_depth ? h % side == 0 && w % side == 0 : c % area == 0);
  const Dims split =
      to_depth ? Dims{n, h / side, side, w / side, side, c} : Dims{n, h, w, side, side, c / area};
  const Dims dims =
      to_depth ? Dims{n, h / side, w / side, c * area} : Dims{n, h * side, w * side, c / area};
  Give(call, 0, layout.Write(Reshape(Transpose(Reshape(x, split), {0, 1, 3, 2, 4, 5}), dims)));
}

// The flat index of each element that the call's slice takes of a tensor of shape `dims`.
Indices SlicedPositions(EvalCall call, List<int64_t> dims) {
  std::vector<NamedAttr> masks;
  for (const char* name :
       {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}) {
    masks.emplace_back(name, Attr::Int(call.attr(name).integer()));
  }
  const Tensor all = Positions(dims).tensor;
  return Load<int64_t>(
      Evaluate("StridedSlice", {all, call.input(1), call.input(2), call.input(3)}, masks));
}

void StridedSliceGrad(EvalCall call) {
  const Dims dims = LoadSizes(call.input(0));
  const Indices places = SlicedPositions(call, dims);
  Expect(places.dims() == DimsOf(call.input(4)));
  Give(call, 0, Put(Need(Zeros(call.output_type(), dims)), places, call.input(4)));
}

void StridedSliceUpdate(EvalCall call) {
  const Indices places = SlicedPositions(call, call.input(0).dims());
  Give(call, 0, Put(call.input(0), places, Broadcast(call.input(4), places.dims())));
}

void MatrixBandPart(EvalCall call) {
  const Tensor x = call.input(0);
  Expect(x.rank() >= 2);
  const int64_t rows = x.dims()[x.rank() - 2];
  const int64_t columns = x.dims().back();
  const auto below = LoadScalar<int64_t>(call.input(1));
  const auto above = LoadScalar<int64_t>(call.input(2));
  Expect(below <= rows && above <= columns);
  const Array<int64_t> picks = Positions(x.dims());
  for (int64_t& pick : picks) {
    const int64_t offset = pick % columns - pick / columns % rows;
    if ((below >= 0 && -offset > below) || (above >= 0 && offset > above)) pick = -1;
  }
  Give(call, 0, Take(x, picks, x.dims()));
}

// Whether the call is about the main diagonals, as those of the first version always are.
void ExpectMainDiagonal(EvalCall call) {
  if (call.input_count() == 1) return;
  for (const int64_t offset : Need(IntsOf(call.input(1)))) Expect(offset == 0);
}

void MatrixDiag(EvalCall call) {
  const Tensor x = call.input(0);
  Expect(x.rank() >= 1);
  ExpectMainDiagonal(call);
  const int64_t side = x.dims().back();
  for (size_t slot = 2; slot + 1 < call.input_count(); ++slot) {
    const auto size = LoadScalar<int64_t>(call.input(slot));
    Expect(size == -1 || size == side);
  }
  const Array<int64_t> picks = Positions(Joined(x.dims(), {side}));
  for (int64_t& pick : picks) pick = pick % side == pick / side % side ? pick / side : -1;
  Give(call, 0, Take(x, picks, picks.dims(), call.input_count() > 1 ? call.input(4) : Tensor()));
}

void MatrixDiagPart(EvalCall call) {
  Expect(call.input(0).rank() >= 2);
  ExpectMainDiagonal(call);
  View view = Need(View::Of(call.input(0)));
  const Axis columns = view.axes.back();
  view.axes.pop_back();
  Axis& rows = view.axes.back();
  rows = {std::min(rows.size, columns.size), rows.stride + columns.stride};
  Give(call, 0, Materialize(view));
}

void Bitcast(EvalCall call) { Give(call, 0, Reinterpreted(call.input(0), call.output_type())); }
void Copy(EvalCall call) { Give(call, 0, call.input(0)); }

constexpr EvalRule kRearrangingRules[] = {
    {"BatchToSpace BatchToSpaceND", Checked<BatchToSpace>},
    {"Bitcast", Checked<Bitcast>},
    {"DebugGradientIdentity DeepCopy GuaranteeConst", Checked<Copy>},
    {"DepthToSpace SpaceToDepth", Checked<MoveDepth>},
    {"MatrixBandPart", Checked<MatrixBandPart>},
    {"MatrixDiag MatrixDiagV2 MatrixDiagV3", Checked<MatrixDiag>},
    {"MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", Checked<MatrixDiagPart>},
    {"MirrorPad", Checked<MirrorPad>},
    {"ReverseSequence", Checked<ReverseSequence>},
    {"Roll", Checked<Roll>},
    {"SpaceToBatch SpaceToBatchND", Checked<SpaceToBatch>},
    {"StridedSliceGrad", Checked<StridedSliceGrad>},
    {"TensorStridedSliceUpdate", Checked<StridedSliceUpdate>},
};

}  // namespace

Tensor Take(Tensor x, List<int64_t> picks, List<int64_t> dims, Tensor fill) {
  const int64_t elements = Count(dims);
  const Destination out(x.type(), dims);
  Expect(static_cast<bool>(out));
  if (elements == 0) return Need(out.Finish());
  const int64_t run = elements / std::ssize(picks);
  Expect(std::ranges::max(picks) < x.elements() / run);
  const Reader source(Need(View::Of(x)));
  const Reader filler(Need(View::Of(fill ? fill : Zeros(x.type(), {}), Dims{run})));
  Expect(!fill || fill.rank() == 0);
  InParallel(std::ssize(picks), elements * kElementSteps, [&](int64_t i, int64_t end) {
    for (; i < end; ++i) {
      (picks[i] < 0 ? filler : source)
          .Read(std::max<int64_t>(picks[i], 0) * run, run, out.at(i * run));
    }
  });
  return Need(out.Finish());
}

Tensor Put(Tensor x, List<int64_t> places, Tensor updates) {
  if (updates.elements() == 0) return x;
  const Destination out(x.type(), x.dims());
  Expect(static_cast<bool>(out));
  Reader(Need(View::Of(x))).ReadAll(out.at(0));
  const int64_t run = updates.elements() / std::ssize(places);
  const Reader source(Need(View::Of(updates)));
  for (int64_t i = 0; const int64_t place : places) {
    Expect(place >= 0 && place < x.elements() / run);
    source.Read(run * i++, run, out.at(place * run));
  }
  return Need(out.Finish());
}

Tensor Mirrored(Tensor x, Tensor paddings, std::string_view mode) {
  Expect((mode == "REFLECT" || mode == "SYMMETRIC") && Count(x.dims()) >= 0);
  const int64_t edge = mode == "SYMMETRIC" ? 1 : 0;
  const Indices amounts = LoadShaped<int64_t>(paddings, {x.rank(), 2});
  for (int64_t axis = 0; axis < amounts.dim(0); ++axis) {
    const int64_t size = x.dims()[axis];
    const int64_t before = amounts[2 * axis];
    const int64_t after = amounts[2 * axis + 1];
    if (before == 0 && after == 0) continue;
    Expect(std::min(before, after) >= 0 && std::max(before, after) < size + edge);
    x = TakeAlong(x, axis, before + size + after, [&](int64_t i) {
      i -= before;
      return i < 0 ? -i - edge : i < size ? i : 2 * size - 2 + edge - i;
    });
  }
  return x;
}

Tensor Reinterpreted(Tensor x, DType type) {
  x = Converted(x, x.type());
  const auto from = static_cast<int64_t>(SizeOf(x.type()));
  const auto to = static_cast<int64_t>(SizeOf(type));
  Expect(to > 0);
  Dims dims = DimsOf(x);
  if (from > to) dims.push_back(from / to);
  if (from < to) {
    Expect(!dims.empty() && dims.back() == to / from);
    dims.pop_back();
  }
  const NewTensor<char> out = Allocate(type, dims, false);
  std::ranges::copy(x.stored_bytes(), out.values.begin());
  return out.tensor;
}

constinit const Evaluators kRearranging = {
    "run_rearranging", "Moves between space, batch and depth, mirrors and diagonals.",
    kRearrangingRules};

}  // namespace grapnel::kernels
