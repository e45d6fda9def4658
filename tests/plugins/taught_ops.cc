// Ops that the bundled passes know by their signatures alone, for the cases in tests/traits.

#include <grapnel/plugin.hpp>

namespace {

using namespace grapnel;

constexpr OpSignature kView{"AcmeView(x: T) -> (y: T) {T: type} view(x)"};
constexpr OpSignature kScale{
    "AcmeScale(x: T rank <= 2) -> (y: T) {T: type in [half, float]} elementwise fresh"};
constexpr OpSignature kPlain{"AcmePlain(x: T) -> (y: T) {T: type}"};
constexpr OpSignature kClear{"AcmeClear(count: int32, x: T) -> (y: T) {T: type} overwrites(x)"};
constexpr OpSignature kBump{"AcmeBump(ref: &T) -> (y: T) {T: type} fresh"};
constexpr OpSignature kAudit{"RandomAudit(x: T) -> (y: T) {T: type} stateful"};
constexpr OpSignature kNoise{"AcmeNoise(x: T) -> (y: T) {T: type} draws"};

struct Ask {
  static constexpr auto kName = "taught.ask";
  static constexpr auto kSummary = "Says in remarks what the host answers about each kept node.";

  void Run(Graph graph, Context context) const {
    for (const Node node : graph.Nodes()) {
      if (!node.is_kept()) continue;
      std::string text(node.is_rewritable() ? "rewritable" : node.why_not_rewritable());
      if (node.has(GRAPNEL_TRAIT_READS)) text += ", reads";
      if (node.has(GRAPNEL_TRAIT_WRITES)) text += ", writes";
      if (node.is_compiled()) text += ", compiled";
      if (!node.is_supported()) text += ", unsupported";
      if (node.output().may_change()) text += ", may change";
      if (node.output().may_alias(graph.Find("base"))) text += ", may alias base";
      context.Remark(node, text);
    }
  }
};

}  // namespace

GRAPNEL_PLUGIN("taught", "1.0", kView, kScale, kPlain, kClear, kBump, kAudit, kNoise, Ask)
