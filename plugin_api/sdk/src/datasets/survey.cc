#include "grapnel/sdk/datasets/survey.hpp"

#include <algorithm>
#include "datasets/flows.h"
#include "grapnel/sdk/datasets/functions.hpp"

namespace grapnel::datasets {
namespace {

// What the copies of a function that stages share may add to the file: in all, or else for each.
constexpr int64_t kMaxGrowthBytes = 1 << 19;
constexpr int64_t kSmallFunctionBytes = 1 << 12;

}  // namespace

Survey::Survey(Model model, Context context, Rewrite rewrite, List<std::string_view> ops)
    : context_(context), flows_(std::make_unique<Flows>(model, rewrite)) {
  std::vector<Node> wanted;
  for (const Graph graph : model.graphs()) {
    if (std::ranges::all_of(ops, [&](auto op) { return graph.NodesWithOp(op).empty(); })) continue;
    const NodeRange nodes = graph.Nodes();
    flows_->Trace(nodes);
    for (const Node node : nodes) {
      if (std::ranges::count(ops, node.op()) > 0 && !node.is_opaque()) wanted.push_back(node);
    }
  }
  stages_ = NodeRange(std::move(wanted));
}

Survey::~Survey() = default;

bool Survey::Comes(Node stage, unsigned origins) const {
  return (flows_->Find(stage).origin & origins) != 0;
}

bool Survey::Goes(Node stage, unsigned fates) const {
  return (flows_->Find(stage).fate & fates) != 0;
}

bool Survey::MayRewrite(Node stage) const {
  if (Goes(stage, kRewriteForbidden)) {
    return context_.Decline(stage, "the dataset's options switch this rewrite off");
  }
  if (Goes(stage, kInspected) || Comes(stage, kAssertsNext)) {
    return context_.Decline(stage, "another op may depend on the stages of this dataset");
  }
  return stage.is_rewritable() || context_.Decline(stage, stage.why_not_rewritable());
}

bool Survey::MayBypass(Node stage) const {
  if (!MayRewrite(stage)) return false;
  if (stage.input(0).node().is_opaque()) return context_.Decline(stage, "it reads an unknown op");
  if (!stage.shares_cluster(stage.input(0).node()))
    return context_.Decline(stage, "its input lies in another cluster");
  if (stage.input(0).may_change())
    return context_.Decline(stage, "its input may share a variable's buffer");
  if (flows_->has_in_place_ops()) return context_.Decline(stage, "the model has an in-place op");
  return true;
}

bool Survey::MayAbsorbInput(Node stage) const {
  const Node input = stage.input(0).node();
  if (input.output().sole_reader() != stage || (input.is_kept() && !input.is_control_output())) {
    return context_.Decline(input, "it is kept, or has a second reader");
  }
  if (input.device() != stage.device()) {
    return context_.Decline(stage, "its input is on another device");
  }
  return MayRewrite(stage) && MayBypass(input);
}

bool Survey::MayReadAhead(Node stage) const {
  if (Comes(stage, kHasEffects)) {
    return context_.Decline(stage, "making its elements may have effects, which would come early");
  }
  if (Comes(stage, kMayStall) && Goes(stage, kCutShort)) {
    return context_.Decline(stage, "an element that is never asked for may take forever to find");
  }
  if (Comes(stage, kCountsPasses) && Goes(stage, kCutShort) && Goes(stage, kRestarted)) {
    return context_.Decline(stage, "reading ahead may use up the seeds of a later pass");
  }
  return true;
}

bool Survey::MayJoinFunction(Node stage, const Callback& callback) {
  if (!IsInlinable(callback.function)) {
    return context_.Decline(stage, "its function cannot be made part of another");
  }
  if (flows_->HasEffects(callback.function))
    return context_.Decline(stage, "its function has effects");
  functions::CallGraph& calls = flows_->calls();
  const int64_t limit =
      std::max(kMaxGrowthBytes, kSmallFunctionBytes * calls.all_references(callback.function));
  if (calls.is_shared(callback.function) && !calls.MayCopy(callback.function, limit)) {
    return context_.Decline(stage, "its function is shared, and cannot be copied");
  }
  return true;
}

bool Survey::IsUnordered(Node map) const {
  if (!ParallelCalls(map)) return false;
  const std::string_view deterministic = map.attr("deterministic").string();
  return map.attr("sloppy").boolean() || deterministic == "false" ||
         (deterministic != "true" && Goes(map, kAnyOrderAllowed));
}

}  // namespace grapnel::datasets
