// Ops that work out sizes from the batch size, and those that make a tensor of such a size.

#include <algorithm>

#include "site.h"

namespace grapnel::batching {
namespace {

constexpr std::string_view kUsesBatchSize = "it computes with the batch size";

bool IsIndexType(DType type) { return type == DType::kInt32 || type == DType::kInt64; }

bool MovesInput(const Site& site, size_t slot) {
  if (site.node.is("Pack")) return true;
  if (site.node.is("ConcatV2")) return slot + 1 < site.inputs.size();
  return site.node.is("Concat", "Split") ? slot > 0 : slot == 0;
}

// An op that only moves elements moves their degrees alike, so it is run on those.
bool MoveSizes(Site& site) {
  std::vector<Tensor> inputs(site.inputs.size());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    const Shape shape = site.shape(slot);
    const DType type = site.node.input(slot).type();
    if (shape.elements().value_or(INT64_MAX) > GRAPNEL_MAX_FOLLOWED_VALUES || !shape.known() ||
        !IsIndexType(type)) {
      return site.Refuse(kUsesBatchSize);
    }
    auto values = MovesInput(site, slot) ? site.inputs[slot].degrees : site.ints(slot);
    if (!values) return site.Refuse(kUsesBatchSize);
    values->resize(shape.elements().value());
    inputs[slot] = Tensor::Ints(type, shape.sizes(), *values);
  }
  const std::vector<Tensor> moved =
      Evaluate(site.node, inputs, 8 * int64_t{GRAPNEL_MAX_FOLLOWED_VALUES});
  if (moved.size() != site.outputs.size()) return site.Refuse(kUsesBatchSize);
  for (size_t port = 0; port < moved.size(); ++port) {
    const auto degrees = moved[port].ints();
    if (!degrees) return site.Refuse(kUsesBatchSize);
    site.outputs[port] = Dependence::Sizes(*degrees);
  }
  return true;
}

// The degree of one element of the result, or -1 if it is no multiple of a power of the batch size.
int64_t CombinedDegree(const Site& site, size_t index) {
  int64_t degrees[2] = {};
  Dim values[2];
  for (const size_t slot : {0, 1}) {
    const size_t own = site.shape(slot).elements() == 1 ? 0 : index;
    const auto known = site.node.input(slot).facts().values();
    degrees[slot] = site.inputs[slot].degree(own);
    if (known && own < known->size()) values[slot] = (*known)[own];
  }
  if (site.node.is("Mul")) return degrees[0] + degrees[1];
  if (!site.node.is("FloorDiv", "Div", "TruncateDiv"))
    return degrees[0] == degrees[1] ? degrees[0] : -1;
  if (degrees[0] <= degrees[1]) return degrees[0] - degrees[1];
  const int64_t divisor = (values[1] * site.batch).value_or(0);
  return values[0].known() && divisor > 0 && values[0].value() % divisor == 0 ? 1 : -1;
}

bool CombineSizes(Site& site) {
  const Shape shape = site.node.output().shape();
  if (shape.rank() > 1 || shape.elements().value_or(INT64_MAX) > GRAPNEL_MAX_FOLLOWED_VALUES)
    return site.Refuse(kUsesBatchSize);
  std::vector<int64_t> degrees(shape.elements().value());
  for (size_t index = 0; index < degrees.size(); ++index) {
    degrees[index] = CombinedDegree(site, index);
    if (degrees[index] != 0 && degrees[index] != 1) return site.Refuse(kUsesBatchSize);
  }
  site.outputs[0] = Dependence::Sizes(std::move(degrees));
  return true;
}

bool MultiplySizes(Site& site) {
  if (site.node.output().shape().elements() != 1 || !site.inputs[0].sole_growing() ||
      site.inputs[1].varies()) {
    return site.Refuse(kUsesBatchSize);
  }
  site.outputs[0] = Dependence::Sizes({1});
  return true;
}

bool KeepSizes(Site& site) {
  site.outputs[0] = site.inputs[0];
  return IsIndexType(site.node.output().type()) || site.Refuse(kUsesBatchSize);
}

// Each row gets the same, or numbers of its own from the same distribution.
bool MakeRows(Site& site) {
  const size_t sizes = site.node.is("Tile", "BroadcastTo") ? 1 : 0;
  const auto axis = site.inputs[sizes].sole_growing();
  if (!axis || std::ranges::count_if(site.inputs, &Dependence::varies) > 1)
    return site.Refuse(kUsesBatchSize);
  if (site.node.is("BroadcastTo")) {
    const int64_t own = *axis + site.shape(0).rank() - std::ssize(site.inputs[1].degrees);
    if (!site.shape(0).has_rank() || (own >= 0 && site.shape(0)[own] != 1))
      return site.Refuse(kUsesBatchSize);
  }
  site.outputs[0] = Dependence::Rows(*axis);
  return true;
}

constexpr std::pair<std::string_view, Rule> kSizeRules[] = {
    {"StridedSlice Slice Gather GatherV2 Pack Unpack Concat ConcatV2 Split SplitV Reshape "
     "ExpandDims Squeeze ReverseV2",
     MoveSizes},
    {"Mul FloorDiv Div TruncateDiv Add AddV2 Sub Maximum Minimum", CombineSizes},
    {"Prod", MultiplySizes},
    {"Identity StopGradient Snapshot Cast", KeepSizes},
    {"Fill Tile BroadcastTo RandomUniform RandomStandardNormal TruncatedNormal", MakeRows},
    {"Shape ShapeN Size Rank ZerosLike OnesLike", [](Site&) { return true; }},
};

}  // namespace

RuleTable SizeRules() { return kSizeRules; }

}  // namespace grapnel::batching
