// Parsing a vector of records gives the stack of what each gives, if every feature has one fixed
// shape. A default is that of one record either way.
//
// A bad record ends its batch with an error whichever stage comes first. What differs is which
// records are used up by then, and that shows if the error is ignored or if reading has effects.
// And the records of a remainder that is dropped would not be parsed at all.

#include "parsers.h"

#include <algorithm>

namespace grapnel::datasets {
namespace {

// What a dataset would answer if it were asked for its cardinality.
enum class Length : uint8_t { kMayBeKnown, kUnknown, kInfinite };

// A longer run of stages counts as one that may know its length.
constexpr int kMaxStagesBack = 64;

std::optional<int64_t> RepeatCount(Node stage) {
  if (stage.is("RepeatDataset")) return IntInput(stage, 1);
  const bool is_fused = stage.is("ShuffleAndRepeatDataset", "ShuffleAndRepeatDatasetV2");
  return is_fused ? IntInput(stage, 4) : std::nullopt;
}

Length LengthOf(Node stage, const Survey& survey) {
  for (int back = 0; back < kMaxStagesBack && IsKnownStage(stage); ++back) {
    if (IsFilter(stage) || stage.is("TFRecordDataset", "TFRecordDatasetV2", "FlatMapDataset",
                                    "InterleaveDataset", "ParallelInterleaveDatasetV2",
                                    "ParallelInterleaveDatasetV3", "ParallelInterleaveDatasetV4")) {
      return Length::kUnknown;
    }
    const int64_t count = RepeatCount(stage).value_or(0);
    // A repeat ends after all if a later pass is empty.
    if (count < 0) return survey.Comes(stage, kVaries) ? Length::kMayBeKnown : Length::kInfinite;
    // Without the attribute, a map may take an error for the end.
    const bool keeps_length =
        count != 0 || IsWrapper(stage) || IsShuffle(stage) ||
        stage.is("PrefetchDataset", "CacheDataset", "CacheDatasetV2", "SkipDataset") ||
        (IsMap(stage) && stage.attr("preserve_cardinality").boolean());
    if (!keeps_length) break;
    stage = stage.input(0).node();
  }
  return Length::kMayBeKnown;
}

bool MayDropRemainder(Node batch) {
  if (batch.is("BatchDataset")) return false;
  return IntInput(batch, batch.input_count() - 1) != 0;
}

bool HasFixedFeatures(Node parser) {
  const std::vector<Shape> shapes = parser.attr("dense_shapes").shapes();
  // The outputs that are not dense are those of sparse and ragged features.
  return !shapes.empty() && shapes.size() == parser.output_count() &&
         shapes.size() == parser.attr("Tdense").types().size() &&
         (parser.is("ParseExampleV2") ||
          shapes.size() == parser.attr("dense_keys").strings().size()) &&
         std::ranges::all_of(shapes,
                             [](const Shape& shape) { return shape.elements().value_or(0) > 0; });
}

}  // namespace

bool IsParser(Node node) { return node.is("ParseExampleV2", "ParseSingleExample"); }

std::vector<Node> FindParsers(Graph function) {
  return function.NodesWithOp("ParseExampleV2", "ParseSingleExample").list();
}

bool HaveFixedFeatures(Node map, List<Node> parsers, Context context) {
  return std::ranges::all_of(parsers, HasFixedFeatures) ||
         context.Decline(map, "it parses a feature that is sparse, ragged, a sequence or empty");
}

bool TakeOneRecord(Node map, List<Node> parsers, NodeMap<bool>& batched, Elementwise& proof,
                   Context context) {
  for (const Node parser : parsers) {
    const std::vector<Output> inputs = parser.inputs();
    if (!batched[inputs[0].node()] || proof.ShapeOf(inputs[0]).rank() != 0) {
      return context.Decline(map, "what it parses is not one record of the element");
    }
    if (std::any_of(inputs.begin() + 1, inputs.end(),
                    [&](Output input) { return batched[input.node()]; })) {
      return context.Decline(map, "a key or a default of its parser depends on the element");
    }
    if (parser.is("ParseExampleV2") && proof.ShapeOf(inputs[1]).elements().value_or(1) != 0) {
      return context.Decline(map, "its parser has a name for one record");
    }
  }
  return true;
}

std::optional<Remainder> KeepErrors(Node map, Node batch, const Survey& survey, Context context) {
  if (survey.Goes(batch, kErrorsIgnored)) {
    context.Remark(map, "an error that is ignored would take other records with it");
    return std::nullopt;
  }
  if (!survey.MayReadAhead(map)) return std::nullopt;
  if (!MayDropRemainder(batch)) return Remainder::kAsBefore;
  const Length length = LengthOf(map.input(0).node(), survey);
  if (length == Length::kInfinite) return Remainder::kAsBefore;
  if (length == Length::kUnknown && IntInput(batch, 1) &&
      IntInput(batch, batch.input_count() - 1)) {
    return Remainder::kDropAfterMap;
  }
  context.Remark(map, "the records of the remainder would not be parsed");
  return std::nullopt;
}

Node AddBatchParser(Graph function, Node parser, const std::vector<Output>& inputs) {
  if (parser.is("ParseExampleV2")) {
    return function.Copy(parser.name(), parser, inputs, {{"_class", {}}});
  }
  // Every TensorFlow that has ParseSingleExample has this op, and not all have ParseExampleV2.
  const Builder build(inputs[0].node());
  std::vector<Output> operands = {inputs[0], build.Const(Tensor::Strings({0}, {}))};
  const std::vector<std::string_view> keys = parser.attr("dense_keys").strings();
  operands.reserve(2 + 2 * keys.size());
  for (const std::string_view key : keys) {
    operands.push_back(build.Const(Tensor::Strings({}, {key})));
  }
  operands.insert(operands.end(), inputs.begin() + 1, inputs.end());
  return function.Add(parser.name(), "ParseExample", operands,
                      {{"Nsparse", Attr::Int(0)},
                       {"Ndense", Attr::Int(std::ssize(keys))},
                       {"sparse_types", Attr::Types({})},
                       {"Tdense", parser.attr("Tdense")},
                       {"dense_shapes", parser.attr("dense_shapes")}});
}

void DropShortBatch(Node batch, Output batches) {
  const Graph is_full = Model().AddFunction("is_full_batch");
  std::vector<Node> components;
  const std::vector<DType> types = batch.attr("output_types").types();
  components.reserve(types.size());
  for (const DType type : types) {
    components.push_back(
        is_full.Add("component", "_Arg", {},
                    {{"T", Attr::Type(type)}, {"index", Attr::Int(std::ssize(components))}}));
  }
  const Builder build(components[0]);
  const Output shape =
      build.Op("Shape", {components[0]}, {{"out_type", Attr::Type(DType::kInt64)}});
  const Output zero = build.Const(Tensor::Scalar(0));
  const Output rows = build.Op("GatherV2", {shape, zero, zero});
  const Output size = build.Const(Tensor::Scalar(IntInput(batch, 1).value_or(0)));
  is_full.Add("is_full", "_Retval", {build.Op("Equal", {rows, size})}, {{"index", Attr::Int(0)}});
  batch.Mutate("FilterDataset", {batches},
               {{"predicate", Attr::Function(is_full.name())},
                {"Targuments", Attr::Types({})},
                {"output_types", batch.attr("output_types")},
                {"output_shapes", batch.attr("output_shapes")}});
}

}  // namespace grapnel::datasets
