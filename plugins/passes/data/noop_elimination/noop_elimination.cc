// Removes stages that hand every element on as it is:
//
//   take(-1)   skip(0)   repeat(1)   prefetch(0)   shard(1, 0)   map(lambda x: x)
//
// A repeat begins one pass more than it reads, which draws a seed from any shuffle before it. So
// repeat(1) stays where a later pass would show that. A map stays if it declares other shapes than
// its input does, since later stages work out theirs from those.

#include <algorithm>
#include <grapnel/plugin.hpp>

#include <grapnel/sdk/datasets/functions.hpp>
#include <grapnel/sdk/datasets/survey.hpp>

namespace grapnel::datasets {
namespace {

bool IsIdentityMap(Node map) {
  const Callback callback(map);
  const auto indices = Projection(callback.function);
  if (!indices || indices->size() != callback.component_count()) return false;
  for (size_t i = 0; i < indices->size(); ++i) {
    if ((*indices)[i] != i) return false;
  }
  return std::ranges::equal(ElementShapes(map), ElementShapes(map.input(0).node()),
                            [](const Shape& a, const Shape& b) {
                              return a.rank() == b.rank() && a.sizes() == b.sizes();
                            });
}

// The counter for a stage that does nothing, else empty.
std::string_view NoopKind(Node stage) {
  if (IsMap(stage)) return IsIdentityMap(stage) ? "identity maps removed" : "";
  const std::optional<int64_t> count = IntInput(stage, 1);
  if (stage.is("TakeDataset") && count.value_or(0) < 0) return "takes removed";
  if (stage.is("SkipDataset") && count == 0) return "skips removed";
  if (stage.is("RepeatDataset") && count == 1) return "repeats removed";
  if (stage.is("PrefetchDataset") && count == 0) return "prefetches removed";
  if (stage.is("ShardDataset") && count == 1 && IntInput(stage, 2) == 0 &&
      !stage.attr("require_non_empty").boolean()) {
    return "shards removed";
  }
  return "";
}

bool MayRemove(Node stage, const Survey& survey, Context context) {
  if (stage.is("RepeatDataset") && survey.Comes(stage, kCountsPasses) &&
      (survey.Goes(stage, kRestarted) || survey.Comes(stage, kHasEffects))) {
    return context.Decline(stage, "it draws a seed, on which the order of another pass depends");
  }
  return survey.MayBypass(stage);
}

struct NoopElimination {
  static constexpr auto kName = "noop_elimination";
  static constexpr auto kSummary = "Removes dataset stages that hand every element on as it is.";

  void Run(Model model, Context context) const {
    const Survey survey(
        model, context, Rewrite::kNoopElimination,
        {"TakeDataset", "SkipDataset", "RepeatDataset", "PrefetchDataset", "ShardDataset",
         "MapDataset", "ParallelMapDataset", "ParallelMapDatasetV2"});
    for (const Node stage : survey.stages()) {
      const std::string_view kind = NoopKind(stage);
      if (kind.empty() || !MayRemove(stage, survey, context)) continue;
      Bypass(stage);
      context.Count(kind);
    }
  }
};

}  // namespace
}  // namespace grapnel::datasets

GRAPNEL_PLUGIN("noop_elimination", "1.0", grapnel::datasets::NoopElimination)
