#include "convolution.h"

#include <algorithm>

namespace grapnel::measured {
namespace {

// The forms index the pixels, and count the elements of a few copies, in int32.
constexpr int64_t kMostElements = int64_t{1} << 27;

bool IsModest(const Shape& shape) {
  const int64_t elements = shape.elements().value_or(0);
  return shape.rank() == 4 && shape.known() && elements > 0 && elements <= kMostElements;
}

}  // namespace

std::optional<Convolution> Convolution::Of(Node node) {
  const std::optional<layers::Window> window = layers::WindowOf(node);
  if (!window || window->first_axis != 1 || node.output().type() != DType::kFloat)
    return std::nullopt;
  const Shape image = node.input(0).shape();
  const Shape filter = node.input(1).shape();
  const Shape result = node.output().shape();
  if (!IsModest(image) || !IsModest(filter) || !IsModest(result) || image[3] != filter[2] ||
      !forms::IsComputedFromConstants(node.input(1))) {
    return std::nullopt;
  }
  Convolution convolution = {forms::WithEpilogue(node), *window, image[0].value(), image[3].value(),
                             filter[3].value()};
  for (const size_t axis : {0, 1}) {
    convolution.before[axis] = image[1 + axis].value();
    convolution.after[axis] = result[1 + axis].value();
    if (window->is_padded)
      convolution.margin[axis] = window->SamePadding(axis, convolution.before[axis]).first;
  }
  return convolution;
}

Output Convolution::PaddedTo(layers::Extent sizes) const {
  const Builder build(layer[0]);
  const Tensor amounts = Tensor::Ints(DType::kInt32, {4, 2},
                                      {0, 0, margin[0], sizes[0] - before[0] - margin[0], margin[1],
                                       sizes[1] - before[1] - margin[1], 0, 0});
  return build.Op("Pad", {image(), build.Const(amounts)});
}

}  // namespace grapnel::measured
