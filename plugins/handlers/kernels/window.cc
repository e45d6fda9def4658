#include "window.h"

#include <numeric>

namespace grapnel::kernels {
namespace {

// Each thread holds a list of this length.
constexpr int64_t kMostTaps = 1 << 24;

}  // namespace

Layout::Layout(EvalCall call, int rank) : order_(rank) {
  Expect(rank >= 2);
  std::iota(order_.begin(), order_.end(), 0);
  const std::string_view format = call.attr("data_format").string();
  if (format == "NCHW" || format == "NCDHW") {
    std::rotate(order_.begin() + 1, order_.begin() + 2, order_.end());
  } else {
    Expect(format.empty() || format == "NHWC" || format == "NDHWC");
  }
}

Tensor Layout::Read(Tensor x) const {
  Expect(x.rank() == rank());
  return Transpose(x, order_);
}

Dims Layout::Read(std::span<const int64_t> list) const {
  Expect(list.size() == order_.size());
  Dims ordered = order_;
  for (int64_t& entry : ordered) entry = list[entry];
  return ordered;
}

Dims Layout::Spatial(std::span<const int64_t> list) const {
  const Dims ordered = Read(list);
  Expect(ordered.front() == 1 && ordered.back() == 1);
  return {ordered.begin() + 1, ordered.end() - 1};
}

Tensor Layout::Write(Tensor y) const { return Transpose(y, Need(Inverse(order_))); }

Window::Window(EvalCall call, const Layout& layout, const Dims& input, const Dims& sizes,
               const Dims& strides, const Dims& dilations)
    : input_(input.begin(), input.end() - 1), result_(input_), taps_(Count(sizes)) {
  Count(input);
  Expect(taps_ > 0 && taps_ <= kMostTaps && Count(strides) > 0 && Count(dilations) > 0);
  const std::string_view padding = call.attr("padding").string();
  const auto amounts = call.attr("explicit_paddings").ints();
  Expect(padding == "SAME" || padding == "VALID" || padding == "EXPLICIT");
  Expect(amounts.size() == (padding == "EXPLICIT" ? 2 * input.size() : 0));
  std::array<Dims, 2> margins = {Dims(input.size()), Dims(input.size())};
  for (size_t i = 0; i < amounts.size(); ++i) margins[i % 2][i / 2] = Count({amounts[i]});
  for (Dims& margin : margins) {
    margin = layout.Read(margin);
    Expect(margin.front() == 0 && margin.back() == 0);
  }

  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    Extent& extent = extents_[extents_.size() - sizes.size() + axis];
    extent = {input[axis + 1],     0, sizes[axis], strides[axis], dilations[axis],
              margins[0][axis + 1]};
    const int64_t reach = (extent.size - 1) * extent.dilation + 1;
    if (padding == "SAME") {
      extent.output = (extent.input + extent.stride - 1) / extent.stride;
      const int64_t excess = (extent.output - 1) * extent.stride + reach - extent.input;
      extent.before = std::max<int64_t>(excess, 0) / 2;
    } else {
      const int64_t padded = extent.before + extent.input + margins[1][axis + 1];
      extent.output = (padded - reach + extent.stride) / extent.stride;
    }
    result_[axis + 1] = extent.output;
  }
  Count(result_);
}

Window Window::Reversed() const {
  Window reversed = *this;
  reversed.is_reversed_ = !is_reversed_;
  std::swap(reversed.input_, reversed.result_);
  for (Extent& extent : reversed.extents_) std::swap(extent.input, extent.output);
  return reversed;
}

bool Window::is_pointwise() const {
  return std::ranges::all_of(extents_, [](const Extent& extent) {
    return extent.size == 1 && extent.stride == 1 && extent.input == extent.output;
  });
}

inline int64_t Window::Source(const Extent& extent, int64_t place, int64_t tap) const {
  const int64_t offset = tap * extent.dilation - extent.before;
  if (!is_reversed_) {
    place = place * extent.stride + offset;
  } else if (extent.stride == 1) {
    place -= offset;
  } else {
    place = (place - offset) % extent.stride == 0 ? (place - offset) / extent.stride : kOutside;
  }
  return place >= 0 && place < extent.input ? place : kOutside;
}

void Window::Sources(int64_t pixel, int64_t* sources) const {
  const auto& [depth, height, width] = extents_;
  const int64_t column = pixel % width.output;
  const int64_t row = (pixel /= width.output) % height.output;
  const int64_t plane = (pixel /= height.output) % depth.output;
  const int64_t image = pixel / depth.output;
  for (int64_t i = 0; i < depth.size; ++i) {
    const int64_t z = Source(depth, plane, i);
    for (int64_t j = 0; j < height.size; ++j) {
      const int64_t y = z == kOutside ? kOutside : Source(height, row, j);
      const int64_t first = ((image * depth.input + z) * height.input + y) * width.input;
      for (int64_t k = 0; k < width.size; ++k) {
        const int64_t x = y == kOutside ? kOutside : Source(width, column, k);
        *sources++ = x == kOutside ? kOutside : first + x;
      }
    }
  }
}

}  // namespace grapnel::kernels
