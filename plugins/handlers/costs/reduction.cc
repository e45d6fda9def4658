// Reductions, scans, segment sums and searches, which cost by the size of their input.
#include <algorithm>
#include <cmath>

#include "sizes.h"

namespace grapnel::costs {
namespace {

template <int kForInput, int kForOutput = 0>
std::optional<Work> Reduce(CostCall call) {
  return Streaming(call, kReduction,
                   kForInput * InputElements(call, 0) + kForOutput * OutputElements(call));
}

/// Over axes of size 1 the kernel hands its input on.
template <int kForOutput>
std::optional<Work> ReduceAxes(CostCall call) {
  if (call.input_shape(0).elements() == call.output_shape().elements()) {
    return Free<GRAPNEL_COST_VIEW>(call);
  }
  return Reduce<1, kForOutput>(call);
}

/// Reads only the rows that input 1 names.
std::optional<Work> SparseSegments(CostCall call) {
  const double share = InputElements(call, 1) / std::max(Size(call.input_shape(0)[0]), 1.0);
  Work work = Streaming(call, kGather, share * InputElements(call, 0));
  work.bytes_read = share * InputBytes(call, 0) + InputBytes(call, 1) + InputBytes(call, 2);
  return work;
}

/// Each element is compared on its way through a heap of k.
std::optional<Work> TopK(CostCall call) {
  const double depth = std::ceil(std::log2(std::max(Size(call.output_shape()[-1]), 2.0)));
  return Streaming(call, kScalarCode, depth * InputElements(call, 0));
}

std::optional<Work> Search(CostCall call) {
  return Streaming(call, kScalarCode, InputElements(call, 0));
}

constexpr CostRule kReductionRules[] = {
    {"All Any Max Min Prod Sum", ReduceAxes<0>},
    {"Mean", ReduceAxes<1>},
    {"ArgMax ArgMin BiasAddGrad Cumprod Cumsum SegmentMax SegmentMaxV2 SegmentMin SegmentMinV2 "
     "SegmentProd SegmentProdV2 SegmentSum SegmentSumV2 UnsortedSegmentMax UnsortedSegmentMin "
     "UnsortedSegmentProd UnsortedSegmentSum",
     Reduce<1>},
    {"SegmentMean", Reduce<1, 1>},
    {"RequantizationRange", Reduce<2>},
    {"EuclideanNorm L2Loss", Reduce<2, 1>},
    {"SparseSegmentMean SparseSegmentMeanWithNumSegments SparseSegmentSqrtN "
     "SparseSegmentSqrtNWithNumSegments SparseSegmentSum SparseSegmentSumWithNumSegments",
     SparseSegments},
    {"TopK TopKV2", TopK},
    {"Bincount Bucketize HistogramFixedWidth InTopK InTopKV2 InvertPermutation ListDiff NthElement "
     "Unique UniqueWithCounts Where",
     Search},
};

}  // namespace

constinit const CostHandler kReductionCosts = {
    "reduction_costs", "Reductions, scans, segment sums and searches.", kReductionRules};

}  // namespace grapnel::costs
