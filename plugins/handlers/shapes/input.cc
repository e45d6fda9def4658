// Ops through which data enters a graph. Their shapes are declared in attributes.
#include "families.h"
#include "grapnel/graph.hpp"
#include "shape_algebra.h"

namespace grapnel::shapes {
namespace {

/// Until this GraphDef version, a Placeholder spelt an unknown shape as that of a scalar.
constexpr int kLastProducerWithAmbiguousScalars = 21;

/// The default of a PlaceholderWithDefault says nothing of what may be fed in its place.
void Declared(ShapeCall call) { SetShapes(call, {call.attr("shape").shape()}); }

void Placeholder(ShapeCall call) {
  const bool is_ambiguous = call.attr("shape").shape().rank() == 0 &&
                            Model().producer() <= kLastProducerWithAmbiguousScalars;
  if (!is_ambiguous) Declared(call);
}

void Components(ShapeCall call) {
  const std::vector<Shape> shapes = call.attr("output_shapes").shapes();
  if (shapes.size() == call.output_count()) SetShapes(call, shapes);
}

/// The outputs are the indices, values and dense shapes of the sparse features, then the dense
/// features, each with the axes of `batch` in front, then the vectors of the ragged ones.
void SetFeatures(ShapeCall call, const Shape& batch, int64_t sparse_count) {
  const std::vector<Shape> dense = call.attr("dense_shapes").shapes();
  const auto count = static_cast<size_t>(sparse_count);
  if (count > call.output_count() || 3 * count + dense.size() > call.output_count()) return;

  const Dim sparse_rank = batch.has_rank() ? batch.rank() + 1 : Dim();
  std::vector<Shape> features(count, {Dim(), sparse_rank});
  features.resize(2 * count, Shape::OfRank(1));
  features.resize(3 * count, {sparse_rank});
  for (const Shape& feature : dense) features.push_back(Concatenate({batch, feature}));
  features.resize(call.output_count(), Shape::OfRank(1));
  SetShapes(call, features);
}

void ParseBatch(ShapeCall call) {
  SetFeatures(call, WithRank(call.input_shape(0), 1), call.attr("Nsparse").integer());
}

void ParseAnyRank(ShapeCall call) {
  SetFeatures(call, call.input_shape(0), call.attr("num_sparse").integer());
}

constexpr ShapeRule kInputRules[] = {
    {"Placeholder", Placeholder},
    {"PlaceholderV2 PlaceholderWithDefault", Declared},
    {"DatasetToSingleElement IteratorGetNext IteratorGetNextSync OptionalGetValue", Components},
    {"AnonymousIteratorV3 Iterator IteratorFromStringHandle IteratorFromStringHandleV2 "
     "IteratorGetNextAsOptional IteratorToStringHandle IteratorV2 OneShotIterator "
     "OptionalFromValue OptionalHasValue OptionalNone",
     Like<kScalar>},
    {"ParseExample", ParseBatch},
    {"ParseExampleV2 ParseSingleExample", ParseAnyRank},
};

}  // namespace

constinit const ShapeFunctions kInputShapes = {
    "input_shapes", "Placeholders, iterators and parsed examples.", kInputRules};

}  // namespace grapnel::shapes
