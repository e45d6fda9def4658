// Ops that combine, scan or search the elements along some axes.
#include <algorithm>

#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

Shape ReducedShape(const Shape& input, Facts axes, bool keep_dims) {
  const auto listed = Elements(axes);
  if (!input.has_rank()) return input;
  if (!listed) return keep_dims ? Shape::OfRank(input.rank()) : Shape::Unknown();

  std::vector<bool> reduced(input.rank());
  for (const Dim axis : *listed) {
    const auto index = AxisIndex(axis, input.rank());
    if (index) {
      reduced[*index] = true;
    } else if (keep_dims || listed->size() == 1) {
      return Shape::OfRank(input.rank() - (keep_dims ? 0 : 1));
    } else {
      // Older TensorFlow lets an axis be listed twice, so not even the rank follows.
      return Shape::Unknown();
    }
  }
  Shape result;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (keep_dims || !reduced[axis]) result.dims().push_back(reduced[axis] ? 1 : input[axis]);
  }
  return result;
}

Shape ReducedShape(ShapeCall call) {
  return ReducedShape(call.input_shape(0), call.input(1), call.attr("keep_dims").boolean());
}

void Reduce(ShapeCall call) { call.SetOutput(0, ReducedShape(call)); }

void Prod(ShapeCall call) {
  const Shape result = ReducedShape(call);
  const auto factors = call.input(0).values();
  if (!factors) return call.SetOutput(0, result);
  const Dim product = FitToType(Shape(*factors).elements(), call.output_type());
  call.SetOutput(0, WithValues(result, std::vector{product}));
}

void ArgExtreme(ShapeCall call) {
  call.SetOutput(0, WithoutAxis(call.input_shape(0), call.input(1).scalar()));
}

void TopK(ShapeCall call) {
  const Dim k = call.op() == "TopK" ? call.attr("k").integer() : call.input(1).scalar();
  const Shape result = WithSize(call.input_shape(0), -1, k);
  SetShapes(call, {result, result});
}

void NthElement(ShapeCall call) { call.SetOutput(0, Before(call.input_shape(0), -1)); }
void InTopK(ShapeCall call) { SetShapes(call, {{call.input_shape(0)[0]}}); }
void Where(ShapeCall call) { SetShapes(call, {{Dim(), call.input(0).rank()}}); }
void Unique(ShapeCall call) { SetShapes(call, {{Dim()}, {call.input_shape(0)[0]}, {Dim()}}); }
void Bincount(ShapeCall call) { SetShapes(call, {{call.input(1).scalar()}}); }
void Histogram(ShapeCall call) { SetShapes(call, {{call.input(2).scalar()}}); }

/// The number of segments is the largest id plus one.
void SortedSegments(ShapeCall call) { call.SetOutput(0, WithSize(call.input_shape(0), 0, Dim())); }

void CountedSegments(ShapeCall call) {
  const int id_rank = call.input(1).rank();
  if (id_rank < 0) return;
  call.SetOutput(0, Concatenate({{call.input(2).scalar()}, From(call.input_shape(0), id_rank)}));
}

void CountedSparseSegments(ShapeCall call) {
  call.SetOutput(0, WithSize(call.input_shape(0), 0, call.input(3).scalar()));
}

constexpr ShapeRule kReductionRules[] = {
    {"All Any EuclideanNorm Max Mean Min ReduceJoin Sum", Reduce},
    {"Prod", Prod},
    {"ArgMax ArgMin", ArgExtreme},
    {"Cumprod Cumsum CumulativeLogsumexp", Like<0>},
    {"L2Loss", Like<kScalar>},
    {"TopK TopKV2", TopK},
    {"NthElement", NthElement},
    {"InTopK InTopKV2", InTopK},
    {"LowerBound UpperBound", Like<1>},
    {"Where", Where},
    {"Unique UniqueWithCounts", Unique},
    {"ListDiff", Like<kVector, kVector>},
    {"Bincount", Bincount},
    {"HistogramFixedWidth", Histogram},
    {"SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum SparseSegmentMean "
     "SparseSegmentSqrtN SparseSegmentSum",
     SortedSegments},
    {"SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2 UnsortedSegmentJoin UnsortedSegmentMax "
     "UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum",
     CountedSegments},
    {"SparseSegmentMeanGrad SparseSegmentMeanWithNumSegments SparseSegmentSqrtNGrad "
     "SparseSegmentSqrtNWithNumSegments SparseSegmentSumGrad SparseSegmentSumWithNumSegments",
     CountedSparseSegments},
};

}  // namespace

constinit const ShapeFunctions kReductionShapes = {
    "reduction_shapes", "Reductions, scans, sorting and searching.", kReductionRules};

}  // namespace grapnel::shapes
