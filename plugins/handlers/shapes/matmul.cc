// Matrix products and linear algebra.
#include <algorithm>
#include <array>

#include "families.h"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

Shape Product(ShapeCall call, const Shape& a, bool transpose_a, const Shape& b, bool transpose_b) {
  if (Differ(a[transpose_a ? -2 : -1], b[transpose_b ? -1 : -2]))
    call.Reject("the inner sizes of the matrices differ");
  return {a[transpose_a ? -1 : -2], b[transpose_b ? -2 : -1]};
}

/// The scalars are the range of a quantized result.
void MatMul(ShapeCall call) {
  if (HasOtherRank(call.input_shape(0), 2) || HasOtherRank(call.input_shape(1), 2))
    call.Reject("it takes matrices");
  const Shape product = Product(call, call.input_shape(0), call.attr("transpose_a").boolean(),
                                call.input_shape(1), call.attr("transpose_b").boolean());
  SetShapes(call, {product, {}, {}});
}

void BatchMatMul(ShapeCall call) {
  const Shape a = call.input_shape(0);
  const Shape b = call.input_shape(1);
  const Shape batch = call.op() == "BatchMatMul" ? Refine(Before(a, -2), Before(b, -2))
                                                 : Broadcast(Before(a, -2), Before(b, -2));
  if (CannotBroadcast(Before(a, -2), Before(b, -2))) call.Reject("the batches do not broadcast");
  const Shape product =
      Product(call, a, call.attr("adj_x").boolean(), b, call.attr("adj_y").boolean());
  call.SetOutput(0, Concatenate({batch, product}));
}

/// The labels of one operand of an Einsum, split at its ellipsis.
struct Subscripts {
  explicit Subscripts(std::string_view text) {
    const size_t dots = text.find("...");
    has_ellipsis = dots != std::string_view::npos;
    leading = text.substr(0, dots);
    if (has_ellipsis) trailing = text.substr(dots + 3);
  }

  std::string_view leading;
  std::string_view trailing;
  bool has_ellipsis;
};

/// The sizes that an equation's labels stand for. Only the ellipsis broadcasts.
class Labels {
 public:
  void Bind(const Subscripts& subscripts, const Shape& operand) {
    const int64_t first = std::ssize(subscripts.leading);
    const int64_t after = std::ssize(subscripts.trailing);
    for (int64_t i = 0; i < first; ++i) Bind(subscripts.leading[i], operand[i]);
    for (int64_t i = 0; i < after; ++i) Bind(subscripts.trailing[i], operand[i - after]);
    if (!subscripts.has_ellipsis) return;
    const Shape rest = From(operand, first);
    ellipsis_ = Broadcast(ellipsis_, after == 0 ? rest : Before(rest, -after));
  }

  Shape ShapeOf(const Subscripts& subscripts) const {
    return Concatenate({SizesOf(subscripts.leading), subscripts.has_ellipsis ? ellipsis_ : Shape{},
                        SizesOf(subscripts.trailing)});
  }

 private:
  void Bind(unsigned char label, Dim size) { sizes_[label] = Refine(sizes_[label], size); }

  Shape SizesOf(std::string_view labels) const {
    Shape shape;
    for (const unsigned char label : labels) shape.dims().push_back(sizes_[label]);
    return shape;
  }

  std::array<Dim, 256> sizes_;
  Shape ellipsis_;
};

void Einsum(ShapeCall call) {
  const std::string_view equation = call.attr("equation").string();
  const size_t arrow = equation.find("->");
  if (arrow == std::string_view::npos) return;
  std::string_view operands = equation.substr(0, arrow);
  if (static_cast<size_t>(std::ranges::count(operands, ',')) + 1 != call.input_count()) return;

  Labels labels;
  for (size_t slot = 0; slot < call.input_count(); ++slot) {
    const std::string_view operand = operands.substr(0, operands.find(','));
    labels.Bind(Subscripts(operand), call.input_shape(slot));
    operands.remove_prefix(std::min(operand.size() + 1, operands.size()));
  }
  call.SetOutput(0, labels.ShapeOf(Subscripts(equation.substr(arrow + 2))));
}

Dim Smaller(Dim a, Dim b) {
  if (a == b) return a;
  return a.known() && b.known() ? std::min(a.value(), b.value()) : Dim();
}

void Determinant(ShapeCall call) {
  const Shape batch = Before(call.input_shape(0), -2);
  SetShapes(call, {batch, batch});
}

void Solve(ShapeCall call) {
  const Shape sides = call.input_shape(1);
  const Shape batch = Broadcast(Before(call.input_shape(0), -2), Before(sides, -2));
  call.SetOutput(0, Concatenate({batch, {sides[-2], sides[-1]}}));
}

void Qr(ShapeCall call) {
  const Shape input = call.input_shape(0);
  const bool full = call.attr("full_matrices").boolean();
  const Dim inner = full ? input[-2] : Smaller(input[-2], input[-1]);
  SetShapes(call, {WithSize(input, -1, inner), WithSize(input, -2, inner)});
}

void Diag(ShapeCall call) {
  call.SetOutput(0, Concatenate({call.input_shape(0), call.input_shape(0)}));
}

void DiagPart(ShapeCall call) {
  call.SetOutput(0, Before(call.input_shape(0), call.input(0).rank() / 2));
}

/// The later versions can also take bands and other sizes, which have inputs of their own.
bool UsesMainDiagonal(ShapeCall call) {
  return call.input_count() == 1 || call.input(1).scalar() == 0;
}

void MatrixDiag(ShapeCall call) {
  if (!UsesMainDiagonal(call)) return;
  if (call.input_count() > 1 && (call.input(2).scalar() != -1 || call.input(3).scalar() != -1)) {
    return;
  }
  const Shape diagonal = call.input_shape(0);
  call.SetOutput(0, WithAxis(diagonal, -1, diagonal[-1]));
}

void MatrixDiagPart(ShapeCall call) {
  if (!UsesMainDiagonal(call)) return;
  const Shape matrix = call.input_shape(0);
  call.SetOutput(0, Concatenate({Before(matrix, -2), {Smaller(matrix[-2], matrix[-1])}}));
}

constexpr ShapeRule kMatmulRules[] = {
    {"MatMul QuantizedMatMul SparseMatMul _FusedMatMul", MatMul},
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3", BatchMatMul},
    {"Einsum", Einsum},
    {"Cholesky MatrixBandPart MatrixInverse MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 "
     "MatrixSquareRoot",
     Like<0>},
    {"LogMatrixDeterminant MatrixDeterminant", Determinant},
    {"MatrixSolve MatrixTriangularSolve", Solve},
    {"Qr", Qr},
    {"Diag", Diag},
    {"DiagPart", DiagPart},
    {"MatrixDiag MatrixDiagV2 MatrixDiagV3", MatrixDiag},
    {"MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", MatrixDiagPart},
};

}  // namespace

constinit const ShapeFunctions kMatMulShapes = {
    "matmul_shapes", "Matrix products, Einsum and linear algebra.", kMatmulRules};

}  // namespace grapnel::shapes
