// Makes one filter of a run of filters:
//
//   filter(p).filter(q)  ->  filter(lambda x: q(x) if p(x) else False)
//
// The second predicate must not fail on an element that the first rejects, so it goes in a branch.
// One that cannot fail is simply computed, and joined with LogicalAnd: that costs less than the
// branch. It declines if a predicate has effects.

#include <grapnel/plugin.hpp>

#include <grapnel/sdk/datasets/functions.hpp>
#include <grapnel/sdk/datasets/survey.hpp>

namespace grapnel::datasets {
namespace {

// The filters in a row from `first` on that can be made one.
std::vector<Node> FindRun(Node first, Survey& survey, Context context) {
  std::vector<Node> run = {first};
  while (const Node next = NextStage(run.back(), IsFilter)) {
    if (!survey.MayAbsorbInput(next)) break;
    if (run.size() == 1 && !survey.MayJoinFunction(first, Callback(first))) break;
    const Callback predicate(next);
    if (!survey.MayJoinFunction(next, predicate)) break;
    if (Predates(Release::k1_15) && !IsTotalPredicate(predicate)) {
      context.Remark(next, "the TensorFlow that wrote it may lack the op for a branch");
      break;
    }
    run.push_back(next);
  }
  return run;
}

// A filter takes any tensor of one element and refuses others. A branch takes them all for true.
Output AsScalar(Graph graph, Output verdict) {
  const Node no_sizes = Builder(verdict.node()).Ints({});
  return graph.Add("verdict", "Reshape", {verdict, no_sizes});
}

// A function that takes what `predicate` does, and gives false.
Attr Rejection(const Callback& predicate) {
  FunctionBuilder reject("reject", predicate);
  reject.ArgumentsFor(predicate, {});
  const Attr no = Attr::Of(Tensor::Scalar(false));
  return reject.Return({reject.graph().Add("no", "Const", {},
                                           {{"dtype", Attr::Type(DType::kBool)}, {"value", no}})});
}

Output Branch(Graph graph, Output accepted, const Callback& predicate, std::vector<Output> inputs) {
  inputs.insert(inputs.begin(), accepted);
  return graph.Add("if_accepted", predicate.function.is_pure() ? "StatelessIf" : "If", inputs,
                   {{"then_branch", Attr::Function(predicate.function.name())},
                    {"else_branch", Rejection(predicate)},
                    {"Tout", Attr::Types({DType::kBool})}});
}

void Fuse(const std::vector<Node>& run, Context context) {
  FunctionBuilder fused("fused_filter", Callback(run.front()));
  const Graph graph = fused.graph();
  Output accepted;
  for (const Node filter : run) {
    const Callback predicate(filter);
    const std::vector<Output> arguments = fused.ArgumentsFor(predicate, fused.element());
    if (IsTotalPredicate(predicate)) {
      const Output verdict = fused.Inline(predicate.function, arguments)[0];
      if (accepted) context.Count("filters joined");
      accepted = accepted ? graph.Add("both", "LogicalAnd", {accepted, verdict}) : verdict;
    } else if (accepted) {
      accepted = AsScalar(graph, Branch(graph, accepted, predicate, arguments));
      context.Count("filters put in a branch");
    } else {
      accepted = AsScalar(graph, fused.Inline(predicate.function, arguments)[0]);
    }
  }
  const Node last = run.back();
  MutateLike(last, last, fused.StageInputs(last.input(0)),
             {{"predicate", fused.Return({accepted})},
              {"Targuments", fused.captured_types()},
              {"metadata", FusedMetadata(run)}});
  BypassAllButLast(run);
}

struct FilterFusion {
  static constexpr auto kName = "filter_fusion";
  static constexpr auto kSummary = "Makes one filter of a run of filters.";

  void Run(Model model, Context context) const {
    Survey survey(model, context, Rewrite::kFilterFusion, {"FilterDataset"});
    for (const Node first : survey.stages()) {
      if (!IsFilter(first)) continue;  // A fused one that is kept has become an Identity.
      const std::vector<Node> run = FindRun(first, survey, context);
      if (run.size() > 1) Fuse(run, context);
    }
  }
};

}  // namespace
}  // namespace grapnel::datasets

GRAPNEL_PLUGIN("filter_fusion", "1.0", grapnel::datasets::FilterFusion)
