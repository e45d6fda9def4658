// Removes the ops that record summaries for TensorBoard, unless a result needs them.
//
//   WriteScalarSummary(writer, step, tag, x)  ->  nothing
//   y = Identity(x, ^ScalarSummary(tag, x))   ->  y = Identity(x)
//
// Values do not change, and what waited for such an op goes on waiting for the effects and branches
// behind it. What was computed for it alone is left for `prune`. A summary that is fetched, or that
// another op reads, stays.

#include <algorithm>
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/walks.hpp>

namespace grapnel {
namespace {

// The ops that give a serialized Summary, those that write to a summary writer, and last the
// writers.
std::vector<Node> SummariesIn(Graph graph) {
  return graph
      .NodesWithOp("MergeSummary", "AudioSummary", "AudioSummaryV2", "HistogramSummary",
                   "ImageSummary", "ScalarSummary", "TensorSummary", "TensorSummaryV2",
                   "WriteAudioSummary", "WriteGraphSummary", "WriteHistogramSummary",
                   "WriteImageSummary", "WriteRawProtoSummary", "WriteScalarSummary",
                   "WriteSummary", "FlushSummaryWriter", "CreateSummaryFileWriter", "SummaryWriter")
      .list();
}

// Without the collections, a loader still finds the variables that a saver restores.
void DetachCollections(Model model) {
  if (!model.main().NodesWith(GRAPNEL_TRAIT_VARIABLE).empty() &&
      model.EntryPoints(GRAPNEL_ENTRY_RESTORE).empty())
    return;
  std::vector<Node> kept = SummariesIn(model.main());
  std::erase_if(kept, [](Node node) { return !node.is_kept(); });
  if (kept.empty()) return;
  Trial trial;
  model.Detach(GRAPNEL_PART_COLLECTIONS);
  if (!std::ranges::all_of(kept, &Node::is_kept)) trial.Keep();
}

bool Strip(Node summary) {
  if (summary.use_count() > 0 || !summary.is_rewritable()) return false;
  if (summary.output_count() > 0 && summary.output().is_kept()) return false;
  return summary.graph().ReplaceOutputs(summary, {});
}

struct StripSummaries {
  static constexpr auto kName = "strip_summaries";
  static constexpr auto kSummary = "Removes the summaries for TensorBoard that no result needs.";
  static constexpr auto kGivesUp = GivesUp{GRAPNEL_GIVES_UP_EFFECTS, "No summaries are recorded."};

  void Run(Model model, Context context) const {
    DetachCollections(model);
    for (const Graph graph : model.graphs()) {
      for (const Node node : SummariesIn(graph)) {
        if (node.alive() && Strip(node)) context.Count("summaries removed");
      }
    }
  }
};

}  // namespace
}  // namespace grapnel

GRAPNEL_PLUGIN("strip_summaries", "1.0", grapnel::StripSummaries)
