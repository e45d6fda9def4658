// Ends a pipeline with a prefetch, so that it makes elements while its consumer is busy:
//
//   iter(dataset)  ->  iter(dataset.prefetch(AUTOTUNE))
//
// The elements and their errors come in the same order. A pipeline whose last stage already works
// ahead is left alone. It declines if making an element may have effects.

#include <grapnel/plugin.hpp>

#include <grapnel/sdk/datasets/survey.hpp>

namespace grapnel::datasets {
namespace {

// The first of the nodes that only wrap the dataset for `consumer`, else `consumer` itself.
Node FirstWrapper(Node consumer) {
  while (true) {
    const Output input = consumer.input(0);
    if (!IsWrapper(input.node()) || !input.sole_reader()) return consumer;
    consumer = input.node();
  }
}

// None for a stage that does not declare the elements it gives, as readers of files do not.
Attr ElementTypes(Node stage) {
  const Attr types = stage.attr("output_types");
  return types ? types : stage.attr("Toutput_types");
}

bool MayPrefetch(Node stage, const Survey& survey, Context context) {
  if (!IsKnownStage(stage) || !ElementTypes(stage) || ElementShapes(stage).empty()) return false;
  if (survey.Comes(stage, kWorksAhead) || survey.Goes(stage, kEscapes)) return false;
  if (Predates(Release::k1_15)) {
    return context.Decline(stage, "the TensorFlow that wrote it may not tune a prefetch");
  }
  return survey.MayRewrite(stage) && survey.MayReadAhead(stage);
}

struct InjectPrefetch {
  static constexpr auto kName = "inject_prefetch";
  static constexpr auto kSummary = "Ends a synchronous pipeline with a prefetch.";

  void Run(Model model, Context context) const {
    const Survey survey(model, context, Rewrite::kInjectPrefetch,
                        {"_Retval", "MakeIterator", "ReduceDataset"});
    for (const Node consumer : survey.stages()) {
      const Node reader = FirstWrapper(consumer);
      const Node last = reader.input(0).node();
      if (!MayPrefetch(last, survey, context)) continue;
      reader.SetInput(0, Builder(last).Op("PrefetchDataset", {last, Int64Const(last, kAutotune)},
                                          {{"output_types", ElementTypes(last)},
                                           {"output_shapes", last.attr("output_shapes")}}));
      context.Count("prefetches added");
    }
  }
};

}  // namespace
}  // namespace grapnel::datasets

GRAPNEL_PLUGIN("inject_prefetch", "1.0", grapnel::datasets::InjectPrefetch)
