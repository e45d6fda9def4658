// Lets a batch copy its elements into place on several threads, by setting `parallel_copy`.
//
// The elements are read one by one as before, so no order and no error changes. It declines for a
// graph that may be older than the attribute.

#include <grapnel/plugin.hpp>

#include <grapnel/sdk/datasets/survey.hpp>

namespace grapnel::datasets {
namespace {

bool MaySetParallelCopy(Node batch, const Survey& survey, Context context) {
  if (!batch.own_attr("parallel_copy") && Model().producer() < static_cast<int>(Release::k2_3)) {
    return context.Decline(batch, "the TensorFlow that wrote it may lack the attribute");
  }
  return survey.MayRewrite(batch);
}

struct ParallelBatch {
  static constexpr auto kName = "parallel_batch";
  static constexpr auto kSummary = "Lets a batch copy its elements on several threads.";

  void Run(Model model, Context context) const {
    const Survey survey(model, context, Rewrite::kParallelBatch,
                        {"BatchDatasetV2", "PaddedBatchDatasetV2"});
    for (const Node batch : survey.stages()) {
      if (batch.attr("parallel_copy").boolean()) continue;
      if (!MaySetParallelCopy(batch, survey, context)) continue;
      batch.SetAttr("parallel_copy", Attr::Bool(true));
      context.Count("batches made parallel");
    }
  }
};

}  // namespace
}  // namespace grapnel::datasets

GRAPNEL_PLUGIN("parallel_batch", "1.0", grapnel::datasets::ParallelBatch)
