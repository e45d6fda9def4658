// Ops that pick elements out of one tensor, or put them in another order.
#include <algorithm>
#include <bit>

#include "families.h"
#include "view.h"

namespace grapnel::evaluators {
namespace {

// The slicing kernels are compiled for each rank up to this.
constexpr int kHighestRank = 7;

bool Transpose(EvalCall call) {
  const Tensor x = call.input(0);
  const std::optional<Dims> order = IntVector(call.input(1));
  if (!order || std::ssize(*order) != x.rank() || !Inverse(*order)) return false;
  std::optional<View> view = View::Of(x);
  if (!view) return false;
  view->Permute(*order);
  return call.SetOutput(0, Materialize(*view));
}

bool Reverse(EvalCall call) {
  const Tensor x = call.input(0);
  const std::optional<Dims> axes = IntVector(call.input(1));
  std::optional<View> view = View::Of(x);
  if (!axes || !view || x.rank() > kHighestRank) return false;
  for (uint32_t seen = 0; const int64_t entry : *axes) {
    const std::optional<size_t> axis = AxisIn(entry, x.rank());
    if (!axis || (seen >> *axis & 1) != 0) return false;
    seen |= 1U << *axis;
    view->Slice(*axis, x.dims()[*axis] - 1, x.dims()[*axis], -1);
  }
  return call.SetOutput(0, Materialize(*view));
}

bool Slice(EvalCall call) {
  const Tensor x = call.input(0);
  const std::optional<Dims> begins = IntVector(call.input(1));
  const std::optional<Dims> sizes = IntVector(call.input(2));
  std::optional<View> view = View::Of(x);
  if (!begins || !sizes || !view || x.rank() > kHighestRank) return false;
  if (std::ssize(*begins) != x.rank() || std::ssize(*sizes) != x.rank()) return false;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t begin = (*begins)[axis];
    if (begin < 0 || begin > x.dims()[axis]) return false;
    const int64_t rest = x.dims()[axis] - begin;
    const int64_t size = (*sizes)[axis] == -1 ? rest : (*sizes)[axis];
    if (size < 0 || size > rest) return false;
    view->Slice(axis, begin, size);
  }
  return call.SetOutput(0, Materialize(*view));
}

// Narrows an axis as Python's `begin:end:step` does, and returns the size that is left.
int64_t SliceRange(View& view, size_t axis, std::optional<int64_t> begin,
                   std::optional<int64_t> end, int64_t step) {
  const int64_t size = view.axes[axis].size;
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = low + size;
  const auto place = [&](int64_t at) { return std::clamp(at < 0 ? at + size : at, low, high); };
  const int64_t from = begin ? place(*begin) : step > 0 ? low : high;
  const int64_t to = end ? place(*end) : step > 0 ? high : low;
  const bool is_empty = step > 0 ? to <= from : to >= from;
  const int64_t count = is_empty ? 0 : (to - from - (step > 0 ? 1 : -1)) / step + 1;
  view.Slice(axis, from, count, step);
  return count;
}

bool StridedSlice(EvalCall call) {
  const Tensor x = call.input(0);
  const std::optional<Dims> begins = IntVector(call.input(1));
  const std::optional<Dims> ends = IntVector(call.input(2));
  const std::optional<Dims> steps = IntVector(call.input(3));
  std::optional<View> view = View::Of(x);
  if (!begins || !ends || !steps || !view || x.rank() > kHighestRank) return false;
  const size_t entries = begins->size();
  if (entries > 30 || ends->size() != entries || steps->size() != entries) return false;

  const auto mask = [&](const char* name) {
    return static_cast<uint32_t>(call.attr(name).integer());
  };
  const uint32_t open_begins = mask("begin_mask");
  const uint32_t open_ends = mask("end_mask");
  const uint32_t ellipsis = mask("ellipsis_mask");
  const uint32_t new_axes = mask("new_axis_mask") & ~ellipsis & ((1U << entries) - 1);
  const uint32_t shrunk = mask("shrink_axis_mask");
  const int unnamed = x.rank() - static_cast<int>(entries) + std::popcount(ellipsis | new_axes);
  if (std::popcount(ellipsis) > 1 || ellipsis >> entries != 0 || unnamed < 0) return false;

  Dims dims;
  size_t axis = 0;
  const auto keep_unnamed = [&] {
    for (int i = 0; i < unnamed; ++i) dims.push_back(x.dims()[axis++]);
  };
  for (size_t i = 0; i < entries; ++i) {
    const uint32_t bit = 1U << i;
    const int64_t begin = (*begins)[i];
    const int64_t step = (*steps)[i];
    if (ellipsis & bit) {
      keep_unnamed();
    } else if (new_axes & bit) {
      dims.push_back(1);
    } else if (shrunk & bit) {
      const int64_t size = x.dims()[axis];
      if (step <= 0 || begin < -size || begin >= size) return false;
      view->Slice(axis++, begin < 0 ? begin + size : begin, 1);
    } else {
      if (step == 0) return false;
      const auto from = open_begins & bit ? std::nullopt : std::optional(begin);
      const auto to = open_ends & bit ? std::nullopt : std::optional((*ends)[i]);
      dims.push_back(SliceRange(*view, axis++, from, to, step));
    }
  }
  if (ellipsis == 0) keep_unnamed();
  return call.SetOutput(0, Materialize(*view, dims));
}

// Sets each output to the next `sizes` along `axis`, which is dropped unless `keep_axis`.
bool Cut(EvalCall call, Tensor x, size_t axis, const Dims& sizes, bool keep_axis) {
  const std::optional<View> whole = View::Of(x);
  if (!whole || sizes.size() != call.output_count()) return false;
  int64_t begin = 0;
  for (size_t port = 0; port < sizes.size(); ++port) {
    if (sizes[port] < 0 || sizes[port] > x.dims()[axis] - begin) return false;
    View part = *whole;
    part.Slice(axis, begin, sizes[port]);
    if (!keep_axis) part.axes.erase(part.axes.begin() + axis);
    if (!call.SetOutput(port, Materialize(part))) return false;
    begin += sizes[port];
  }
  return begin == x.dims()[axis];
}

bool Unpack(EvalCall call) {
  const Tensor x = call.input(0);
  const std::optional<size_t> axis = AxisIn(call.attr("axis").integer(), x.rank());
  return axis && Cut(call, x, *axis, Dims(call.output_count(), 1), false);
}

bool Split(EvalCall call) {
  const Tensor x = call.input(1);
  const std::optional<size_t> axis = AxisIn(ScalarInt(call.input(0)), x.rank());
  const auto parts = static_cast<int64_t>(call.output_count());
  return axis && parts > 0 && Cut(call, x, *axis, Dims(parts, x.dims()[*axis] / parts), true);
}

bool SplitV(EvalCall call) {
  const Tensor x = call.input(0);
  std::optional<Dims> sizes = IntVector(call.input(1));
  const std::optional<size_t> axis = AxisIn(ScalarInt(call.input(2)), x.rank());
  if (!sizes || !axis) return false;
  if (const auto open = std::ranges::find(*sizes, -1); open != sizes->end()) {
    *open = 0;
    int64_t rest = x.dims()[*axis];
    for (const int64_t size : *sizes) {
      if (size < 0 || size > rest) return false;
      rest -= size;
    }
    *open = rest;
  }
  return Cut(call, x, *axis, *sizes, true);
}

Tensor GatherAlong(Tensor x, Tensor indices, size_t axis, size_t batch_rank) {
  const std::optional<Dims> picks = IntsOf(indices);
  const std::optional<View> view = View::Of(x);
  if (!picks || !view || batch_rank > axis || batch_rank > indices.dims().size()) return {};
  const auto batch = x.dims().first(batch_rank);
  if (!std::ranges::equal(batch, indices.dims().first(batch_rank))) return {};
  const int64_t size = x.dims()[axis];
  if (std::ranges::any_of(*picks, [&](int64_t at) { return at < 0 || at >= size; })) return {};

  Dims dims = DimsOf(x);
  dims.insert(dims.erase(dims.begin() + axis), indices.dims().begin() + batch_rank,
              indices.dims().end());
  const Destination out(x.type(), dims);
  if (!out || out.stored() == 0) return out.Finish();
  const int64_t row = CountOf(x.dims().subspan(axis + 1));
  const int64_t tables = CountOf(x.dims().first(axis));
  const int64_t tables_per_batch = tables / CountOf(batch);
  const int64_t picks_per_batch = indices.elements() / CountOf(batch);
  const Reader reader(*view);
  for (int64_t table = 0, written = 0; table < tables; ++table) {
    const int64_t* const own = picks->data() + table / tables_per_batch * picks_per_batch;
    for (int64_t i = 0; i < picks_per_batch; ++i, written += row) {
      reader.Read((table * size + own[i]) * row, row, out.at(written));
    }
  }
  return out.Finish();
}

bool Gather(EvalCall call) {
  const Tensor x = call.input(0);
  const Tensor indices = call.input(1);
  const auto axis = AxisIn(call.input_count() > 2 ? ScalarInt(call.input(2)) : 0, x.rank());
  // A negative count is taken from the rank of the indices.
  const int64_t batch_dims = call.attr("batch_dims").integer();
  const int64_t batch_rank = batch_dims < 0 ? batch_dims + indices.rank() : batch_dims;
  return axis && batch_rank >= 0 && call.SetOutput(0, GatherAlong(x, indices, *axis, batch_rank));
}

constexpr EvalRule kSlicingRules[] = {
    {"Gather GatherV2", Gather},
    {"ReverseV2", Reverse},
    {"Slice", Slice},
    {"Split", Split},
    {"SplitV", SplitV},
    {"StridedSlice", StridedSlice},
    {"Transpose", Transpose},
    {"Unpack", Unpack},
};

}  // namespace

constinit const Evaluators kSlicing = {
    "evaluate_slicing", "Slices, splits, gathers, transposition and reversal.", kSlicingRules};

}  // namespace grapnel::evaluators
