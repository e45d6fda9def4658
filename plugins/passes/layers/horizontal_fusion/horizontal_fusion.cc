// Turns ops that do the same work side by side into one op.
//
//   MatMul(x, q), MatMul(x, k), MatMul(x, v)    ->  Split(MatMul(x, [q k v]))
//   Concat(Gather(s, f(i[:, 0])), Gather(t, f(i[:, 1])), ...)
//                                               ->  Reshape(Gather([s; t; ...], f(i) + offsets))
//
// siblings.cc and lookups.cc say why each is valid and when it declines.
#include <grapnel/plugin.hpp>

#include "rules.h"

namespace grapnel::horizontal {
namespace {

struct HorizontalFusion {
  static constexpr auto kName = "horizontal_fusion";
  static constexpr auto kSummary = "Merges sibling products, convolutions and table look-ups.";

  void Run(Graph graph, Context context) const {
    FuseLookups(graph, context);
    FuseSiblings(graph, context);
  }
};

}  // namespace
}  // namespace grapnel::horizontal

GRAPNEL_PLUGIN("horizontal_fusion", "1.0", grapnel::horizontal::HorizontalFusion)
