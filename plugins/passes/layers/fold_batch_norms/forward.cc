// Folds a scale and a shift into the layers after them.
//
//   Conv2D(MaxPool(x * s + b), w) {VALID}   ->  BiasAdd(Conv2D(MaxPool(x), w * s), w . b)
//   Conv2D(x * s + b, w) {SAME}             ->  Conv2D(BiasAdd(x, b / s), w * s)
//
// Each weight meets one channel of the input, so it can carry that channel's scale. The shift adds
// the same to every output, unless some windows hold zeros of padding in its place.
#include "forward.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include "weights.h"

namespace grapnel::batch_norms {
namespace {

// These bound the nodes that one fold copies, and how often the weights behind a concat are scaled.
constexpr size_t kMaxStops = 32;
constexpr size_t kMaxConcatInputs = 17;
// Each stop holds numbers for every element of that axis.
constexpr int64_t kMaxLastAxis = 1 << 20;
// A shift that stays is divided by its scale. Beyond this, the scaled weights could underflow.
constexpr double kLargestQuotient = 0x1p40;

// A node that the sequel's result reaches. Element `i` of what it reads there, in row-major order,
// has the scale and shift at `i % size`, which no reshape changes.
struct Stop {
  Node node;
  size_t slot = 0;
  Affine affine;
  std::optional<layers::Linear> linear;
};

// Gives `affine` one entry for each element of the last axis of `tensor`.
bool Spread(Affine& affine, Output tensor) {
  const int64_t length = tensor.shape()[-1].value_or(0);
  const auto period = std::ssize(affine.scale);
  if (length <= 0 || length > kMaxLastAxis || length % period != 0) return false;
  const Affine one = affine;
  for (int64_t filled = period; filled < length; filled += period) affine.Append(one);
  return true;
}

bool IsLastAxis(int64_t axis, int rank) { return axis == -1 || axis == rank - 1; }

bool PassConcat(Stop& stop) {
  const Node concat = stop.node;
  const size_t parts = concat.input_count() - 1;
  const Dim axis = concat.input(parts).facts().scalar();
  if (parts >= kMaxConcatInputs || !axis.known() ||
      concat.output().shape()[-1].value_or(0) > kMaxLastAxis ||
      !IsLastAxis(axis.value(), concat.output().facts().rank())) {
    return false;
  }
  Affine joined(0);
  for (size_t slot = 0; slot < parts; ++slot) {
    Affine part = slot == stop.slot ? stop.affine : Affine(1);
    if (!Spread(part, concat.input(slot))) return false;
    joined.Append(part);
  }
  stop.affine = std::move(joined);
  return true;
}

// Whether each element that `node` gives is a copy, mean or maximum of some of one channel, or
// zero.
bool KeepsLastAxis(Node node) {
  if (node.is("ResizeBilinear", "ResizeNearestNeighbor"))
    return node.output().type() == node.input(0).type();
  if (node.is("AvgPool", "MaxPool")) {
    const auto window = node.attr("ksize").ints();
    return node.attr("data_format").string() == "NHWC" && window.size() == 4 && window[3] == 1;
  }
  if (!node.is("Mean", "Pad", "Tile")) return false;
  const auto numbers = node.input(1).facts().ints();
  if (!numbers || numbers->empty()) return false;
  if (node.is("Tile")) return true;
  if (node.is("Pad")) return numbers->size() > 1 && numbers->back() == 0 && numbers->end()[-2] == 0;
  const int rank = node.input(0).facts().rank();
  return std::ranges::none_of(*numbers, [&](int64_t axis) { return IsLastAxis(axis, rank); });
}

// Turns the affine of `stop` into that of its result.
bool Pass(Stop& stop) {
  const Node node = stop.node;
  if (node.is_kept() || node.control_reader_count() > 0) return false;
  if (node.is("ConcatV2")) return PassConcat(stop);
  if (stop.slot != 0) return false;
  if (node.is("ExpandDims", "Reshape", "Squeeze")) return true;
  if (node.is("MaxPool") && std::ranges::min(stop.affine.scale) <= 0) return false;
  return KeepsLastAxis(node) && Spread(stop.affine, node.input(0));
}

// The weights of `linear` by the channel of its input, as `Linear` has them by that of its output.
layers::Linear ByInput(layers::Linear linear) {
  const auto dims = linear.weights.dims();
  const bool is_transposed = linear.node.attr("transpose_b").boolean();
  linear.channels = dims[dims.size() - (is_transposed ? 1 : 2)];
  linear.run = is_transposed ? 1 : dims.back();
  return linear;
}

bool Arrive(Stop& stop) {
  const Node node = stop.node;
  stop.linear = layers::AsLinear(node);
  if (!stop.linear || stop.slot != 0 || stop.linear->weights_slot != 1 || stop.linear->axis != -1 ||
      node.attr("transpose_a").boolean() || !Spread(stop.affine, node.input(0))) {
    return false;
  }
  const Tensor weights = stop.linear->weights;
  return node.input(1).sole_reader() && weights.stored() == weights.elements() &&
         ByInput(*stop.linear).channels == std::ssize(stop.affine.scale);
}

// Each after the one that it reads. Empty unless every path ends in a layer.
std::vector<Stop> FindStops(const Sequel& sequel) {
  std::vector<Stop> stops;
  const auto follow = [&](Node from, const Affine& affine) {
    if (from.use_count() == 0 || from.use_count() + stops.size() > kMaxStops) return false;
    for (const Use& use : from.uses()) {
      if (std::ranges::count(stops, use.reader, &Stop::node) > 0) return false;
      stops.push_back({use.reader, use.slot, affine, {}});
    }
    return true;
  };
  const Node end = sequel.end();
  if (end.is_kept() || end.control_reader_count() > 0 || !follow(end, sequel.affine)) return {};
  for (size_t next = 0; next < stops.size(); ++next) {
    Stop& stop = stops[next];
    const Node node = stop.node;
    if (!node.is_pure() || !node.is_rewritable()) return {};
    const bool goes_on = node.is("Conv2D", "DepthwiseConv2dNative", "MatMul")
                             ? Arrive(stop)
                             : Pass(stop) && follow(node, Affine(stop.affine));
    if (!goes_on) return {};
  }
  return stops;
}

bool AddsZeros(const Stop& stop) {
  const std::string_view padding = stop.node.attr("padding").string();
  if (stop.node.is("Pad") || padding == "EXPLICIT") return true;
  if (!stop.linear || padding != "SAME") return false;
  return stop.linear->weights.dims()[0] * stop.linear->weights.dims()[1] > 1;
}

// What each channel of the output gains from the shift of the input.
template <typename T>
std::vector<double> WeightedShift(const layers::Linear& linear, const std::vector<double>& shift) {
  const layers::Linear by_input = ByInput(linear);
  const Values<T> weights = linear.weights.values<T>();
  const int64_t width = linear.weights.dims().back();
  std::vector<double> bias(linear.channels);
  for (int64_t start = 0; std::cmp_less(start, weights.size()); start += width) {
    const double* const terms = &shift[start / by_input.run % by_input.channels];
    double* const sums = &bias[start / linear.run % linear.channels];
    // Along a row, one of the two channels moves and the other stays.
    const bool is_transposed = linear.run > 1 || (by_input.run == 1 && width > 1);
    for (int64_t i = 0; i < width; ++i)
      sums[is_transposed ? 0 : i] += weights[start + i] * terms[is_transposed ? i : 0];
  }
  return bias;
}

// None if a constant would not fit its type.
Output FoldedLayer(const Stop& stop, const layers::Linear& linear, Output input, bool takes_shift) {
  const Tensor weights = ScaleWeights(ByInput(linear), stop.affine.scale);
  if (!weights) return {};
  const Builder build(stop.node);
  const Output value = build.Copy(stop.node, {input, build.Const(weights)});
  if (!takes_shift || !stop.affine.Shifts()) return value;
  const Tensor bias =
      MakeVector(weights.type(), weights.type() == DType::kDouble
                                     ? WeightedShift<double>(linear, stop.affine.shift)
                                     : WeightedShift<float>(linear, stop.affine.shift));
  return bias ? layers::AddBias(build, value, bias, linear.rank, -1) : Output();
}

// x + shift / scale, or none.
Output ShiftedSource(const Sequel& sequel) {
  std::vector<double> quotients = sequel.affine.shift;
  for (size_t i = 0; i < quotients.size(); ++i) {
    if (quotients[i] != 0) quotients[i] /= sequel.affine.scale[i];
    if (std::abs(quotients[i]) > kLargestQuotient) return {};
  }
  const Output source = sequel.source;
  return layers::AddBias(Builder(sequel.end()), source, MakeVector(source.type(), quotients),
                         source.facts().rank(), -1);
}

}  // namespace

bool MayHaveSequel(Node node) {
  return node.output().sole_reader().is("Mul", "Add", "AddV2", "Sub", "RealDiv", "Div", "BiasAdd",
                                        "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3");
}

Sequel::Sequel(Node source, const Channels& channels) : source(source), affine(channels.count()) {
  Node at = source;
  while (const Node reader = layers::OnlyReader(at)) {
    const std::optional<Affine> step = AsAffine(reader, at, channels);
    if (!step) break;
    affine.Then(*step);
    at = steps.emplace_back(reader);
  }
}

bool Sequel::HasLargeOffset() const {
  constexpr double kSpareFactor = 256;
  if (!AreFinite(affine.scale) || !AreFinite(affine.shift)) return true;
  double scale = 0;
  double offset = 0;
  for (size_t i = 0; i < affine.scale.size(); ++i) {
    scale = std::max(scale, std::abs(affine.scale[i]));
    offset = std::max({offset, affine.offset[i], std::abs(affine.shift[i])});
  }
  return offset > kSpareFactor * scale;
}

bool FoldForward(const Sequel& sequel, Context context) {
  const std::vector<Stop> stops = FindStops(sequel);
  if (stops.empty()) return false;
  const bool takes_shift = !sequel.affine.Shifts() || std::ranges::none_of(stops, AddsZeros);
  if (!takes_shift && !sequel.affine.Scales()) return false;

  Trial trial;
  std::map<Node, Output> copies = {
      {sequel.end(), takes_shift ? Output(sequel.source) : ShiftedSource(sequel)}};
  if (!copies[sequel.end()]) return false;
  for (const Stop& stop : stops) {
    const Output input = copies[stop.node.input(stop.slot).node()];
    copies[stop.node] = stop.linear ? FoldedLayer(stop, *stop.linear, input, takes_shift)
                                    : layers::CopyWithInput(stop.node, stop.slot, input);
    if (!copies[stop.node])
      return context.Decline(stop.node,
                             "the weights or the bias are too large or too small to fold");
  }
  for (const Stop& stop : stops) {
    if (stop.linear && !forms::Replace(stop.node, copies[stop.node], context)) return false;
  }
  trial.Keep();
  return true;
}

}  // namespace grapnel::batch_norms
