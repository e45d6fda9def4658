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

#include <grapnel/sdk/call_graph.hpp>
#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>

namespace grapnel::time_steps {
namespace {

// From here on the repacking no longer matters, and the longer list would only take memory.
constexpr int64_t kLargeBatch = 64;
// The most that the copies of a body which loops share may add to the file.
constexpr int64_t kMaxGrowthBytes = int64_t{1} << 19;

bool IsInvariantEnter(Node node) { return node.is("Enter") && node.attr("is_constant").boolean(); }

// The product that alone reads `item`, or none.
Node ProductOfItems(Node item) {
  if (!item.is("TensorListGetItem") || !item.is_rewritable()) return {};
  const Node product = layers::OnlyReader(item);
  const bool fits = product.is("MatMul") && product.input(0) == Output(item) &&
                    !product.attr("transpose_a").boolean();
  return fits ? product : Node();
}

// The rows and columns of the weights, as `product` applies them.
std::pair<int64_t, int64_t> DepthAndWidth(Node product, Tensor weights) {
  const bool is_transposed = product.attr("transpose_b").boolean();
  return {weights.dims()[is_transposed ? 1 : 0], weights.dims()[is_transposed ? 0 : 1]};
}

bool IsOutside(Output weights, Node product) {
  return weights != product.input(1) && !weights.node().has_control_inputs();
}

// `weights` is the product's, inside the loop or where it enters.
bool MayHoist(Node list, Node product, Output weights) {
  const Tensor tensor = weights.constant();
  if (!list.is("TensorListFromTensor") || !list.is_rewritable() || !list.output().sole_reader())
    return false;
  if (!tensor || tensor.rank() != 2 || tensor.elements() == 0 || tensor.elements() > INT32_MAX)
    return false;
  const Output steps = list.input(0);
  const Shape shape = steps.shape();
  if (shape.rank() != 3 || shape[2] != DepthAndWidth(product, tensor).first ||
      steps.type() != tensor.type() || shape[1].value_or(1) >= kLargeBatch) {
    return false;
  }
  // Weights that have to be copied out of the loop must then leave it.
  return (IsOutside(weights, product) || weights.sole_reader()) && !forms::MustKeepBits(product);
}

// False if the product must stay after all. The edits must then be undone.
bool Hoist(Node list, Node product, Output weights) {
  const Tensor tensor = weights.constant();
  const auto [depth, width] = DepthAndWidth(product, tensor);
  const Output steps = list.input(0);
  const Shape shape = steps.shape();
  const bool is_outside = IsOutside(weights, product);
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
  const Node list = enter.input(0).node();
  Output weights = product.input(1);
  if (IsInvariantEnter(weights.node())) weights = weights.node().input(0);
  if (!MayHoist(list, product, weights)) return false;
  Trial trial;
  if (!Hoist(list, product, weights)) return false;
  trial.Keep();
  return true;
}

// A While, with the arguments and results of its body.
class Loop {
 public:
  Loop(Node node, Graph body)
      : node_(node), arguments_(body.arguments()), results_(body.results()) {}

  // The product that alone reads the items of variable `index`, if it may be hoisted. Else none.
  Node ProductOf(size_t index) const {
    const Node argument = arguments_[index];
    if (argument.use_count() != 2 || !IsInvariant(argument)) return {};
    for (const Use& use : argument.uses()) {
      const Node product = ProductOfItems(use.reader);
      if (product && MayHoist(node_.input(index).node(), product, WeightsOf(product)))
        return product;
    }
    return {};
  }

  Output WeightsOf(Node product) const {
    const Output weights = product.input(1);
    return IsInvariant(weights.node()) ? node_.input(IndexOf(weights.node())) : weights;
  }

 private:
  static size_t IndexOf(Node node) { return static_cast<size_t>(node.attr("index").integer()); }

  // Whether it is an argument that the body hands on to the next trip as it is.
  bool IsInvariant(Node node) const {
    return node.is("_Arg") && results_[IndexOf(node)].input(0) == Output(node);
  }

  Node node_;
  std::vector<Node> arguments_;
  std::vector<Node> results_;
};

// The variables of `node` that start as lists, and that only `body` reads.
std::vector<size_t> PrivateLists(Node node, Graph body) {
  const Graph condition = Model().FindFunction(node.attr("cond").function());
  if (!functions::MarkOn(node).empty() || !functions::MarkOn(body).empty() || !condition ||
      !functions::Fits(body, node.inputs(), node.outputs())) {
    return {};
  }
  const std::vector<Node> tested = condition.arguments();
  if (tested.size() != node.input_count()) return {};
  std::vector<size_t> lists;
  for (const Output last : node.outputs()) {
    if (node.input(last.port()).node().is("TensorListFromTensor") && last.use_count() == 0 &&
        !last.is_kept() && tested[last.port()].use_count() == 0) {
      lists.push_back(last.port());
    }
  }
  return lists;
}

// Returns the number of products hoisted.
int64_t HoistFromWhile(Node node, functions::CallGraph& calls) {
  Graph body = Model().FindFunction(node.attr("body").function());
  std::vector<size_t> lists = PrivateLists(node, body);
  if (lists.empty()) return 0;
  Loop loop(node, body);
  std::erase_if(lists, [&](size_t index) { return !loop.ProductOf(index); });
  if (lists.empty() || (calls.is_shared(body) && !calls.MayCopy(body, kMaxGrowthBytes))) return 0;

  Trial trial;
  // Callees come first, so the counts that a copy puts wrong are not asked for again.
  if (calls.is_shared(body)) {
    body = Model().AddFunction(body.name(), body);
    node.SetAttr("body", Attr::Function(body.name()));
    loop = Loop(node, body);
  }
  std::vector<Node> products;
  products.reserve(lists.size());
  for (const size_t index : lists) products.push_back(loop.ProductOf(index));
  for (size_t i = 0; const Node product : products) {
    if (!product || !Hoist(node.input(lists[i++]).node(), product, loop.WeightsOf(product)))
      return 0;
  }
  trial.Keep();
  return std::ssize(lists);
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
        const int64_t count = HoistFromWhile(loop, calls);
        if (count > 0) context.Count("products hoisted from While", count);
      }
    }
  }
};

}  // namespace
}  // namespace grapnel::time_steps

GRAPNEL_PLUGIN("batch_time_steps", "1.0", grapnel::time_steps::BatchTimeSteps)
