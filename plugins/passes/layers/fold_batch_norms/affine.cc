#include "affine.h"

#include <algorithm>
#include <cmath>

#include <grapnel/sdk/layers.hpp>
#include "weights.h"

namespace grapnel::batch_norms {
namespace {

using Numbers = std::optional<std::vector<double>>;

// A constant that broadcasts along the channels and no other axis, with one value for each.
Numbers Broadcast(Output operand, const Channels& channels) {
  const Tensor tensor = operand.constant();
  if (!tensor || tensor.rank() > channels.rank) return std::nullopt;
  if (tensor.elements() != 1) {
    if (tensor.elements() != channels.count()) return std::nullopt;
    int axis = tensor.rank() + channels.axis;
    for (size_t i = channels.dims.size(); i-- > 0; --axis) {
      if (channels.dims[i] != (axis < 0 ? 1 : tensor.dims()[axis])) return std::nullopt;
    }
  }
  return ReadNumbers(tensor, channels.count());
}

// A constant vector that `node` lays along the axis that its data format names.
Numbers Vector(Node node, size_t slot, const Channels& channels) {
  const int axis = layers::IsChannelsFirst(node) ? 1 - node.input(0).facts().rank() : -1;
  const Tensor tensor = node.input(slot).constant();
  const bool fits = axis == channels.axis && channels.dims.size() == 1 && tensor &&
                    tensor.rank() == 1 && tensor.elements() == channels.count();
  return fits ? ReadNumbers(tensor, channels.count()) : std::nullopt;
}

std::optional<Affine> Arithmetic(Node node, bool value_is_left, const Channels& channels) {
  Numbers constant = Broadcast(node.input(value_is_left ? 1 : 0), channels);
  if (!constant) return std::nullopt;
  Affine affine(channels.count());
  if (node.is("Mul")) {
    affine.scale = std::move(*constant);
  } else if (node.is("RealDiv", "Div")) {
    if (!value_is_left) return std::nullopt;
    std::ranges::transform(*constant, affine.scale.begin(), [](double by) { return 1 / by; });
  } else {
    affine.shift = std::move(*constant);
    if (node.is("Sub")) {
      for (double& number : value_is_left ? affine.shift : affine.scale) number = -number;
    }
  }
  return affine;
}

// The input slots of a batch norm's constants.
struct Statistics {
  size_t gamma, beta, mean, variance;
};

std::optional<Affine> Normalization(Node node, Statistics slots, double epsilon, bool has_gamma,
                                    const Channels& channels) {
  const Numbers gamma = Vector(node, slots.gamma, channels);
  const Numbers beta = Vector(node, slots.beta, channels);
  const Numbers mean = Vector(node, slots.mean, channels);
  const Numbers variance = Vector(node, slots.variance, channels);
  if (!gamma || !beta || !mean || !variance) return std::nullopt;
  Affine affine(channels.count());
  for (size_t i = 0; i < affine.scale.size(); ++i) {
    affine.scale[i] = (has_gamma ? (*gamma)[i] : 1) / std::sqrt((*variance)[i] + epsilon);
    affine.shift[i] = (*beta)[i] - (*mean)[i] * affine.scale[i];
    affine.offset[i] = std::abs((*mean)[i] * affine.scale[i]);
  }
  return affine;
}

bool OnlyNormalizes(Node norm) {
  for (size_t port = 1; port < norm.output_count(); ++port) {
    if (norm.output(port).use_count() > 0 || norm.output(port).is_kept()) return false;
  }
  return !norm.attr("is_training").boolean();
}

std::optional<Affine> Read(Node node, Output value, const Channels& channels) {
  const bool value_is_first = node.input(0) == value;
  if (node.is("Mul", "Add", "AddV2", "Sub", "RealDiv", "Div")) {
    return Arithmetic(node, value_is_first, channels);
  }
  if (!value_is_first) return std::nullopt;
  if (node.is("BiasAdd", "BiasAddV1")) {
    Numbers bias = Vector(node, 1, channels);
    if (!bias) return std::nullopt;
    Affine affine(channels.count());
    affine.shift = std::move(*bias);
    return affine;
  }
  if (node.is("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3") && OnlyNormalizes(node)) {
    return Normalization(node, {.gamma = 1, .beta = 2, .mean = 3, .variance = 4},
                         node.attr("epsilon").real(), true, channels);
  }
  if (node.is("BatchNormWithGlobalNormalization")) {
    return Normalization(node, {.gamma = 4, .beta = 3, .mean = 1, .variance = 2},
                         node.attr("variance_epsilon").real(),
                         node.attr("scale_after_normalization").boolean(), channels);
  }
  return std::nullopt;
}

}  // namespace

int64_t Channels::count() const {
  int64_t product = 1;
  for (const int64_t size : dims) product *= size;
  return product;
}

void Affine::Then(const Affine& next) {
  for (size_t i = 0; i < scale.size(); ++i) {
    const double carried = std::max(offset[i], std::abs(shift[i])) * std::abs(next.scale[i]);
    offset[i] = std::max(carried, next.offset[i]);
    scale[i] *= next.scale[i];
    shift[i] = shift[i] * next.scale[i] + next.shift[i];
  }
}

void Affine::Append(const Affine& other) {
  scale.insert(scale.end(), other.scale.begin(), other.scale.end());
  shift.insert(shift.end(), other.shift.begin(), other.shift.end());
  offset.insert(offset.end(), other.offset.begin(), other.offset.end());
}

bool Affine::Scales() const {
  return std::ranges::any_of(scale, [](double factor) { return factor != 1; });
}

bool Affine::Shifts() const {
  return std::ranges::any_of(shift, [](double term) { return term != 0; });
}

std::optional<Affine> AsAffine(Node node, Output value, const Channels& channels) {
  std::optional<Affine> affine = Read(node, value, channels);
  return affine && AreFinite(affine->scale) && AreFinite(affine->shift) ? std::move(affine)
                                                                        : std::nullopt;
}

}  // namespace grapnel::batch_norms
