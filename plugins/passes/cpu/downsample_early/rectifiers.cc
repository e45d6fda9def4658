// A leaky rectifier after a bias waits until a strided MaxPool has thinned the image.
//
//   MaxPool(LeakyRelu(x))                ->  LeakyRelu(MaxPool(x))
//   MaxPool(Select(x < 0, a * x, x))     ->  the same ops on MaxPool(x)
//
// It never falls, so the largest input gives the largest result. Other activations cost next to
// nothing once TensorFlow has fused them with their layer, but this one is slow even then.
#include <algorithm>

#include <grapnel/match.hpp>
#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include "rules.h"

namespace grapnel::downsampling {
namespace {

using namespace match;

struct Rectifier {
  Output source;
  // Each after its inputs.
  std::vector<Node> nodes;
};

bool IsPositiveScalar(Output value) {
  return UniformValue(value.constant()) > 0.0 && value.constant().rank() == 0;
}

bool IsScalarZero(Output value) { return Match(value, Filled(0)) && value.constant().rank() == 0; }

std::optional<Rectifier> LeakyRectifierEndingIn(Output end) {
  Output x;
  Node test;
  Node product;
  const Node last = end.node();
  if (Match(end, Op("LeakyRelu", &x)) && last.attr("alpha").real() > 0) return Rectifier{x, {last}};
  const auto scaled = EitherOrder("Mul", Same(x), IsPositiveScalar).Sole().As(&product);
  if (Match(end, EitherOrder("Maximum", &x, scaled))) return Rectifier{x, {product, last}};
  const auto compared = [&](std::string_view ops) {
    return Op(ops, &x, IsScalarZero).Sole().As(&test);
  };
  if (Match(end, Op("Select SelectV2", compared("Less LessEqual"), scaled, Same(x))) ||
      Match(end, Op("Select SelectV2", compared("Greater GreaterEqual"), Same(x), scaled))) {
    return Rectifier{x, {test, product, last}};
  }
  return std::nullopt;
}

bool HoistAboveRectifier(Node pool, Context context) {
  const auto strides = pool.attr("strides").ints();
  if (!pool.is_rewritable() || pool.output().type() != DType::kFloat ||
      pool.attr("padding").string() == "EXPLICIT" || !pool.input(0).sole_reader() ||
      std::ranges::all_of(strides, [](int64_t stride) { return stride == 1; })) {
    return false;
  }
  const std::optional<Rectifier> rectifier = LeakyRectifierEndingIn(pool.input(0));
  if (!rectifier || !rectifier->source.node().is("BiasAdd") || forms::MustKeepBits(pool, context))
    return false;
  std::vector<Output> old_values = {rectifier->source};
  std::vector<Output> new_values = {layers::CopyWithInput(pool, 0, rectifier->source)};
  for (const Node node : rectifier->nodes) {
    std::vector<Output> inputs = node.inputs();
    for (size_t i = 0; i < old_values.size(); ++i)
      std::ranges::replace(inputs, old_values[i], new_values[i]);
    old_values.emplace_back(node);
    new_values.emplace_back(Builder(node).Copy(node, inputs));
  }
  return forms::Replace(pool, new_values.back(), context);
}

}  // namespace

void HoistMaxPools(Graph graph, Context context) {
  for (const Node pool : graph.NodesWithOp("MaxPool")) {
    if (HoistAboveRectifier(pool, context)) context.Count("poolings hoisted");
  }
}

}  // namespace grapnel::downsampling
