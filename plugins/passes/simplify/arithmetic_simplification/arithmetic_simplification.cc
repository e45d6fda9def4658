// Replaces small groups of ops by fewer that give the same bits.
//
//   Reshape(Reshape(x, s), t)  ->  Reshape(x, t)        a + (-b)  ->  a - b
//
// Each family of rules has a file that says why its rules hold. All of them keep NaN, infinity and
// the sign of zero, so x * 0.0, x - x and most x + 0.0 stay, and none regroups float arithmetic. A
// rule that rests on a shape declines unless inference proves it. No rule adds more ops than it
// frees, and each takes an op off some path through the graph, so the rules come to an end.
#include "grapnel/plugin.hpp"
#include "grapnel/sdk/forms.hpp"

#include "families.h"

namespace grapnel::arithmetic {
namespace {

struct ArithmeticSimplification {
  static constexpr auto kName = "arithmetic_simplification";
  static constexpr auto kSummary =
      "Removes ops that change nothing, and merges chains of layout ops, casts and signs.";

  bool transpose_flags = true;

  void Describe(Options& options) {
    options.Add("transpose_flags", transpose_flags,
                "Merge a Transpose into the flags of the matrix product that reads it.");
  }

  void Run(Graph graph, Context context) const {
    ApplyRules(graph, context,
               {kNoOpRules, kNeutralRules, kReshapeRules, kTransposeRules, kSliceRules, kJoinRules,
                kCastRules, kSignRules, kRectifierRules, kLogicRules,
                transpose_flags ? kTransposeFlagRules : std::span<const Rule>()},
               forms::Objection);
  }
};

}  // namespace
}  // namespace grapnel::arithmetic

GRAPNEL_PLUGIN("arithmetic_simplification", "1.0", grapnel::arithmetic::ArithmeticSimplification)
