// Spells activations in the way that TensorFlow fuses with the layer before them.
//
//   Relu(Reshape(BiasAdd(...)))            ->  Reshape(Relu(BiasAdd(...)))
//   (x / 2) * Erfc(x * -sqrt(1/2))         ->  (x / 2) * (Erf(x * sqrt(1/2)) + 1)
//
// The first is exact. The second is GELU as TensorFlow's fused kernel computes it, and without
// that kernel Erf is still ten times as fast as Erfc. It loses the relative precision of results
// near zero, for x below about -3, so it is made only for float and only after a bias, where
// TensorFlow would fuse.
#include <cmath>
#include <grapnel/plugin.hpp>
#include <numbers>

#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>

namespace grapnel::activations {
namespace {

constexpr float kRootOfHalf = 1 / std::numbers::sqrt2_v<float>;

// `value` as a multiple of `base`.
struct Multiple {
  Output base;
  float factor = 1;
};

std::optional<float> ScalarOf(Output value) {
  const Tensor tensor = value.constant();
  return tensor && tensor.type() == DType::kFloat && tensor.rank() == 0
             ? std::optional(tensor.at<float>(0))
             : std::nullopt;
}

// Looks through negations and one product with a constant, or quotient.
Multiple AsMultiple(Output value) {
  Multiple multiple = {value};
  const auto skip_negation = [&] {
    const Node node = multiple.base.node();
    if (node.is("Neg") && node.is_rewritable()) multiple = {node.input(0), -multiple.factor};
  };
  skip_negation();
  const Node node = multiple.base.node();
  if (!node.is("Mul", "RealDiv") || !node.is_rewritable()) return multiple;
  if (const auto right = ScalarOf(node.input(1))) {
    multiple = {node.input(0), multiple.factor * (node.is("Mul") ? *right : 1 / *right)};
  } else if (const auto left = ScalarOf(node.input(0)); left && node.is("Mul")) {
    multiple = {node.input(1), multiple.factor * *left};
  }
  skip_negation();
  return multiple;
}

// The BiasAdd whose elements `value` holds, under that shape or another; or none.
Node BiasBehind(Output value) {
  Node node = value.node();
  if (node.is("Reshape") && node.is_rewritable()) node = node.input(0).node();
  return node.is("BiasAdd") ? node : Node();
}

bool RewriteGelu(Node erfc, Context context) {
  const Node product = layers::OnlyReader(erfc);
  if (!erfc.is_rewritable() || !product.is("Mul")) return false;
  const Multiple argument = AsMultiple(erfc.input(0));
  const Multiple half = AsMultiple(product.input(product.input(0) == Output(erfc) ? 1 : 0));
  const bool is_gelu = half.base == argument.base && half.factor == 0.5F &&
                       std::abs(argument.factor + kRootOfHalf) < 1e-7F;
  const Node x = BiasBehind(half.base);
  if (!is_gelu || !x || forms::MustKeepBits(product, context)) return false;

  const Builder build(product);
  const auto scalar = [&](float value) { return build.Const(Tensor::Scalar(value)); };
  const Node erf = build.Op("Erf", {build.Op("Mul", {x, scalar(kRootOfHalf)})});
  // The fusion looks for AddV2, which graphs older than TensorFlow 1.14 cannot hold.
  const Node sum = build.Op(Model().producer() >= 38 ? "AddV2" : "Add", {erf, scalar(1)});
  const Output gelu = build.Op("Mul", {sum, build.Op("Mul", {x, scalar(0.5F)})});
  const Node source = half.base.node();
  return forms::Replace(product, source == x ? gelu : layers::CopyWithInput(source, 0, gelu),
                        context);
}

bool HoistAboveReshape(Node reshape, Context context) {
  const Node activation = layers::OnlyReader(reshape);
  const Node bias = BiasBehind(reshape);
  if (!layers::IsActivation(activation) || !bias || !layers::OnlyReader(bias)) return false;
  // A fused kernel approximates an activation in its own way.
  if (forms::MustKeepBits(activation, context)) return false;
  const Output activated = layers::CopyWithInput(activation, 0, bias);
  return forms::Replace(activation, layers::CopyWithInput(reshape, 0, activated), context);
}

struct FusibleActivations {
  static constexpr auto kName = "fusible_activations";
  static constexpr auto kSummary =
      "Spells activations so that TensorFlow fuses them with their layers.";
  static constexpr GivesUp kGivesUp = {
      GRAPNEL_GIVES_UP_BITS, "the precision of GELU far below zero, as the fused kernel does"};

  void Run(Graph graph, Context context) const {
    for (const Node erfc : graph.NodesWithOp("Erfc")) {
      if (RewriteGelu(erfc, context)) context.Count("GELUs respelt");
    }
    for (const Node reshape : graph.NodesWithOp("Reshape")) {
      if (HoistAboveReshape(reshape, context)) context.Count("activations moved above a reshape");
    }
  }
};

}  // namespace
}  // namespace grapnel::activations

GRAPNEL_PLUGIN("fusible_activations", "1.0", grapnel::activations::FusibleActivations)
