// Turns ops that do the same work side by side into one op.
//
//   MatMul(x, q), MatMul(x, k), MatMul(x, v)    ->  Split(MatMul(x, [q k v]))
//   Concat(Gather(s, f(i[:, 0])), Gather(t, f(i[:, 1])), ...)
//                                               ->  Reshape(Gather([s; t; ...], f(i) + offsets))
//
//   MatMul(x[0], w), MatMul(x[1], w), ...       ->  Split(MatMul(Reshape(x), w))
//   Sigmoid(Split(z)[0]), Sigmoid(Split(z)[1])  ->  Split(Sigmoid(z))
//
// siblings.cc, lookups.cc, steps.cc and gates.cc say why each is valid and when it declines.
#include <grapnel/plugin.hpp>

#include "rules.h"

namespace grapnel::horizontal {
namespace {

struct HorizontalFusion {
  static constexpr auto kName = "horizontal_fusion";
  static constexpr auto kSummary = "Merges sibling layers, time steps, gates and table look-ups.";

  void Run(Graph graph, Context context) const {
    FuseLookups(graph, context);
    FuseSteps(graph, context);
    FuseGates(graph, context);
    FuseSiblings(graph, context);
  }
};

}  // namespace
}  // namespace grapnel::horizontal

GRAPNEL_PLUGIN("horizontal_fusion", "1.0", grapnel::horizontal::HorizontalFusion)
