// Ops that put tensors, or copies of one tensor, side by side.
#include <algorithm>

#include "families.h"
#include "view.h"

namespace grapnel::evaluators {
namespace {

// The highest ranks for which these kernels are compiled.
constexpr int kHighestPadRank = 6;
constexpr int kHighestBroadcastRank = 5;
// Their indices are all held at once, and one list may be given many times.
constexpr int64_t kMostStitchedRows = 1 << 20;

// The shape of the concatenation, if the parts agree in all but `axis`.
std::optional<Dims> JoinedDims(List<Tensor> parts, size_t axis) {
  Dims dims = DimsOf(parts[0]);
  int64_t total = 0;
  for (const Tensor part : parts) {
    if (!part || part.dims().size() != dims.size()) return std::nullopt;
    dims[axis] = part.dims()[axis];
    if (!std::ranges::equal(dims, part.dims())) return std::nullopt;
    if (__builtin_add_overflow(total, dims[axis], &total)) return std::nullopt;
  }
  dims[axis] = total;
  return dims;
}

Tensor Concatenate(List<Tensor> parts, size_t axis) {
  const std::optional<Dims> dims = parts[0] ? JoinedDims(parts, axis) : std::nullopt;
  if (!dims) return {};
  const Destination out(parts[0].type(), *dims);
  if (!out || out.stored() == 0) return out.Finish();

  // A row of the result is a row of each part in turn. `starts` ends with its whole length.
  std::vector<Reader> readers;
  Dims starts = {0};
  for (const Tensor part : parts) {
    if (part.elements() == 0) continue;
    const std::optional<View> view = View::Of(part);
    if (!view) return {};
    readers.emplace_back(*view);
    starts.push_back(starts.back() + CountOf(part.dims().subspan(axis)));
  }
  ParallelFor(out.stored(), kGrain, [&](int64_t at, int64_t end) {
    int64_t row = at / starts.back();
    size_t part = std::ranges::upper_bound(starts, at % starts.back()) - starts.begin() - 1;
    for (int64_t skipped = at % starts.back() - starts[part]; at < end; skipped = 0) {
      const int64_t length = starts[part + 1] - starts[part];
      const int64_t count = std::min(length - skipped, end - at);
      readers[part].Read(row * length + skipped, count, out.at(at));
      at += count;
      if (++part == readers.size()) {
        part = 0;
        ++row;
      }
    }
  });
  return out.Finish();
}

std::vector<Tensor> Inputs(EvalCall call, size_t first, size_t count) {
  std::vector<Tensor> inputs(count);
  for (size_t i = 0; i < count; ++i) inputs[i] = call.input(first + i);
  return inputs;
}

bool Concat(EvalCall call) {
  const bool axis_is_first = call.op() == "Concat";
  const size_t count = call.input_count() - 1;
  if (count < 2) return false;
  const std::vector<Tensor> parts = Inputs(call, axis_is_first ? 1 : 0, count);
  const auto axis = AxisIn(ScalarInt(call.input(axis_is_first ? 0 : count)), parts[0].rank());
  return axis && call.SetOutput(0, Concatenate(parts, *axis));
}

bool Pack(EvalCall call) {
  std::vector<Tensor> parts = Inputs(call, 0, call.input_count());
  if (parts.empty()) return false;
  const Dims each = DimsOf(parts[0]);
  const std::optional<size_t> axis = AxisIn(call.attr("axis").integer(), parts[0].rank() + 1);
  if (!axis) return false;
  Dims dims = each;
  dims.insert(dims.begin() + *axis, 1);
  for (Tensor& part : parts) {
    if (!std::ranges::equal(part.dims(), each)) return false;
    part = part.Reshaped(dims);
  }
  return call.SetOutput(0, Concatenate(parts, *axis));
}

bool Pad(EvalCall call) {
  Tensor x = call.input(0);
  const Tensor value = call.input_count() > 2 ? call.input(2) : Zeros(x.type(), {});
  const std::optional<Dims> amounts = IntsOf(call.input(1));
  if (!value || value.rank() != 0 || !amounts || x.rank() > kHighestPadRank) return false;
  if (DimsOf(call.input(1)) != Dims{x.rank(), 2}) return false;
  for (size_t axis = 0; x && axis < x.dims().size(); ++axis) {
    const auto margin = [&](int64_t size) {
      Dims dims = DimsOf(x);
      dims[axis] = size;
      return Filled(value, dims);
    };
    const int64_t before = (*amounts)[2 * axis];
    const int64_t after = (*amounts)[2 * axis + 1];
    if (before != 0 || after != 0) x = Concatenate({margin(before), x, margin(after)}, axis);
  }
  return call.SetOutput(0, x);
}

bool Tile(EvalCall call) {
  const std::optional<Dims> multiples = IntVector(call.input(1));
  std::optional<View> view = View::Of(call.input(0));
  if (!multiples || !view || multiples->size() != view->axes.size()) return false;
  std::vector<Axis> axes;
  Dims dims;
  for (size_t axis = 0; axis < multiples->size(); ++axis) {
    axes.push_back({(*multiples)[axis], 0});
    axes.push_back(view->axes[axis]);
    dims.push_back(CountOf(Dims{(*multiples)[axis], view->axes[axis].size}));
  }
  view->axes = axes;
  return CountOf(view->dims()) >= 0 && call.SetOutput(0, Materialize(*view, dims));
}

bool BroadcastTo(EvalCall call) {
  const std::optional<Dims> dims = IntVector(call.input(1));
  if (!dims || dims->size() > kHighestBroadcastRank) return false;
  const std::optional<View> view = View::Of(call.input(0), *dims);
  return view && call.SetOutput(0, Materialize(*view));
}

// Later rows overwrite earlier ones. A row that no index names is left undefined by the kernel.
bool DynamicStitch(EvalCall call) {
  const size_t count = call.input_count() / 2;
  std::vector<Dims> indices;
  Dims dims = {0};
  int64_t given = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto outer = call.input(i).dims();
    const auto whole = call.input(count + i).dims();
    std::optional<Dims> rows = IntsOf(call.input(i));
    if (!rows || whole.size() < outer.size()) return false;
    const auto row = whole.subspan(outer.size());
    if (i == 0) dims.insert(dims.end(), row.begin(), row.end());
    if (!std::ranges::equal(outer, whole.first(outer.size()))) return false;
    if (!std::ranges::equal(row, std::span(dims).subspan(1))) return false;
    for (const int64_t index : *rows) {
      if (index < 0) return false;
      dims[0] = std::max(dims[0], index + 1);
    }
    given += std::ssize(*rows);
    if (given > kMostStitchedRows) return false;
    indices.push_back(std::move(*rows));
  }
  if (count == 0 || dims[0] > given) return false;
  const Destination out(call.output_type(), dims);
  if (!out) return false;

  const int64_t length = CountOf(std::span(dims).subspan(1));
  std::vector<char> written(dims[0]);
  for (size_t i = 0; i < count; ++i) {
    const std::optional<View> view = View::Of(call.input(count + i));
    if (!view) return false;
    const Reader reader(*view);
    for (int64_t from = 0; const int64_t index : indices[i]) {
      reader.Read(length * from++, length, out.at(index * length));
      written[index] = 1;
    }
  }
  return std::ranges::count(written, 0) == 0 && call.SetOutput(0, out.Finish());
}

constexpr EvalRule kJoiningRules[] = {
    {"BroadcastTo", BroadcastTo},
    {"Concat ConcatV2", Concat},
    {"DynamicStitch", DynamicStitch},
    {"Pack", Pack},
    {"Pad PadV2", Pad},
    {"Tile", Tile},
};

}  // namespace

constinit const Evaluators kJoining = {
    "evaluate_joining", "Concatenation, stitching, padding, tiling and broadcasting.",
    kJoiningRules};

}  // namespace grapnel::evaluators
