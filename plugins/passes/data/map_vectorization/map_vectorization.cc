// Batches first, and then calls a map's function once for each batch:
//
//   map(f).batch(size)  ->  batch(size).map(f)
//
// For a cheap function the call is nearly all of the cost. An element-wise op gives the same for a
// stack of elements as for each, as long as broadcasting lines up the same axes: where an operand
// has fewer axes than the result, it gets axes of size 1 after that of the batch.
//
// The function must be unable to fail, or one bad element would take its batch with it. The input
// must have one known shape and plain types, or batching it could fail. Every result must depend on
// the element, and be the same to the bit wherever in a tensor it is computed, which rules out Exp
// and its kind.
//
// The one op that may fail is a parser of Examples, since what it raises would have ended the whole
// batch anyway. parsers.cc says when that holds.

#include <algorithm>
#include <grapnel/plugin.hpp>

#include <grapnel/sdk/datasets/functions.hpp>
#include <grapnel/sdk/datasets/survey.hpp>

#include "parsers.h"

namespace grapnel::datasets {
namespace {

// The nodes whose values differ from element to element, and so gain an axis.
NodeMap<bool> FindBatched(const Callback& callback) {
  NodeMap<bool> batched;
  for (const Node node : callback.function.Nodes()) {
    const bool varies =
        node.is("_Arg")
            ? std::cmp_less(node.attr("index").integer(), callback.component_count())
            : std::ranges::any_of(node.inputs(), [&](Output in) { return batched[in.node()]; });
    batched[node] = varies;
  }
  return batched;
}

// Whether an element is known to have no more than `most` values.
bool IsSmall(Node stage, int64_t most) {
  for (const Shape& shape : ElementShapes(stage)) {
    most -= std::min(shape.elements().value_or(INT64_MAX), most + 1);
    if (most < 0) return false;
  }
  return true;
}

// A batch has no kernel for some quantized types, and makes something else of a variant.
bool IsBatchable(DType type) {
  return IsFloat(type) || IsInteger(type) || IsComplex(type) || type == DType::kBool ||
         type == DType::kString;
}

bool TakesBatchableComponents(const Callback& callback) {
  const std::vector<Node> arguments = callback.function.arguments();
  return std::ranges::all_of(std::span(arguments).first(callback.component_count()),
                             [](Node argument) { return IsBatchable(argument.output().type()); });
}

Attr Vectorized(const Callback& callback, Elementwise& proof, FunctionBuilder& function) {
  NodeMap<bool> batched = FindBatched(callback);
  const std::vector<Output> arguments = function.ArgumentsFor(callback, function.element());
  NodeMap<Output> copies;
  const auto copy_of = [&](Output value) {
    return copies[value.node()].node().output(value.port());
  };
  // The function has no effects, so its control edges order nothing and are left out.
  for (const Node node : callback.function.Nodes()) {
    if (node.is("_Retval", "NoOp")) continue;
    if (node.is("_Arg")) {
      copies[node] = arguments[static_cast<size_t>(node.attr("index").integer())];
      continue;
    }
    std::vector<Output> inputs = node.inputs();
    std::ranges::transform(inputs, inputs.begin(), copy_of);
    if (IsParser(node)) {
      copies[node] = AddBatchParser(function.graph(), node, inputs);
      continue;
    }
    const int rank = proof.shapes[node].rank();
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      if (!batched[node.input(slot).node()]) continue;
      Output& copy = inputs[slot];
      for (int has = proof.ShapeOf(node.input(slot)).rank(); has < rank; ++has) {
        const Builder build(copy.node());
        copy = build.Op("ExpandDims", {copy, build.Const(Tensor::Scalar(1))});
      }
    }
    copies[node] = function.graph().Copy(node.name(), node, inputs, {{"_class", {}}});
  }
  std::vector<Output> results;
  for (const Node result : callback.function.results()) {
    results.push_back(copy_of(result.input(0)));
  }
  return function.Return(results);
}

void Swap(Node map, Node batch, const Callback& callback, Elementwise& proof, Remainder remainder) {
  FunctionBuilder function("vectorized_map", callback);
  const Attr vectorized = Vectorized(callback, proof, function);

  const bool drops_late = remainder == Remainder::kDropAfterMap;
  const Dim size = drops_late ? Dim() : batch.attr("output_shapes").shape()[0];
  std::vector<Shape> shapes = ElementShapes(map.input(0).node());
  for (Shape& shape : shapes) shape.dims().insert(shape.dims().begin(), size);
  std::vector<DType> types;
  for (const Output component : function.element()) types.push_back(component.type());
  const Builder build(batch);
  std::vector<Output> inputs = batch.inputs();
  if (drops_late) inputs.back() = build.Const(Tensor::Scalar(false));
  const Node early =
      build.Copy(batch, inputs,
                 {{"output_types", Attr::Types(types)}, {"output_shapes", Attr::Shapes(shapes)}});

  std::vector<Shape> results = ElementShapes(map);
  for (Shape& shape : results) {
    if (shape.rank() >= 0) shape.dims().insert(shape.dims().begin(), size);
  }
  std::vector<NamedAttr> attrs = {
      {"f", vectorized},
      {"Targuments", function.captured_types()},
      {"output_types", batch.attr("output_types")},
      {"output_shapes", drops_late ? Attr::Shapes(results) : batch.attr("output_shapes")}};
  for (const std::string_view name :
       {"use_inter_op_parallelism", "preserve_cardinality", "force_synchronous", "metadata"}) {
    attrs.emplace_back(name, map.own_attr(name));
  }
  if (drops_late) {
    DropShortBatch(batch, build.Op("MapDataset", function.StageInputs(early), attrs));
  } else {
    batch.Mutate("MapDataset", function.StageInputs(early), attrs);
  }
  Bypass(map);
}

struct MapVectorization {
  static constexpr auto kName = "map_vectorization";
  static constexpr auto kSummary = "Batches first, and maps once for each batch.";

  int64_t max_values = 16384;

  void Describe(Options& options) {
    options.Add("max_values", max_values,
                "The most values in an element, before and after the map.", 0, 1e12);
  }

  void Run(Model model, Context context) const {
    Survey survey(model, context, Rewrite::kMapVectorization,
                  {"BatchDataset", "BatchDatasetV2", "ParallelBatchDataset"});
    for (const Node batch : survey.stages()) {
      const Node map = batch.input(0).node();
      if (!IsMap(map) || !survey.MayAbsorbInput(batch)) continue;
      const Callback callback(map);
      if (!survey.MayJoinFunction(map, callback)) continue;
      const std::vector<Node> parsers = FindParsers(callback.function);
      if (!HaveFixedFeatures(map, parsers, context)) continue;
      std::optional<Elementwise> proof = ProveElementwise(callback, parsers);
      if (!proof) {
        context.Remark(map, "its function is not element-wise, or may fail");
        continue;
      }
      if (!MayVectorize(map, callback, *proof, context)) continue;
      NodeMap<bool> batched = FindBatched(callback);
      if (!TakeOneRecord(map, parsers, batched, *proof, context)) continue;
      const std::optional<Remainder> remainder =
          parsers.empty() ? Remainder::kAsBefore : KeepErrors(map, batch, survey, context);
      if (!remainder) continue;
      Swap(map, batch, callback, *proof, *remainder);
      context.Count("maps vectorized");
      if (!parsers.empty()) context.Count("parsers batched", std::ssize(parsers));
    }
  }

  bool MayVectorize(Node map, const Callback& callback, const Elementwise& proof,
                    Context context) const {
    if (!AllKnown(callback.shapes)) {
      return context.Decline(map, "its arguments do not have one known shape");
    }
    if (!TakesBatchableComponents(callback)) {
      return context.Decline(map, "a batch may not take the type of one of its arguments");
    }
    if (!IsSmall(map, max_values) || !IsSmall(map.input(0).node(), max_values)) {
      return context.Decline(map, "its elements are large, so the calls are little of its cost");
    }
    if (proof.inexact) {
      return context.Decline(
          map, std::string(proof.inexact.op()).append(" may give other bits for a batch"));
    }
    NodeMap<bool> batched = FindBatched(callback);
    if (!std::ranges::all_of(callback.function.results(), [&](Node r) { return batched[r]; })) {
      return context.Decline(map, "one of its results does not depend on the element");
    }
    return true;
  }
};

}  // namespace
}  // namespace grapnel::datasets

GRAPNEL_PLUGIN("map_vectorization", "1.0", grapnel::datasets::MapVectorization)
