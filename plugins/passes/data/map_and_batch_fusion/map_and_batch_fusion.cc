// Makes one stage of a map and the batch that follows it:
//
//   map(f, calls).batch(size)  ->  map_and_batch(f, size, calls)
//
// Each call then writes its result straight into the batch, and batches are made ahead of time.
//
// It declines where the two differ. After an error a batch starts afresh from the next element,
// while the fused op drops its whole batch: that shows if errors are ignored. The fused op
// allocates a full batch however few elements come, and compares elements by their size alone, not
// their shape. And it always keeps the order, which the map may have been told not to wait for.

#include <algorithm>
#include <grapnel/plugin.hpp>

#include <grapnel/sdk/datasets/functions.hpp>
#include <grapnel/sdk/datasets/survey.hpp>

namespace grapnel::datasets {
namespace {

// A size beyond this is a way of asking for the whole dataset.
constexpr int64_t kMaxBatchSize = 1 << 14;

bool SizeDecidesShape(const Shape& shape) {
  const std::vector<int64_t> sizes = shape.sizes();
  return shape.known() || (std::ranges::count(sizes, -1) == 1 && std::ranges::count(sizes, 0) == 0);
}

std::optional<int64_t> CallCount(Node map) {
  return ParallelCalls(map) ? IntInput(map, map.input_count() - 1) : 1;
}

bool MayFuse(Node map, Node batch, const Survey& survey, Context context) {
  const Callback callback(map);
  if (Projection(callback.function)) return false;
  if (!survey.MayAbsorbInput(batch) || !survey.MayReadAhead(map)) return false;
  const std::vector<Shape> shapes = ElementShapes(map);
  if (survey.Goes(batch, kErrorsIgnored) && (survey.Comes(map, kMayFail) || !AllKnown(shapes))) {
    return context.Decline(batch, "an error that is ignored would take other elements with it");
  }
  if (!map.attr("preserve_cardinality").boolean() && MayFail(callback)) {
    return context.Decline(map, "an error may end it in the middle of a batch");
  }
  if (!std::ranges::all_of(shapes, SizeDecidesShape)) {
    return context.Decline(map, "its elements may differ in shape and not in size");
  }
  const int64_t size = IntInput(batch, 1).value_or(0);
  if (size <= 0 || size > kMaxBatchSize) {
    return context.Decline(batch, "the batch size is not known to be from 1 to 16384");
  }
  if (survey.IsUnordered(map) || map.attr("force_synchronous").boolean() ||
      map.attr("use_unbounded_threadpool").boolean() || !CallCount(map)) {
    return context.Decline(map, "the fused op cannot schedule calls as it does");
  }
  if (survey.Goes(batch, kEscapes)) {
    return context.Decline(batch, "it may be one of many small datasets, each to start a thread");
  }
  if (Predates(Release::k1_15)) {
    return context.Decline(batch, "the TensorFlow that wrote it may lack the fused op");
  }
  return true;
}

void Fuse(Node map, Node batch) {
  std::vector<Output> inputs = Callback(map).captured;
  inputs.insert(inputs.begin(), map);
  inputs.push_back(batch.input(1));
  inputs.push_back(Int64Const(batch, CallCount(map).value_or(1)));
  inputs.push_back(batch.is("BatchDatasetV2") ? batch.input(2)
                                              : Builder(batch).Const(Tensor::Scalar(false)));
  batch.Mutate("MapAndBatchDataset", inputs,
               {{"f", map.attr("f")},
                {"Targuments", map.attr("Targuments")},
                {"output_types", batch.attr("output_types")},
                {"output_shapes", batch.attr("output_shapes")},
                {"preserve_cardinality", map.own_attr("preserve_cardinality")},
                {"metadata", FusedMetadata({map, batch})}});
  Bypass(map);
}

struct MapAndBatchFusion {
  static constexpr auto kName = "map_and_batch_fusion";
  static constexpr auto kSummary = "Makes one stage of a map and the batch that follows it.";

  void Run(Model model, Context context) const {
    const Survey survey(model, context, Rewrite::kMapAndBatchFusion,
                        {"BatchDataset", "BatchDatasetV2"});
    for (const Node batch : survey.stages()) {
      const Node map = batch.input(0).node();
      if (!IsMap(map) || !MayFuse(map, batch, survey, context)) continue;
      Fuse(map, batch);
      context.Count("pairs fused");
    }
  }
};

}  // namespace
}  // namespace grapnel::datasets

GRAPNEL_PLUGIN("map_and_batch_fusion", "1.0", grapnel::datasets::MapAndBatchFusion)
