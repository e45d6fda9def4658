// The steps of an unrolled recurrent layer multiply their inputs by the same weights. One product
// does that for all of them.
//
//   x0, x1, ... = Unpack(x)                            p0, p1, ... = Split(BiasAdd(Rows(x) @ w, b))
//   z1 = BiasAdd(Add(MatMul(x1, w), MatMul(h, u)), b)  ->  z1 = Add(p1, MatMul(h, u))
//
// Each row of a product depends on one row of its input, so the sums are the same. A bias that all
// steps add joins the product, where the only other term is a product too: the three are one sum.
//
// The steps stay if the batch is large, since the weights are then not read in vain and the results
// of all steps would be alive at once.
#include <algorithm>
#include <cmath>
#include <map>

#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include "rules.h"

namespace grapnel::horizontal {
namespace {

// With fewer, the Reshape and the Split cost as much as is saved.
constexpr size_t kMinSteps = 4;
constexpr int64_t kLargeBatch = 64;

// The BiasAdd that follows `product`, at once or after a sum with another product; or none.
Node BiasOfStep(Node product) {
  Node next = layers::OnlyReader(product);
  if (next.is("Add", "AddV2")) {
    if (!next.input(0).node().is("MatMul") || !next.input(1).node().is("MatMul")) return {};
    next = layers::OnlyReader(next);
  }
  return next.is("BiasAdd") && next.input(1).constant() ? next : Node();
}

// The bias that every step adds, if it may be added sooner; or none.
Output SharedBias(const std::vector<Node>& products, const layers::Linear& linear) {
  const Node first = BiasOfStep(products[0]);
  const auto is_alike = [&](Node product) {
    const Node own = BiasOfStep(product);
    return own && own.input(1) == first.input(1);
  };
  if (!first || !std::ranges::all_of(products, is_alike)) return {};
  const Tensor bias = first.input(1).constant();
  if (bias.type() != DType::kFloat || bias.elements() != linear.channels) return {};
  float largest = 0;
  for (int64_t i = 0; i < bias.stored(); ++i)
    largest = std::max(largest, std::abs(bias.at<float>(i)));
  return layers::IsFinite(bias) && !layers::IsLargeOffset(linear, largest) ? first.input(1)
                                                                           : Output();
}

// `products` has one for each output of `unpack`.
bool MergeSteps(Node unpack, const std::vector<Node>& products, Context context) {
  const auto linear = layers::AsLinear(products[0]);
  if (!linear || linear->weights_slot != 1 || forms::MustKeepBits(unpack, context)) return false;
  const int64_t depth = linear->weights.elements() / linear->channels;
  if (unpack.output().shape()[1] != depth || depth > INT32_MAX) return false;

  Trial trial;
  const Builder build(products[0]);
  Output steps = unpack.input(0);
  if (const int64_t axis = (unpack.attr("axis").integer() + 3) % 3; axis != 0)
    steps = build.Op("Transpose", {steps, build.Ints({axis, 0, 3 - axis})});
  const Node rows = build.Op("Reshape", {steps, build.Ints({-1, depth})});
  Output all = build.Copy(products[0], {rows, products[0].input(1)});
  const Output bias = SharedBias(products, *linear);
  if (bias) all = build.Op("BiasAdd", {all, bias});
  const Node split = build.Op("Split", {build.Const(Tensor::Scalar<int32_t>(0)), all},
                              {{"num_split", Attr::Int(std::ssize(products))}});
  for (size_t step = 0; step < products.size(); ++step) {
    const Node product = products[step];
    const Node last = bias ? BiasOfStep(product) : product;
    if (!last) return false;
    Output value = split.output(step);
    if (const Node sum = last.input(0).node(); bias && sum != product)
      value = layers::CopyWithInput(sum, sum.input(0).node() == product ? 0 : 1, value);
    if (!forms::Replace(last, value, context)) return false;
  }
  trial.Keep();
  return true;
}

// For each weights that all outputs of `unpack` are multiplied by, those products in order.
std::vector<std::vector<Node>> ProductsOfSteps(Node unpack) {
  std::map<std::pair<Output, bool>, std::map<size_t, Node>> by_weights;
  for (const Use& use : unpack.uses()) {
    const Node product = use.reader;
    if (use.slot == 0 && product.is("MatMul") && !product.attr("transpose_a").boolean() &&
        !product.has_control_inputs() && product.is_rewritable()) {
      by_weights[{product.input(1), product.attr("transpose_b").boolean()}][use.port] = product;
    }
  }
  std::vector<std::vector<Node>> groups;
  for (const auto& [weights, by_step] : by_weights) {
    if (by_step.size() != unpack.output_count()) continue;
    std::vector<Node>& group = groups.emplace_back();
    for (const auto& [step, product] : by_step) group.push_back(product);
  }
  return groups;
}

}  // namespace

void FuseSteps(Graph graph, Context context) {
  for (const Node unpack : graph.NodesWithOp("Unpack")) {
    if (unpack.output_count() < kMinSteps || !unpack.is_rewritable()) continue;
    const Shape step = unpack.output().shape();
    if (step.rank() != 2 || step[0].value_or(1) >= kLargeBatch) continue;
    for (const std::vector<Node>& products : ProductsOfSteps(unpack)) {
      if (MergeSteps(unpack, products, context))
        context.Count("products of time steps merged", std::ssize(products));
    }
  }
}

}  // namespace grapnel::horizontal
