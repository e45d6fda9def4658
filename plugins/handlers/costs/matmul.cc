// Matrix products: a multiply-add for each output and each step of the contracted axes.
#include <algorithm>

#include "sizes.h"

namespace grapnel::costs {
namespace {

/// One size, of which two operands each may know nothing.
double Shared(Dim a, Dim b) { return Size(a.known() ? a : b); }

Work Product(CostCall call, std::string_view flip_a, std::string_view flip_b) {
  const double depth = Shared(call.input_shape(0)[call.attr(flip_a).boolean() ? -2 : -1],
                              call.input_shape(1)[call.attr(flip_b).boolean() ? -1 : -2]);
  // One row is multiplied without packing the weights, and a few do not repay that. Two were
  // measured to take longer than three.
  const int64_t rows = call.output_shape()[-2].value_or(0);
  const std::string_view family = rows == 1                ? "matmul/one_row"
                                  : rows == 2              ? "matmul/two_rows"
                                  : rows > 2 && rows <= 16 ? "matmul/few_rows"
                                                           : kMatMul;
  return Streaming(call, family, OutputElements(call) * (2 * depth + FusedOperations(call)));
}

std::optional<Work> MatMul(CostCall call) { return Product(call, "transpose_a", "transpose_b"); }
std::optional<Work> BatchMatMul(CostCall call) { return Product(call, "adj_x", "adj_y"); }

/// Each stored value of the sparse operand scales one row of the dense one.
std::optional<Work> SparseDenseMatMul(CostCall call) {
  const double products = InputElements(call, 1) * Size(call.output_shape()[1]);
  Work work = Streaming(call, kScalarCode, 2 * products);
  work.bytes_read = InputBytes(call, 0) + InputBytes(call, 1) * (1 + Size(call.output_shape()[1]));
  return work;
}

/// One operand of an Einsum.
struct Term {
  std::string_view labels;
  Shape shape;

  bool Has(char label) const { return labels.find(label) != std::string_view::npos; }
  /// Labels after an ellipsis count from the last axis.
  Dim SizeOf(char label) const {
    const size_t at = labels.find(label);
    return shape[static_cast<int64_t>(at) -
                 (at > labels.find('.') ? static_cast<int64_t>(labels.size()) : 0)];
  }
};

/// TensorFlow first sums away the labels that only one operand has, then multiplies matrices.
std::optional<Work> Einsum(CostCall call) {
  const std::string_view equation = call.attr("equation").string();
  const size_t arrow = equation.find("->");
  if (arrow == std::string_view::npos || call.input_count() == 0) return std::nullopt;
  const std::string_view operands = equation.substr(0, arrow);
  const Term result = {equation.substr(arrow + 2), {}};
  const auto sums_alone = [&](const Term& term, const Term& other) {
    return std::ranges::any_of(term.labels, [&](char label) {
      return label != '.' && !other.Has(label) && !result.Has(label);
    });
  };
  const size_t comma = operands.find(',');
  const Term a = {operands.substr(0, comma), call.input_shape(0)};
  if (call.input_count() == 1) {
    if (sums_alone(a, {})) return Streaming(call, kReduction, Elements(a.shape));
    return Streaming(call, kTranspose, 0);
  }
  if (call.input_count() != 2 || comma == std::string_view::npos) return std::nullopt;
  const Term b = {operands.substr(comma + 1), call.input_shape(1)};

  double operations = 2 * OutputElements(call);
  for (size_t at = 0; at < a.labels.size(); ++at) {
    const char label = a.labels[at];
    if (label == '.' || a.labels.find(label) != at || !b.Has(label) || result.Has(label)) continue;
    operations *= Shared(a.SizeOf(label), b.SizeOf(label));
  }
  if (sums_alone(a, b)) operations += Elements(a.shape);
  if (sums_alone(b, a)) operations += Elements(b.shape);
  return Streaming(call, kMatMul, operations);
}

/// Every row of the input, at every step, is multiplied by all the weights.
template <size_t kInput, size_t... kWeights>
std::optional<Work> Recurrent(CostCall call) {
  Shape rows = call.input_shape(kInput);
  if (rows.rank() > 0) rows.dims().pop_back();
  return Streaming(call, kMatMul, 2 * Elements(rows) * (InputElements(call, kWeights) + ...));
}

constexpr CostRule kMatmulRules[] = {
    {"MatMul QuantizedMatMul SparseMatMul _FusedMatMul", MatMul},
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3", BatchMatMul},
    {"SparseTensorDenseMatMul", SparseDenseMatMul},
    {"Einsum", Einsum},
    {"LSTMBlockCell", Recurrent<0, 3>},
    {"GRUBlockCell", Recurrent<0, 2, 3>},
    {"BlockLSTM BlockLSTMV2", Recurrent<1, 4>},
};

}  // namespace

constinit const CostHandler kMatMulCosts = {
    "matmul_costs", "Matrix products, Einsum and fused recurrent cells.", kMatmulRules};

}  // namespace grapnel::costs
