// Makes one map of a run of maps, so that each element costs one function call:
//
//   map(f).map(g).map(h)  ->  map(lambda x: h(g(f(x))))
//
// The new function captures what any of them did. It runs in parallel if any of them did, which
// changes nothing since none has effects.
//
// It declines where an error could be lost or change its meaning: if a map drops a component that
// may have failed, nothing would compute that any more; and maps that may fail must agree on
// whether OutOfRange ends the dataset. It does not join a map that keeps its order to one that need
// not, or one that must be synchronous to a parallel one.

#include <grapnel/plugin.hpp>

#include <grapnel/sdk/datasets/functions.hpp>
#include <grapnel/sdk/datasets/survey.hpp>

namespace grapnel::datasets {
namespace {

bool PreservesCardinality(Node map) { return map.attr("preserve_cardinality").boolean(); }

// Higher for a map that may make more calls at once.
int64_t Parallelism(Node map) {
  if (!ParallelCalls(map)) return 0;
  const int64_t calls = IntInput(map, map.input_count() - 1).value_or(kAutotune);
  return calls == kAutotune ? INT64_MAX : calls;
}

// Maps in a row, each the only reader of the one before.
class MapRun {
 public:
  MapRun(Node first, Survey& survey, Context context) : survey_(survey), context_(context) {
    Append(first);
  }

  size_t size() const { return maps_.size(); }

  bool Extend() {
    const Node next = NextStage(maps_.back(), IsMap);
    if (!next || !MayAppend(next)) return false;
    Append(next);
    return true;
  }

  void Fuse() const {
    FunctionBuilder fused("fused_map", Callback(maps_.front()));
    std::vector<Output> element = fused.element();
    for (const Node map : maps_) {
      const Callback callback(map);
      element = fused.Inline(callback.function, fused.ArgumentsFor(callback, element));
    }
    const Node last = maps_.back();
    std::vector<NamedAttr> attrs = {
        {"f", fused.Return(element)},
        {"Targuments", fused.captured_types()},
        {"output_types", last.attr("output_types")},
        {"output_shapes", last.attr("output_shapes")},
        {"preserve_cardinality", (failing_ ? failing_ : pace_).own_attr("preserve_cardinality")},
        {"metadata", FusedMetadata(maps_)}};
    if (demands_order_ && pace_.is("ParallelMapDatasetV2")) {
      attrs.emplace_back("deterministic", Attr::String("true"));
    }
    MutateLike(last, pace_, fused.StageInputs(last.input(0), ParallelCalls(pace_)), attrs);
    BypassAllButLast(maps_);
  }

 private:
  bool MayAppend(Node map) const {
    const Callback callback(map);
    if (!survey_.MayAbsorbInput(map) || !survey_.MayJoinFunction(map, callback) ||
        (size() == 1 && !survey_.MayJoinFunction(maps_[0], Callback(maps_[0])))) {
      return false;
    }
    if (failing_ && !NeedsArguments(callback.function, callback.component_count())) {
      return context_.Decline(map, "it drops a component that may have failed");
    }
    if (failing_ && PreservesCardinality(failing_) != PreservesCardinality(map) &&
        MayFail(callback)) {
      return context_.Decline(map, "it takes an OutOfRange error otherwise than its input does");
    }
    const auto differ_in = [&](std::string_view attr) {
      return map.attr(attr).boolean() != pace_.attr(attr).boolean();
    };
    if (survey_.IsUnordered(map) != survey_.IsUnordered(pace_) || differ_in("force_synchronous") ||
        differ_in("use_unbounded_threadpool")) {
      return context_.Decline(map, "its calls are scheduled otherwise than those of its input");
    }
    return true;
  }

  void Append(Node map) {
    maps_.push_back(map);
    if (!pace_ || Parallelism(map) > Parallelism(pace_)) pace_ = map;
    if (!failing_ && MayFail(Callback(map))) failing_ = map;
    demands_order_ |= map.attr("deterministic").string() == "true";
  }

  Survey& survey_;
  Context context_;
  std::vector<Node> maps_;
  // The most parallel of the maps, whose op and settings the fused one takes.
  Node pace_;
  // The first whose function may fail, or none.
  Node failing_;
  bool demands_order_ = false;
};

struct MapFusion {
  static constexpr auto kName = "map_fusion";
  static constexpr auto kSummary = "Makes one map of a run of maps.";

  void Run(Model model, Context context) const {
    Survey survey(model, context, Rewrite::kMapFusion,
                  {"MapDataset", "ParallelMapDataset", "ParallelMapDatasetV2"});
    for (const Node first : survey.stages()) {
      if (!IsMap(first)) continue;  // A fused one that is kept has become an Identity.
      MapRun run(first, survey, context);
      while (run.Extend()) context.Count("maps fused");
      if (run.size() > 1) run.Fuse();
    }
  }
};

}  // namespace
}  // namespace grapnel::datasets

GRAPNEL_PLUGIN("map_fusion", "1.0", grapnel::datasets::MapFusion)
