// A batch norm that stays takes in the scale and shift after it, as in Caffe's BatchNorm and Scale.
//
//   FusedBatchNorm(x, g, c, mean, variance) * s + b
//     ->  FusedBatchNorm(x, g * s, c * s + b, mean, variance)
//
// The mean is still cancelled first. An offset `c` that is no Const is worked on by ops on vectors.
#include <algorithm>

#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include "forward.h"
#include "weights.h"

namespace grapnel::batch_norms {
namespace {

// values * scale + shift, or none if that does not fit a float.
Output Mapped(Builder build, Output values, const Affine& affine) {
  if (const Tensor tensor = values.constant()) {
    auto numbers = ReadNumbers(tensor, std::ssize(affine.scale));
    if (!numbers) return {};
    for (size_t i = 0; i < numbers->size(); ++i)
      (*numbers)[i] = (*numbers)[i] * affine.scale[i] + affine.shift[i];
    const Tensor mapped = MakeVector(DType::kFloat, *numbers);
    return mapped ? build.Const(mapped) : Node();
  }
  const Tensor scale = MakeVector(DType::kFloat, affine.scale);
  const Tensor shift = MakeVector(DType::kFloat, affine.shift);
  if (!scale || !shift) return {};
  if (affine.Scales()) values = build.Op("Mul", {values, build.Const(scale)});
  return affine.Shifts() ? build.Op("Add", {values, build.Const(shift)}) : values;
}

bool FoldIntoNorm(Node norm, Context context) {
  const Tensor gamma = norm.input(1).constant();
  if (!gamma || gamma.rank() != 1 || gamma.elements() == 0 ||
      gamma.elements() > std::max<int64_t>(gamma.stored(), 1 << 12) ||
      norm.input(2).shape() != norm.input(1).shape() || norm.output().type() != DType::kFloat ||
      norm.attr("is_training").boolean() || !norm.is_rewritable()) {
    return false;
  }
  const auto rank = static_cast<int>(norm.attr("data_format").string().size());
  const Sequel sequel(norm,
                      {rank, {gamma.elements()}, layers::IsChannelsFirst(norm) ? 1 - rank : -1});
  if (sequel.steps.empty() || sequel.HasLargeOffset() || forms::MustKeepBits(sequel.end(), context))
    return false;
  const size_t vector_ops = size_t{sequel.affine.Scales()} + size_t{sequel.affine.Shifts()};
  if (!norm.input(2).constant() && vector_ops > sequel.steps.size()) return false;

  const Builder build(sequel.end());
  Affine scaling(gamma.elements());
  scaling.scale = sequel.affine.scale;
  std::vector<Output> inputs = norm.inputs();
  inputs[1] = Mapped(build, inputs[1], scaling);
  inputs[2] = Mapped(build, inputs[2], sequel.affine);
  return inputs[1] && inputs[2] && forms::Replace(sequel.end(), build.Copy(norm, inputs), context);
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
