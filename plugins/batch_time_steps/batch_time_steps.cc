// Multiplies the inputs of all steps of a recurrent loop by their weights at once, before it.
//
//   list = TensorListFromTensor(x)                list = TensorListFromTensor(x @ w)
//   loop:                                     ->  loop:
//     y = MatMul(TensorListGetItem(list, t), w)     y = TensorListGetItem(list, t)
//
// Each row of a product depends on one row of its input, so the sums are the same. A kernel repacks
// the weights on every call, which for a small batch costs more than the product does.
//
// The list must be a loop invariant that only this product reads, as control_flow_simplification
// leaves it, and the weights must be constant. A trainable model is left alone, since its functions
// record the shape of each list's items.
#include <grapnel/plugin.hpp>

#include "functions/call_graph.h"
#include "functions/marks.h"
#include "layers/linear.h"

namespace grapnel::time_steps {
namespace {

using layers::IsFree;

// From here on the repacking no longer matters, and the longer list would only take memory.
constexpr int64_t kLargeBatch = 64;

bool IsInvariantEnter(Node node) { return node.is("Enter") && node.attr("is_constant").boolean(); }

// The product that alone reads `item`, or none.
Node ProductOfItems(Node item) {
  if (!item.is("TensorListGetItem") || !IsFree(item)) return {};
  const Node product = layers::OnlyReader(item);
  const bool fits = product.is("MatMul") && product.input(0) == Output(item) &&
                    !product.attr("transpose_a").boolean();
  return fits ? product : Node();
}

// `weights` is the product's, inside the loop or where it enters.
bool Hoist(Node list, Node product, Output weights) {
  const Tensor tensor = weights.constant();
  if (!list.is("TensorListFromTensor") || !IsFree(list) || !list.output().sole_reader())
    return false;
  if (!tensor || tensor.rank() != 2 || tensor.elements() == 0 || tensor.elements() > INT32_MAX)
    return false;
  const bool is_transposed = product.attr("transpose_b").boolean();
  const int64_t depth = tensor.dims()[is_transposed ? 1 : 0];
  const int64_t width = tensor.dims()[is_transposed ? 0 : 1];
  const Output steps = list.input(0);
  const Shape shape = steps.shape();
  if (shape.rank() != 3 || shape[2] != depth || steps.type() != tensor.type() ||
      shape[1].value_or(1) >= kLargeBatch) {
    return false;
  }
  // Weights that have to be copied out of the loop must then leave it.
  const bool is_outside = weights != product.input(1) && !weights.node().has_control_inputs();
  if (!is_outside && !weights.sole_reader()) return false;

  const Builder outside(list);
  const Node rows = outside.Op("Reshape", {steps, outside.Ints({-1, depth})});
  const Node products = outside.Op("MatMul", {rows, is_outside ? weights : outside.Const(tensor)},
                                   {{"transpose_b", product.own_attr("transpose_b")}});
  const Node leading =
      outside.Op("Slice", {outside.Op("Shape", {steps}), outside.Ints({0}), outside.Ints({2})});
  const Node sizes =
      outside.Op("ConcatV2", {leading, outside.Ints({width}), outside.Const(Tensor::Scalar(0))});
  const std::vector<int64_t> item_sizes = {shape[1].value_or(-1), width};
  list.SetInputs({outside.Op("Reshape", {products, sizes}), outside.Ints(item_sizes)});

  const Node item = product.input(0).node();
  const Output projected = layers::CopyWithInput(item, 2, Builder(item).Ints(item_sizes));
  return product.graph().Replace(product, projected);
}

bool HoistFromFrame(Node item) {
  const Node product = ProductOfItems(item);
  const Node enter = item.input(0).node();
  if (!product || !IsInvariantEnter(enter) || enter.output().sole_reader() != item) return false;
  const Output weights = product.input(1);
  Trial trial;
  if (!Hoist(enter.input(0).node(), product,
             IsInvariantEnter(weights.node()) ? weights.node().input(0) : weights)) {
    return false;
  }
  trial.Keep();
  return true;
}

// Whether the body hands this argument on to the next trip as it is.
bool IsInvariant(Node argument, const std::vector<Node>& results) {
  const auto index = static_cast<size_t>(argument.attr("index").integer());
  return argument.is("_Arg") && index < results.size() &&
         results[index].input(0) == Output(argument);
}

// The product in `body` that alone reads the loop's variable `index`, or none.
Node ProductOfVariable(Graph body, size_t index) {
  const Node argument = body.arguments()[index];
  if (argument.use_count() != 2 || !IsInvariant(argument, body.results())) return {};
  for (const Use& use : argument.uses()) {
    if (const Node product = ProductOfItems(use.reader)) return product;
  }
  return {};
}

bool HoistFromWhile(Node loop, size_t index, functions::CallGraph& calls) {
  const Model model;
  Graph body = model.FindFunction(loop.attr("body").function());
  const Graph condition = model.FindFunction(loop.attr("cond").function());
  for (const Graph function : {body, condition}) {
    if (!function || function.is_opaque() || function.arguments().size() != loop.input_count())
      return false;
  }
  if (!functions::MarkOn(loop).empty() || !functions::MarkOn(body).empty()) return false;
  const Output last = loop.output(index);
  if (last.use_count() > 0 || last.is_kept() || condition.arguments()[index].use_count() > 0)
    return false;
  if (!ProductOfVariable(body, index)) return false;

  Trial trial;
  // A copy made here is not in the call graph, and has no other caller.
  if (body.is_pinned() || calls.all_references(body) > 1) {
    body = model.AddFunction(body.name(), body);
    loop.SetAttr("body", Attr::Function(body.name()));
  }
  const Node product = ProductOfVariable(body, index);
  Output weights = product.input(1);
  if (IsInvariant(weights.node(), body.results()))
    weights = loop.input(weights.node().attr("index").integer());
  if (!Hoist(loop.input(index).node(), product, weights)) return false;
  trial.Keep();
  return true;
}

struct BatchTimeSteps {
  static constexpr auto kName = "batch_time_steps";
  static constexpr auto kSummary =
      "Moves the input product of a recurrent loop before it, for all steps at once.";

  void Run(Model model, Context context) const {
    if (model.is_trainable()) return;
    functions::CallGraph calls(model);
    for (const Graph graph : calls.reachable()) {
      for (const Node item : graph.NodesWithOp("TensorListGetItem")) {
        if (HoistFromFrame(item)) context.Count("products hoisted from frames");
      }
      for (const Node loop : graph.NodesWithOp("While", "StatelessWhile")) {
        for (size_t index = 0; index < loop.input_count(); ++index) {
          const bool is_list = loop.input(index).node().is("TensorListFromTensor");
          if (is_list && HoistFromWhile(loop, index, calls))
            context.Count("products hoisted from While");
        }
      }
    }
  }
};

}  // namespace
}  // namespace grapnel::time_steps

GRAPNEL_PLUGIN("batch_time_steps", "1.0", grapnel::time_steps::BatchTimeSteps)
