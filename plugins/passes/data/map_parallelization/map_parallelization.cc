// Lets a map make several calls at once:
//
//   map(f)  ->  map(f, num_parallel_calls=AUTOTUNE, deterministic=True)
//
// The elements and their errors come in the same order, whatever the options allow. A parallel map
// reads ahead, so it declines if the function or anything before it has effects. It leaves alone a
// map that asks to be synchronous, and one in a dataset that a function returns: there may be one
// of those for each element of another, and each would start a thread.

#include <grapnel/plugin.hpp>

#include <grapnel/sdk/datasets/functions.hpp>
#include <grapnel/sdk/datasets/survey.hpp>

namespace grapnel::datasets {
namespace {

bool MayParallelize(Node map, const Survey& survey, Context context) {
  if (Projection(Callback(map).function)) return false;
  if (map.attr("force_synchronous").boolean()) {
    return context.Decline(map, "it asks to be synchronous");
  }
  if (survey.Goes(map, kEscapes)) {
    return context.Decline(map, "it may be one of many small datasets, each to start a thread");
  }
  if (Predates(Release::k2_3)) {
    return context.Decline(map, "the TensorFlow that wrote it may lack the parallel op");
  }
  return survey.MayRewrite(map) && survey.MayReadAhead(map);
}

void Parallelize(Node map) {
  std::vector<Output> inputs = map.inputs();
  inputs.push_back(Int64Const(map, kAutotune));
  std::vector<NamedAttr> attrs = {{"deterministic", Attr::String("true")}};
  for (const std::string_view name :
       {"f", "Targuments", "output_types", "output_shapes", "use_inter_op_parallelism",
        "preserve_cardinality", "metadata"}) {
    attrs.emplace_back(name, map.own_attr(name));
  }
  map.Mutate("ParallelMapDatasetV2", inputs, attrs);
}

struct MapParallelization {
  static constexpr auto kName = "map_parallelization";
  static constexpr auto kSummary = "Lets a map without effects make several calls at once.";

  void Run(Model model, Context context) const {
    const Survey survey(model, context, Rewrite::kMapParallelization, {"MapDataset"});
    for (const Node map : survey.stages()) {
      if (!MayParallelize(map, survey, context)) continue;
      Parallelize(map);
      context.Count("maps made parallel");
    }
  }
};

}  // namespace
}  // namespace grapnel::datasets

GRAPNEL_PLUGIN("map_parallelization", "1.0", grapnel::datasets::MapParallelization)
