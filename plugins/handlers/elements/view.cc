#include "view.h"

#include <algorithm>
#include <array>

#include "element_types.h"

namespace grapnel::evaluators {
namespace {

// Strings are copied one by one, so repeating a few can take any amount of memory.
constexpr int64_t kMostStrings = 1 << 16;
constexpr size_t kMostStringBytes = 4 << 20;
// A few bytes of a file can describe a list of any length.
constexpr int64_t kMostRepeatedInts = 1 << 10;
// The side of the square in which a transposition stays within the first-level cache.
constexpr int64_t kTile = 32;

size_t WidthOf(DType type) {
  return type == DType::kString ? sizeof(grapnel_string) : SizeOf(type);
}

// Calls `body` with the width of a movable type as a constant.
template <typename Body>
void WithWidth(size_t width, Body body) {
  if (width == 1) return body(std::integral_constant<size_t, 1>());
  if (width == 2) return body(std::integral_constant<size_t, 2>());
  if (width == 4) return body(std::integral_constant<size_t, 4>());
  if (width == 8) return body(std::integral_constant<size_t, 8>());
  body(std::integral_constant<size_t, 16>());
}

template <size_t kWidth>
void CopyRow(const char* __restrict from, int64_t stride, int64_t count, char* __restrict to) {
  if (stride == 1) {
    std::memcpy(to, from, count * kWidth);
  } else if (stride == 0) {
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kWidth, from, kWidth);
  } else {
    const int64_t step = stride * int64_t{kWidth};
    for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kWidth, from + i * step, kWidth);
  }
}

}  // namespace

int64_t CountOf(std::span<const int64_t> dims) {
  int64_t count = 1;
  bool is_empty = false;
  for (const int64_t size : dims) {
    if (size < 0 || __builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count)) return -1;
    is_empty |= size == 0;
  }
  return is_empty ? 0 : count;
}

std::optional<size_t> AxisIn(std::optional<int64_t> axis, int rank) {
  if (!axis || *axis < -rank || *axis >= rank) return std::nullopt;
  return *axis < 0 ? *axis + rank : *axis;
}

std::optional<int64_t> ScalarInt(Tensor tensor) {
  return tensor.rank() == 0 ? tensor.single_int() : std::nullopt;
}

std::optional<Dims> IntsOf(Tensor tensor) {
  return tensor.elements() - tensor.stored() <= kMostRepeatedInts ? tensor.ints() : std::nullopt;
}

std::optional<Dims> IntVector(Tensor tensor) {
  return tensor.rank() == 1 ? IntsOf(tensor) : std::nullopt;
}

Tensor IndexTensor(DType type, List<int64_t> dims, List<int64_t> values) {
  if (!Contains(kIndices, type)) return {};
  for (const int64_t value : values) {
    if (type == DType::kInt32 && value != static_cast<int32_t>(value)) return {};
  }
  return Tensor::Ints(type, dims, values);
}

Tensor IndexVector(DType type, List<int64_t> values) {
  return IndexTensor(type, {std::ssize(values)}, values);
}

std::optional<Dims> BroadcastDims(std::span<const int64_t> a, std::span<const int64_t> b) {
  if (a.size() < b.size()) std::swap(a, b);
  Dims dims(a.begin(), a.end());
  for (size_t axis = a.size() - b.size(); const int64_t size : b) {
    if (dims[axis] == 1) dims[axis] = size;
    if (size != 1 && size != dims[axis]) return std::nullopt;
    ++axis;
  }
  return dims;
}

std::optional<Dims> Inverse(const Dims& order) {
  Dims inverse(order.size(), -1);
  for (int64_t place = 0; const int64_t axis : order) {
    if (axis < 0 || axis >= std::ssize(order) || inverse[axis] >= 0) return std::nullopt;
    inverse[axis] = place++;
  }
  return inverse;
}

std::optional<View> View::Of(Tensor tensor) {
  if (!tensor || !Contains(kMovable, tensor.type()) || CountOf(tensor.dims()) < 0) {
    return std::nullopt;
  }
  int64_t stride = tensor.stored() > 1 ? 1 : 0;
  if (stride == 1 && tensor.stored() < tensor.elements()) tensor = tensor.Expanded();
  if (!tensor) return std::nullopt;
  View view = {tensor.type(), WidthOf(tensor.type()), tensor.stored_bytes().data(),
               std::vector<Axis>(tensor.dims().size())};
  for (size_t axis = view.axes.size(); axis-- > 0;) {
    view.axes[axis] = {tensor.dims()[axis], stride};
    stride *= tensor.dims()[axis];
  }
  return view;
}

std::optional<View> View::Of(Tensor tensor, std::span<const int64_t> dims) {
  std::optional<View> view = Of(tensor);
  if (!view || view->axes.size() > dims.size() || CountOf(dims) < 0) return std::nullopt;
  view->axes.insert(view->axes.begin(), dims.size() - view->axes.size(), {1, 0});
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (view->axes[axis].size == 1) view->axes[axis] = {dims[axis], 0};
    if (view->axes[axis].size != dims[axis]) return std::nullopt;
  }
  return view;
}

Dims View::dims() const {
  Dims sizes(axes.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) sizes[axis] = axes[axis].size;
  return sizes;
}

void View::Slice(size_t axis, int64_t begin, int64_t size, int64_t step) {
  const int64_t stride = axes[axis].stride;
  if (size > 0) first += begin * stride * static_cast<int64_t>(width);
  axes[axis] = {size, size > 1 ? stride * step : 0};
}

void View::Permute(std::span<const int64_t> order) {
  const std::vector<Axis> before = axes;
  for (size_t axis = 0; axis < order.size(); ++axis) axes[axis] = before[order[axis]];
}

Reader::Reader(const View& view) : width_(view.width), first_(view.first), elements_(1) {
  for (const Axis axis : view.axes) {
    elements_ *= axis.size;
    if (axis.size == 1) continue;
    if (!axes_.empty() && axes_.back().stride == axis.size * axis.stride) {
      axes_.back() = {axes_.back().size * axis.size, axis.stride};
    } else {
      axes_.push_back(axis);
    }
  }
  if (elements_ <= 1) axes_ = {{elements_, 0}};
}

template <size_t kWidth>
void Reader::ReadRows(int64_t begin, int64_t count, char* out) const {
  // Each axis at least doubles the number of elements, so there are fewer than 64.
  std::array<int64_t, 64> index;
  const size_t last = axes_.size() - 1;
  int64_t offset = 0;
  for (size_t axis = last; axis > 0; --axis) {
    index[axis] = begin % axes_[axis].size;
    begin /= axes_[axis].size;
    offset += index[axis] * axes_[axis].stride;
  }
  index[0] = begin;
  offset += begin * axes_[0].stride;

  const Axis row = axes_[last];
  while (true) {
    const int64_t run = std::min(count, row.size - index[last]);
    CopyRow<kWidth>(first_ + offset * int64_t{kWidth}, row.stride, run, out);
    out += run * kWidth;
    if ((count -= run) == 0) return;
    offset -= std::exchange(index[last], 0) * row.stride;
    for (size_t axis = last; axis-- > 0;) {
      offset += axes_[axis].stride;
      if (++index[axis] < axes_[axis].size) break;
      offset -= std::exchange(index[axis], 0) * axes_[axis].stride;
    }
  }
}

void Reader::Read(int64_t begin, int64_t count, void* out) const {
  if (count == 0) return;
  WithWidth(width_, [&](auto width) { ReadRows<width()>(begin, count, static_cast<char*>(out)); });
}

// The tensor is dense along `dense_axis` and the result along the last. A task transposes a strip
// of that plane, tile by tile.
template <size_t kWidth>
void Reader::ReadTiles(size_t dense_axis, char* out) const {
  constexpr auto kBytes = int64_t{kWidth};
  const Axis row = axes_.back();
  const int64_t height = axes_[dense_axis].size;
  const int64_t strips = (height + kTile - 1) / kTile;
  const auto transpose_strip = [&](int64_t task) {
    int64_t from = 0;
    int64_t to = 0;
    int64_t pitch = 0;
    int64_t lines = 0;
    for (int64_t axis = std::ssize(axes_) - 1, step = row.size; axis-- > 0;) {
      const bool is_dense = static_cast<size_t>(axis) == dense_axis;
      const int64_t places = is_dense ? strips : axes_[axis].size;
      const int64_t index = task % places * (is_dense ? kTile : 1);
      task /= places;
      from += index * axes_[axis].stride;
      to += index * step;
      if (is_dense) {
        pitch = step;
        lines = std::min(kTile, height - index);
      }
      step *= axes_[axis].size;
    }
    char tile[kTile * kTile * kWidth];
    for (int64_t column = 0; column < row.size; column += kTile) {
      const int64_t columns = std::min(kTile, row.size - column);
      for (int64_t i = 0; i < columns; ++i) {
        const char* source = first_ + (from + (column + i) * row.stride) * kBytes;
        CopyRow<kWidth>(source, 1, lines, tile + i * kTile * kBytes);
      }
      for (int64_t i = 0; i < lines; ++i) {
        char* target = out + (to + i * pitch + column) * kBytes;
        CopyRow<kWidth>(tile + i * kBytes, kTile, columns, target);
      }
    }
  };
  const int64_t tasks = elements_ / height / row.size * strips;
  ParallelFor(tasks, kGrain / (elements_ / tasks) + 1, [&](size_t begin, size_t end) {
    for (size_t task = begin; task < end; ++task) transpose_strip(task);
  });
}

void Reader::ReadAll(void* out) const {
  char* const bytes = static_cast<char*>(out);
  const auto dense = std::ranges::find(axes_, 1, &Axis::stride);
  if (dense != axes_.end() && axes_.back().stride > 1) {
    WithWidth(width_, [&](auto width) { ReadTiles<width()>(dense - axes_.begin(), bytes); });
    return;
  }
  ParallelFor(elements_, kGrain,
              [&](size_t begin, size_t end) { Read(begin, end - begin, bytes + begin * width_); });
}

Destination::Destination(DType type, std::span<const int64_t> dims, int64_t stored)
    : width_(WidthOf(type)) {
  const int64_t elements = CountOf(dims);
  if (elements < 0 || !Contains(kMovable, type)) return;
  stored_ = stored < 0 ? elements : std::min(stored, elements);
  if (type != DType::kString) {
    const auto [tensor, bytes] = Tensor::Allocate<char>(type, dims, stored_);
    tensor_ = tensor;
    data_ = bytes.data();
    allocated_ = static_cast<bool>(tensor);
  } else if (stored_ <= kMostStrings) {
    string_dims_.assign(dims.begin(), dims.end());
    strings_.resize(stored_);
    data_ = reinterpret_cast<char*>(strings_.data());
    allocated_ = true;
  }
}

Tensor Destination::Finish() const {
  if (tensor_ || !allocated_) return tensor_;
  std::vector<std::string_view> texts;
  size_t bytes = 0;
  for (const grapnel_string text : strings_)
    bytes += texts.emplace_back(text.data, text.size).size();
  return bytes <= kMostStringBytes ? Tensor::Strings(string_dims_, texts) : Tensor();
}

Tensor Materialize(const View& view, std::span<const int64_t> dims) {
  if (CountOf(dims) < 0) return {};
  const Reader reader(view);
  const Destination out(view.type, dims, reader.is_uniform() ? 1 : -1);
  if (!out) return {};
  if (reader.is_uniform()) {
    reader.Read(0, out.stored(), out.at(0));
  } else {
    reader.ReadAll(out.at(0));
  }
  return out.Finish();
}

Tensor Filled(Tensor scalar, std::span<const int64_t> dims) {
  const std::optional<View> view = View::Of(scalar, dims);
  return view && scalar.rank() == 0 ? Materialize(*view) : Tensor();
}

Tensor Zeros(DType type, std::span<const int64_t> dims) {
  const Destination out(type, dims, 1);
  if (out && out.stored() == 1) std::memset(out.at(0), 0, WidthOf(type));
  return out.Finish();
}

}  // namespace grapnel::evaluators
