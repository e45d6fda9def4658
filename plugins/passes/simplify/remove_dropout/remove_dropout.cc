// Removes dropout that keeps every element, as it does once --constant has set its probability.
//
//   x * Floor(1 + u)         ->  x       where u is drawn uniformly from [0, 1)
//   x * Cast(u >= 0)         ->  x
//   SelectV2(u >= 0, x, 0)   ->  x
//
// TensorFlow makes u by taking 1 from a float in [1, 2), so 1 + u is exact and below 2. The scale
// of 1 beside the mask is for `arithmetic_simplification`. A mask that might widen x stays.

#include <grapnel/match.hpp>
#include <grapnel/plugin.hpp>

namespace grapnel {
namespace {

using namespace match;

std::optional<double> ScalarOf(Output value) {
  const Tensor constant = value.constant();
  return constant && constant.rank() == 0 ? UniformValue(constant) : std::nullopt;
}

auto Scalar(double number) {
  return [number](Output value) { return ScalarOf(value) == number; };
}

// The op that draws `value` uniformly from [0, 1), else none. tf.random.uniform scales and shifts
// its draw even for that range.
Node DrawOf(Output value) {
  for (Output inner; Match(value, EitherOrder("Add AddV2", &inner, Scalar(0))) ||
                     Match(value, EitherOrder("Mul", &inner, Scalar(1)));) {
    value = inner;
  }
  const Node node = value.node();
  return node.is("RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2") ? node
                                                                                        : Node();
}

// The draw behind a mask that is all ones whatever is drawn, else none.
Node DrawOfFullMask(Output mask) {
  for (Output inner; Match(mask, Op("Cast", &inner));) mask = inner;
  Output u;
  Output bound;
  const bool is_full =
      Match(mask, Op("Floor", EitherOrder("Add AddV2", &u, Scalar(1)))) ||
      (Match(mask, Op("GreaterEqual", &u, &bound)) && ScalarOf(bound).value_or(1) <= 0) ||
      (Match(mask, Op("Less LessEqual", &u, &bound)) && ScalarOf(bound).value_or(0) >= 1);
  return is_full ? DrawOf(u) : Node();
}

bool MayWiden(Output other, Output x) {
  const Shape sizes = other.shape();
  const Shape shape = x.shape();
  if (sizes.rank() == 0) return false;
  if (!sizes.has_rank() || sizes.rank() > shape.rank()) return true;
  for (int axis = -sizes.rank(); axis < 0; ++axis) {
    if (sizes[axis] != 1 && sizes[axis] != shape[axis]) return true;
  }
  return false;
}

// Returns the draw if `node`, which applies `mask` to `x`, is gone.
Node Unmask(Node node, Output mask, Output x) {
  const Node draw = DrawOfFullMask(mask);
  if (!draw || IsComplex(x.type())) return {};
  const bool fits = Match(draw.input(0), Op("Shape", Same(x))) || !MayWiden(mask, x);
  return fits && node.graph().Replace(node, x) ? draw : Node();
}

Node RemoveIfDropout(Node node) {
  if (!IsTransparent(node)) return {};
  if (!node.is("Mul")) {
    const bool fits = node.is("Select") || !MayWiden(node.input(2), node.input(1));
    return fits ? Unmask(node, node.input(0), node.input(1)) : Node();
  }
  const Node draw = Unmask(node, node.input(1), node.input(0));
  return draw ? draw : Unmask(node, node.input(0), node.input(1));
}

struct RemoveDropout {
  static constexpr auto kName = "remove_dropout";
  static constexpr auto kSummary = "Removes dropout that keeps every element.";

  void Run(Graph graph, Context context) const {
    if (graph.NodesWithOp("RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2")
            .empty())
      return;
    for (const Node node : graph.NodesWithOp("Mul", "Select", "SelectV2")) {
      const Node draw = RemoveIfDropout(node);
      if (!draw) continue;
      context.Count("dropouts removed");
      // Each op has a generator of its own, so no other draw changes.
      if (draw.alive() && draw.use_count() == 0) graph.ReplaceOutputs(draw, {});
    }
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("remove_dropout", "1.0", grapnel::RemoveDropout)
