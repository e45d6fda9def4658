// Ops on sparse tensors, which are indices, values and a dense shape, and on ragged ones, which are
// row splits and values.
#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

void SparseReshape(ShapeCall call) {
  const Dim rank = call.input_shape(2)[0];
  SetShapes(call, {{call.input_shape(0)[0], rank}, {rank}});
}

void SparseFillEmptyRows(ShapeCall call) {
  const Shape indices = call.input_shape(0);
  const Dim rank = call.input_shape(2)[0];
  SetShapes(call, {{Dim(), rank}, {Dim()}, {ShapeFromSizes(call.input(2))[0]}, {indices[0]}});
}

void SparseCross(ShapeCall call) { SetShapes(call, {{Dim(), 2}, {Dim()}, {2}}); }

void SparseDenseMatMul(ShapeCall call) {
  const Dim rows = ShapeFromSizes(call.input(2))[call.attr("adjoint_a").boolean() ? 1 : 0];
  SetShapes(call, {{rows, call.input_shape(3)[call.attr("adjoint_b").boolean() ? 0 : 1]}});
}

void RaggedGather(ShapeCall call) {
  const Shape values = call.input_shape(call.input_count() - 2);
  std::vector<Shape> results(call.output_count(), Shape::OfRank(1));
  results.back() = WithSize(values, 0, Dim());
  SetShapes(call, results);
}

/// A size of -1 is taken from the data, and so is the rank if the sizes are a scalar.
void RaggedToDense(ShapeCall call) {
  if (call.input(0).rank() == 1) SizedBy<0>(call);
}

constexpr ShapeRule kSparseRules[] = {
    {"SparseToDense", SizedBy<1>},
    {"SparseReshape", SparseReshape},
    {"SparseCross", SparseCross},
    {"SparseReorder", Like<0, 1>},
    {"SparseFillEmptyRows", SparseFillEmptyRows},
    {"SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul SparseSoftmax", Like<1>},
    {"SparseTensorDenseAdd", Like<3>},
    {"SparseTensorDenseMatMul", SparseDenseMatMul},
    {"RaggedRange", Like<kVector, kVector>},
    {"RaggedGather", RaggedGather},
    {"RaggedTensorToTensor", RaggedToDense},
};

}  // namespace

constinit const ShapeFunctions kSparseShapes = {"sparse_shapes", "Sparse and ragged tensors.",
                                                kSparseRules};

}  // namespace grapnel::shapes
