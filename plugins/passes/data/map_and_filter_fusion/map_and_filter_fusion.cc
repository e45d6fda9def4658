// Computes a filter's predicate in the map before it:
//
//   map(f).filter(p)  ->  map(lambda x: (y := f(x), p(y))).filter(second).map(first)
//
// `first` and `second` only pick an argument, and TensorFlow does that without a function call. So
// each element costs one call in place of two, and the predicate runs in parallel if the map does.
//
// It declines if either function has effects or only picks arguments, and if the map would take an
// OutOfRange error of the predicate for the end of the dataset.

#include <grapnel/plugin.hpp>

#include <grapnel/sdk/datasets/functions.hpp>
#include <grapnel/sdk/datasets/survey.hpp>

namespace grapnel::datasets {
namespace {

bool MayFuse(Node map, Node filter, Survey& survey, Context context) {
  const Callback transform(map);
  const Callback predicate(filter);
  if (Projection(transform.function) || Projection(predicate.function)) return false;
  if (!survey.MayAbsorbInput(filter) || !survey.MayJoinFunction(map, transform) ||
      !survey.MayJoinFunction(filter, predicate)) {
    return false;
  }
  if (!map.attr("preserve_cardinality").boolean() && MayFail(predicate)) {
    return context.Decline(filter, "the map could take an error of the predicate for the end");
  }
  return true;
}

// A function of an element and its verdict, which gives the one or the other.
Attr Pick(const Callback& predicate, bool verdict) {
  FunctionBuilder pick(verdict ? "pick_verdict" : "drop_verdict", predicate);
  const Output last = pick.AddArgument(DType::kBool);
  return pick.Return(verdict ? std::vector{last} : pick.element());
}

void Fuse(Node map, Node filter) {
  const Callback transform(map);
  const Callback predicate(filter);
  FunctionBuilder fused("fused_map_and_filter", transform);
  std::vector<Output> element =
      fused.Inline(transform.function, fused.ArgumentsFor(transform, fused.element()));
  element.push_back(fused.Inline(predicate.function, fused.ArgumentsFor(predicate, element))[0]);

  std::vector<DType> types = map.attr("output_types").types();
  std::vector<Shape> shapes = ElementShapes(map);
  types.push_back(DType::kBool);
  shapes.push_back(IsTotalPredicate(predicate) ? Shape() : Shape::Unknown());
  const NamedAttr judged_types = {"output_types", Attr::Types(types)};
  const NamedAttr judged_shapes = {"output_shapes", Attr::Shapes(shapes)};
  const NamedAttr no_captures = {"Targuments", Attr::Types({})};

  const Builder build(filter);
  const Node judged = build.Copy(map, fused.StageInputs(map, ParallelCalls(map)),
                                 {{"f", fused.Return(element)},
                                  {"Targuments", fused.captured_types()},
                                  {"metadata", FusedMetadata({map, filter})},
                                  judged_types,
                                  judged_shapes});
  const Node accepted =
      build.Copy(filter, {judged},
                 {{"predicate", Pick(predicate, true)}, no_captures, judged_types, judged_shapes});
  filter.Mutate("MapDataset", {accepted},
                {{"f", Pick(predicate, false)},
                 no_captures,
                 {"output_types", filter.attr("output_types")},
                 {"output_shapes", filter.attr("output_shapes")},
                 {"preserve_cardinality", map.own_attr("preserve_cardinality")}});
  Bypass(map);
}

struct MapAndFilterFusion {
  static constexpr auto kName = "map_and_filter_fusion";
  static constexpr auto kSummary = "Computes a filter's predicate in the map before it.";

  void Run(Model model, Context context) const {
    Survey survey(model, context, Rewrite::kMapAndFilterFusion, {"FilterDataset"});
    for (const Node filter : survey.stages()) {
      const Node map = filter.input(0).node();
      if (!IsMap(map) || !MayFuse(map, filter, survey, context)) continue;
      Fuse(map, filter);
      context.Count("pairs fused");
    }
  }
};

}  // namespace
}  // namespace grapnel::datasets

GRAPNEL_PLUGIN("map_and_filter_fusion", "1.0", grapnel::datasets::MapAndFilterFusion)
