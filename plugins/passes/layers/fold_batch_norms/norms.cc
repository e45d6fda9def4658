// A batch norm that stays takes in the scale and shift after it, as in Caffe's BatchNorm and Scale.
//
//   FusedBatchNorm(x, g, c, mean, variance) * s + b
//     ->  FusedBatchNorm(x, g * s, c * s + b, mean, variance)
//
// The mean is still cancelled first. An offset `c` that is no Const is scaled by a Mul of vectors,
// and the shift then stays after the norm. Such an offset may be NaN, and oneDNN would hide that if
// it could fuse the norm with a Relu.
#include <algorithm>

#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include "forward.h"
#include "weights.h"

namespace grapnel::batch_norms {
namespace {

// A constant of values * scale + shift, or none if that does not fit a float.
Output Mapped(Builder build, Tensor values, const Affine& affine) {
  auto numbers = ReadNumbers(values, std::ssize(affine.scale));
  if (!numbers) return {};
  for (size_t i = 0; i < numbers->size(); ++i)
    (*numbers)[i] = (*numbers)[i] * affine.scale[i] + affine.shift[i];
  const Tensor mapped = MakeVector(DType::kFloat, *numbers);
  return mapped ? build.Const(mapped) : Node();
}

// What takes the place of the sequel of a norm, or none.
Output Absorb(const Sequel& sequel, const Channels& channels) {
  const Node norm = sequel.source;
  const Affine& affine = sequel.affine;
  const Tensor offset = norm.input(2).constant();
  if (!offset && (!affine.Scales() || (affine.Shifts() && sequel.steps.size() == 1))) return {};

  // The new norm takes the name of the sequel's end, so no other node may be named after that.
  const Builder build(norm);
  Affine scaling(channels.count());
  scaling.scale = affine.scale;
  std::vector<Output> inputs = norm.inputs();
  inputs[1] = Mapped(build, inputs[1].constant(), scaling);
  if (!inputs[1]) return {};
  if (offset) {
    inputs[2] = Mapped(build, offset, affine);
    return inputs[2] ? build.Copy(norm, inputs) : Node();
  }
  const Tensor scale = MakeVector(DType::kFloat, affine.scale);
  const Tensor shift = MakeVector(DType::kFloat, affine.shift);
  if (!scale || !shift) return {};
  inputs[2] = build.Op("Mul", {inputs[2], build.Const(scale)});
  const Output scaled = build.Copy(norm, inputs);
  return affine.Shifts() ? layers::AddBias(build, scaled, shift, channels.rank, channels.axis)
                         : scaled;
}

bool FoldIntoNorm(Node norm, Context context) {
  const Tensor gamma = norm.input(1).constant();
  if (!gamma || gamma.type() != DType::kFloat || gamma.rank() != 1 || gamma.elements() == 0 ||
      gamma.elements() > std::max<int64_t>(gamma.stored(), 1 << 12) ||
      norm.input(2).shape() != norm.input(1).shape() || norm.output().type() != DType::kFloat ||
      norm.attr("is_training").boolean() || !norm.is_rewritable()) {
    return false;
  }
  const auto rank = static_cast<int>(norm.attr("data_format").string().size());
  const Channels channels = {
      rank, {gamma.elements()}, layers::IsChannelsFirst(norm) ? 1 - rank : -1};
  const Sequel sequel(norm, channels);
  if (sequel.steps.empty() || sequel.HasLargeOffset() || forms::MustKeepBits(sequel.end(), context))
    return false;
  const Output value = Absorb(sequel, channels);
  return value && forms::Replace(sequel.end(), value, context);
}

}  // namespace

void FoldIntoNorms(Graph graph, Context context) {
  for (const Node norm :
       graph.NodesWithOp("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")) {
    if (MayHaveSequel(norm) && FoldIntoNorm(norm, context))
      context.Count("folded into a batch norm");
  }
}

}  // namespace grapnel::batch_norms
