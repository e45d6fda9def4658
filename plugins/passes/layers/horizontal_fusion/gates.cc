// The gates of a recurrent cell that share an activation get it together, before they are split.
//
//   i, f, g, o = Split(z)                         i, f, _, o = Split(Sigmoid(z))
//   Sigmoid(i), Sigmoid(f), Sigmoid(o), Tanh(g)   ->  i, f, o, Tanh(Slice(z))
//
// An odd gate is sliced from the input, and its share of the activation is wasted. That pays only
// while an op costs more than its elements do, so the tensor must then be small.
#include <algorithm>

#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>
#include "rules.h"

namespace grapnel::horizontal {
namespace {

constexpr int64_t kSmallGates = 2048;

// The activation that alone reads `gate`, or none.
Node ActivationOf(Output gate) {
  const Node reader = gate.sole_reader();
  const bool fits = reader.is("Sigmoid", "Tanh", "Relu", "Relu6") && reader.is_rewritable() &&
                    !reader.has_control_inputs();
  return fits ? reader : Node();
}

// None unless the tensor is small and of known shape.
Output SliceOfGate(Node split, size_t port) {
  const Shape whole = split.input(1).shape();
  const Dim given = split.input(0).facts().scalar();
  if (!whole.known() || whole.elements().value_or(kSmallGates + 1) > kSmallGates || !given.known())
    return {};
  const int64_t axis = given.value() < 0 ? given.value() + whole.rank() : given.value();
  const Shape gate = split.output(port).shape();
  if (axis < 0 || axis >= whole.rank() || !gate.known()) return {};
  std::vector<int64_t> begin(whole.rank());
  begin[axis] = static_cast<int64_t>(port) * gate[axis].value();
  const Builder build(split);
  return build.Op("Slice", {split.input(1), build.Ints(begin), build.Ints(gate.sizes())});
}

bool MergeGates(Node split, Context context) {
  std::vector<Node> activations;
  activations.reserve(split.output_count());
  for (const Output gate : split.outputs()) activations.push_back(ActivationOf(gate));
  // At most one gate may be odd, so unless the first two agree the last one is not.
  const Node model =
      activations[0].op() == activations[1].op() ? activations[0] : activations.back();
  const auto is_odd = [&](Node activation) { return activation.op() != model.op(); };
  const auto odd = std::ranges::count_if(activations, is_odd);
  if (!model || odd > 1 || std::ssize(activations) < 2 + 2 * odd) return false;
  // A NaN in the wasted share would reach the gradient, as it does anyway through these two.
  const auto passes_nan = [&](Node own) { return !is_odd(own) || own.is("Sigmoid", "Tanh"); };
  if (Model().is_trainable() && !std::ranges::all_of(activations, passes_nan)) return false;
  if (forms::MustKeepBits(split, context)) return false;

  Trial trial;
  const Node activated = Builder(model).Copy(model, {split.input(1)});
  const Node parts = Builder(split).Copy(split, {split.input(0), activated});
  std::vector<Output> rest(activations.size());
  for (size_t port = 0; port < activations.size(); ++port) {
    if (!is_odd(activations[port])) continue;
    rest[port] = SliceOfGate(split, port);
    if (!rest[port]) return false;
  }
  for (size_t port = 0; port < activations.size(); ++port) {
    if (!rest[port] && !forms::Replace(activations[port], parts.output(port), context))
      return false;
  }
  if (split.alive() && !split.graph().ReplaceOutputs(split, rest)) return false;
  trial.Keep();
  return true;
}

}  // namespace

void FuseGates(Graph graph, Context context) {
  for (const Node split : graph.NodesWithOp("Split")) {
    if (split.output_count() >= 2 && split.is_removable() && MergeGates(split, context))
      context.Count("activations of gates merged");
  }
}

}  // namespace grapnel::horizontal
