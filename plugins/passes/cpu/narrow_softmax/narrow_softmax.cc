// Computes a softmax over few classes with the classes as rows.
//
//   Softmax(x<N,2>)   ->  Transpose(e * Reciprocal(Sum(e, 0)))
//                         where e = Exp(t - Max(t, 0)) and t = Transpose(x)
//
// It is the formula of TensorFlow's kernel, which reduces and broadcasts each short row by itself.
// Turned, each step runs along whole rows. That repays the two copies where there is a row for each
// pixel, as at the end of a network for segmentation.
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/choice.hpp>
#include <grapnel/sdk/forms.hpp>

namespace grapnel::softmax {
namespace {

// Measured: 2 to 4 times as fast for 2 and 4 classes, 1.4 times for 8, and slower for 21.
constexpr int64_t kFewClasses = 8;

bool HasManyRows(const Shape& shape) {
  const Dim rows = Shape(std::vector(shape.dims().begin(), shape.dims().end() - 1)).elements();
  if (rows.known()) return rows.value() >= forms::kManyRows;
  // An image of open size is taken to be large, and a batch of open size to be 1.
  if (shape.rank() == 4 && !shape[1].known() && !shape[2].known()) return true;
  Dim least = 1;
  for (int axis = 0; axis + 1 < shape.rank(); ++axis) least = least * shape[axis].value_or(1);
  return least.value_or(0) >= forms::kManyRows;
}

bool ByColumns(Node softmax, int64_t classes, Context context) {
  const Builder build(softmax);
  const Output logits = softmax.input(0);
  const Node swap = build.Ints({1, 0});
  const Node rows = build.Op("Reshape", {logits, build.Ints({-1, classes})});
  const Node columns = build.Op("Transpose", {rows, swap});
  const auto reduce = [&](std::string_view op, Output value) {
    return build.Op(op, {value, build.Ints({0})}, {{"keep_dims", Attr::Bool(true)}});
  };
  const Node powers = build.Op("Exp", {build.Op("Sub", {columns, reduce("Max", columns)})});
  const Node shares = build.Op("Mul", {powers, build.Op("Reciprocal", {reduce("Sum", powers)})});
  const Node result =
      build.Op("Reshape", {build.Op("Transpose", {shares, swap}), build.Op("Shape", {logits})});
  return forms::Replace(softmax, result, context);
}

struct NarrowSoftmax {
  static constexpr auto kName = "narrow_softmax";
  static constexpr auto kSummary = "Computes a softmax over few classes and many rows by columns.";

  void Run(Graph graph, Context context) const {
    for (const Node softmax : graph.NodesWithOp("Softmax")) {
      if (softmax.output().type() != DType::kFloat || !softmax.is_rewritable()) continue;
      const Shape shape = softmax.input(0).shape();
      const int64_t classes = shape[-1].value_or(0);
      if (classes < 2 || classes > forms::kShortRow || !HasManyRows(shape)) continue;
      if (softmax.is_compiled() || forms::MustKeepBits(softmax, context)) continue;
      const forms::Needs needs =
          classes <= kFewClasses ? forms::Needs::kNothing : forms::Needs::kMeasurement;
      const auto turn = [&] { return ByColumns(softmax, classes, context); };
      if (!forms::Choose({softmax}, {{"by_columns", needs, turn}}).empty())
        context.Count("softmaxes turned");
    }
  }
};

}  // namespace
}  // namespace grapnel::softmax

GRAPNEL_PLUGIN("narrow_softmax", "1.0", grapnel::softmax::NarrowSoftmax)
