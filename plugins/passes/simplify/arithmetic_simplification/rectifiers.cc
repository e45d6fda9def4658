// Ops that project onto a set, such as the whole or the non-negative numbers, and so do nothing to
// what is in it already.
#include "families.h"

namespace grapnel::arithmetic {
namespace {

constexpr std::string_view kRoundings = "Ceil Floor Rint Round";

/// The tensors that a search may look at.
constexpr int kSearchBudget = 32;

Rewrite Idempotent(Node node) {
  const bool repeats = Match(node.input(0), Op(node.op())) && !IsComplex(node.output().type());
  return repeats ? node.input(0) : Output();
}

/// Of a whole number.
Rewrite Rounding(Node node) {
  return Match(node.input(0), Op(kRoundings)) ? node.input(0) : Output();
}

/// Whether every element of `value` is +0.0 or came out of one of `rectifiers`.
bool IsRectified(Output value, std::string_view rectifiers) {
  // Not MaxPool, which may give the lowest float for a window of NaNs.
  constexpr std::string_view kMovers =
      "ExpandDims GatherV2 Pad Reshape Slice Squeeze StridedSlice Tile Transpose";
  std::vector<Output> todo = {value};
  for (int budget = kSearchBudget; !todo.empty(); --budget) {
    const Output at = todo.back();
    todo.pop_back();
    if (Match(at, Op(rectifiers))) continue;
    const size_t sources = Match(at, Op("ConcatV2")) ? at.node().input_count() - 1
                           : Match(at, Op(kMovers))  ? 1
                                                     : 0;
    if (sources == 0 || std::cmp_greater(sources, budget)) return false;
    for (size_t slot = 0; slot < sources; ++slot) todo.push_back(at.node().input(slot));
  }
  return true;
}

/// Relu(Concat(Relu(a), Relu(b)))  ->  Concat(Relu(a), Relu(b))
Rewrite Rectified(Node node) {
  const bool is_idle = IsRectified(node.input(0), node.is("Relu") ? "Relu Relu6" : "Relu6");
  return is_idle ? node.input(0) : Output();
}

/// Relu6(Relu(x)) and Minimum(Relu(x), 6)  ->  Relu6(x)
Rewrite Capped(Node node) {
  // At 6 the gradient of a Minimum is 1, and that of Relu6 is 0.
  if (node.is("Minimum") && Model().is_trainable()) return {};
  Output x;
  const auto is_scalar_six = [](Output cap) {
    return Match(cap, Filled(6)) && cap.constant().rank() == 0;
  };
  const bool matches = Match(node, Op("Relu6", Op("Relu", &x))) ||
                       Match(node, EitherOrder("Minimum", Op("Relu", &x).Sole(), is_scalar_six));
  return matches && IsFloat(x.type()) ? Builder(node).Op("Relu6", {x}) : Node();
}

constexpr Rule kRectifierTable[] = {
    {"Abs OnesLike Sign ZerosLike", "idempotent ops removed", Idempotent},
    {kRoundings, "idempotent ops removed", Rounding},
    {"Relu Relu6", "repeated rectifiers removed", Rectified},
    {"Minimum Relu6", "capped rectifiers merged", Capped},
};

}  // namespace

constinit const std::span<const Rule> kRectifierRules = kRectifierTable;

}  // namespace grapnel::arithmetic
