// Matrix products and Einsum.
#include "products.h"

#include <map>

#include "families.h"
#include "fusion.h"

namespace grapnel::kernels {
namespace {

int64_t Parts(int64_t size, int64_t most) { return (size + most - 1) / most; }

// Which matrix of `x` each product takes.
Indices MatricesOf(Tensor x, const Dims& batch) {
  const Tensor own = Positions(x.dims().first(x.rank() - 2)).tensor;
  return Load<int64_t>(Broadcast(own, batch));
}

Tensor PlainProduct(EvalCall call) {
  Expect(call.input(0).rank() == 2 && call.input(1).rank() == 2);
  return Multiply(call.input(0), call.attr("transpose_a").boolean(), call.input(1),
                  call.attr("transpose_b").boolean(), call.output_type());
}

void MatMul(EvalCall call) { Give(call, 0, PlainProduct(call)); }
void FusedMatMul(EvalCall call) { Give(call, 0, ApplyFusedOps(call, PlainProduct(call))); }

void BatchMatMul(EvalCall call) {
  const Tensor a = call.input(0);
  const Tensor b = call.input(1);
  Expect(a.rank() >= 2 && b.rank() >= 2);
  Expect(call.op() != "BatchMatMul" ||
         std::ranges::equal(a.dims().first(a.rank() - 2), b.dims().first(b.rank() - 2)));
  const bool transposes_a = call.attr("adj_x").boolean();
  Give(call, 0, Multiply(a, transposes_a, b, call.attr("adj_y").boolean(), call.output_type()));
}

// The label of each axis: its letter, or under the ellipsis a negative count from the ellipsis'
// end.
Dims LabelsOf(std::string_view term, int64_t rank) {
  const size_t dots = term.find("...");
  Dims labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == dots) {
      for (int64_t label = std::ssize(term) - 3 - rank; label < 0; ++label) labels.push_back(label);
      i += 2;
    } else {
      Expect(term[i] != '.' && term[i] != ',');
      labels.push_back(static_cast<unsigned char>(term[i]));
    }
  }
  Expect(std::ssize(labels) == rank);
  return labels;
}

// Both operands are laid out for one batched product. An operand repeats along a label that it
// lacks, a label that it has twice takes its diagonal, and a single operand is multiplied by 1.
void Einsum(EvalCall call) {
  const std::string_view equation = call.attr("equation").string();
  const size_t arrow = equation.find("->");
  const size_t comma = std::min(equation.find(','), arrow);
  Expect(arrow != equation.npos && call.input_count() == (comma < arrow ? 2 : 1));
  const Tensor operands[] = {call.input(0), comma < arrow
                                                ? call.input(1)
                                                : Converted(Tensor::Scalar(1), call.output_type())};
  const Dims labels[] = {
      LabelsOf(equation.substr(0, comma), operands[0].rank()),
      LabelsOf(equation.substr(0, arrow).substr(std::min(comma + 1, arrow)), operands[1].rank())};

  std::map<int64_t, int64_t> sizes;
  for (const int side : {0, 1}) {
    for (size_t axis = 0; const int64_t label : labels[side]) {
      const int64_t own = operands[side].dims()[axis++];
      int64_t& size = sizes.try_emplace(label, own).first->second;
      if (label < 0 && size == 1) size = own;
      Expect(size == own || (label < 0 && own == 1));
    }
  }
  const std::string_view term = equation.substr(arrow + 2);
  const int64_t unnamed = sizes.empty() ? 0 : std::max<int64_t>(-sizes.begin()->first, 0);
  const bool has_dots = term.find("...") != term.npos;
  Expect(has_dots || unnamed == 0);
  const Dims wanted = LabelsOf(term, std::ssize(term) + (has_dots ? unnamed - 3 : 0));

  const auto has = [](const Dims& list, int64_t label) { return std::ranges::count(list, label); };
  Dims batch, rows, columns, summed;
  for (const int64_t label : wanted) {
    Expect(sizes.contains(label) && has(wanted, label) == 1);
    (!has(labels[1], label) ? rows : has(labels[0], label) ? batch : columns).push_back(label);
  }
  for (const auto& [label, size] : sizes) {
    if (!has(wanted, label)) summed.push_back(label);
  }
  const auto dims_of = [&](Dims list) {
    for (int64_t& label : list) label = sizes[label];
    return list;
  };
  const auto lay_out = [&](int side, const Dims& outer, const Dims& inner) {
    const View own = Need(View::Of(operands[side]));
    View view = {own.type, own.width, own.first, {}};
    for (const int64_t label : Joined(batch, Joined(outer, inner))) {
      Axis& axis = view.axes.emplace_back(Axis{sizes[label], 0});
      for (size_t i = 0; i < own.axes.size(); ++i) {
        if (labels[side][i] == label && own.axes[i].size > 1) axis.stride += own.axes[i].stride;
      }
    }
    const Dims dims = {Count(dims_of(batch)), Count(dims_of(outer)), Count(dims_of(inner))};
    Count(view.dims());
    return Need(Materialize(view, dims));
  };
  const Tensor product = Multiply(lay_out(0, rows, summed), false, lay_out(1, summed, columns),
                                  false, call.output_type());
  const Dims made = Joined(batch, Joined(rows, columns));
  Dims order = wanted;
  for (int64_t& label : order) label = std::ranges::find(made, label) - made.begin();
  Give(call, 0, Transpose(Reshape(product, dims_of(made)), order));
}

constexpr EvalRule kProductsRules[] = {
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3", Checked<BatchMatMul>},
    {"Einsum", Checked<Einsum>},
    {"MatMul", Checked<MatMul>},
    {"_FusedMatMul", Checked<FusedMatMul>},
};

}  // namespace

void ForEachTile(int64_t products, ProductSize size, const std::function<void(const Tile&)>& body) {
  const int64_t steps = Work({products, size.rows, size.depth, size.columns});
  if (steps == 0) return;
  // Both operands are packed anew for each tile, so tiles are small only where they would be few.
  const int64_t down = Parts(size.rows, std::clamp<int64_t>((1 << 20) / size.depth, 1, 256));
  const int64_t across = Parts(size.columns, products * down >= 4 ? 1024 : 192);
  const int64_t height = Parts(size.rows, down);
  const int64_t width = Parts(Parts(size.columns, across), 8) * 8;
  InParallel(products * down * across, steps, [&](int64_t task, int64_t end) {
    for (; task < end; ++task) {
      const int64_t row = task / across % down * height;
      const int64_t column = task % across * width;
      const ProductSize own = {std::min(height, size.rows - row), size.depth,
                               std::min(width, size.columns - column)};
      if (own.rows > 0 && own.columns > 0) body({task / across / down, row, column, own});
    }
  });
}

Tensor Multiply(Tensor a, bool transposes_a, Tensor b, bool transposes_b, DType type) {
  const auto of_a = a.dims().last(2);
  const auto of_b = b.dims().last(2);
  const ProductSize size = {of_a[transposes_a], of_a[!transposes_a], of_b[!transposes_b]};
  Expect(size.depth == of_b[transposes_b]);
  const Dims batch =
      Need(BroadcastDims(a.dims().first(a.rank() - 2), b.dims().first(b.rank() - 2)));
  const Indices lefts = MatricesOf(a, batch);
  const Indices rights = MatricesOf(b, batch);
  return WithNumber(type, [&]<typename T>(T) {
    const Array<const T> x = Load<T>(a);
    const Array<const T> y = Load<T>(b);
    const Array<T> out = Cleared<T>(Joined(batch, {size.rows, size.columns}));
    ForEachTile(lefts.size, size, [&](const Tile& tile) {
      const Matrix<const T> left = {&x[lefts[tile.product] * of_a[0] * of_a[1]], of_a[1],
                                    transposes_a};
      const Matrix<const T> right = {&y[rights[tile.product] * of_b[0] * of_b[1]], of_b[1],
                                     transposes_b};
      const Matrix<T> sum = {&out[tile.product * size.rows * size.columns], size.columns};
      AddProduct(tile.size, left.From(tile.row, 0), right.From(0, tile.column),
                 sum.From(tile.row, tile.column));
    });
    return out.tensor;
  });
}

constinit const Evaluators kProducts = {"run_products", "Matrix products and Einsum.",
                                        kProductsRules};

}  // namespace grapnel::kernels
