#include "grapnel/sdk/datasets/stage.hpp"

#include <algorithm>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include "datasets/shuffles.h"
#include "grapnel/context.hpp"

namespace grapnel::datasets {
namespace {

// The one field of a Metadata message.
constexpr uint32_t kMetadataName = 1;

Node SeedGenerator(Node shuffle) {
  const Output last = shuffle.input(shuffle.input_count() - 1);
  return last.type() == DType::kResource ? last.node() : Node();
}

// A handle that names no generator makes the shuffle build one, from its own seeds and attribute.
bool BuildsSeedGenerator(Node shuffle) {
  const Node generator = SeedGenerator(shuffle);
  return !generator || generator.is("Const", "DummySeedGenerator");
}

std::string NameInMetadata(Node stage) try {
  const std::string_view metadata = stage.own_attr("metadata").string();
  protozero::pbf_reader in(metadata.data(), metadata.size());
  return in.next(kMetadataName, protozero::pbf_wire_type::length_delimited) ? in.get_bytes() : "?";
} catch (const protozero::exception&) {
  return "?";
}

bool HaveTypes(std::span<const Node> nodes, const std::vector<DType>& types) {
  return std::ranges::equal(nodes, types, {}, [](Node node) { return node.attr("T").type(); });
}

// Whether `function` takes what `stage` gives it, and gives what `stage` declares.
bool Fits(Graph function, Node stage) {
  const std::vector<Node> arguments = function.arguments();
  const std::vector<DType> captured = stage.attr("Targuments").types();
  const auto element = std::span(arguments).first(arguments.size() - captured.size());
  const std::vector<DType> before = stage.input(0).node().attr("output_types").types();
  const std::vector<DType> after = stage.attr("output_types").types();
  if (after.empty() || (!before.empty() && !HaveTypes(element, before)) ||
      !HaveTypes(std::span(arguments).last(captured.size()), captured)) {
    return false;
  }
  if (!IsFilter(stage)) return HaveTypes(function.results(), after);
  return HaveTypes(element, after) && HaveTypes(function.results(), {DType::kBool});
}

}  // namespace

bool Predates(Release release) {
  const int producer = Model().producer();
  return producer > 0 && producer < static_cast<int>(release);
}

bool IsMap(Node node) {
  return node.is("MapDataset", "ParallelMapDataset", "ParallelMapDatasetV2");
}

bool IsFilter(Node node) { return node.is("FilterDataset"); }

bool IsBatch(Node node) { return node.is("BatchDataset", "BatchDatasetV2"); }

bool IsShuffle(Node node) {
  return node.is("ShuffleDataset", "ShuffleDatasetV2", "ShuffleDatasetV3");
}

Node NextStage(Node stage, bool (*is_wanted)(Node)) {
  for (const Use& use : stage.output().uses()) {
    if (use.slot == 0 && is_wanted(use.reader)) return use.reader;
  }
  return {};
}

std::optional<int64_t> IntInput(Node stage, size_t slot) {
  const Tensor value = stage.input(slot).constant();
  return value && value.rank() == 0 ? value.single_int() : std::nullopt;
}

Output Int64Const(Node stage, int64_t value) { return Builder(stage).Const(Tensor::Scalar(value)); }

std::vector<Shape> ElementShapes(Node stage) {
  if (stage.is("TFRecordDataset", "TFRecordDatasetV2", "TextLineDataset",
               "FixedLengthRecordDataset", "FixedLengthRecordDatasetV2")) {
    return {Shape()};
  }
  if (!stage.has(GRAPNEL_TRAIT_DATASET)) return {};
  return stage.attr("output_shapes").shapes();
}

bool AllKnown(const std::vector<Shape>& shapes) {
  return !shapes.empty() && std::ranges::all_of(shapes, &Shape::known);
}

Callback::Callback(Node stage) {
  const size_t count = stage.attr("Targuments").types().size();
  for (size_t slot = 1; slot <= count; ++slot) captured.push_back(stage.input(slot));
  shapes = ElementShapes(stage.input(0).node());

  const Attr name = stage.attr(IsFilter(stage) ? "predicate" : "f");
  const Graph named = Model().FindFunction(name.function());
  const std::vector<Node> arguments = named ? named.arguments() : std::vector<Node>();
  if (shapes.empty() && arguments.size() > count) {
    shapes.resize(arguments.size() - count, Shape::Unknown());
  }
  for (const Output value : captured) {
    const Tensor constant = value.constant();
    shapes.push_back(constant ? Shape::FromSizes(constant.dims()) : value.shape());
  }
  // What a reference or an unknown op gives cannot be handed to another function as it is.
  const bool are_values =
      std::ranges::equal(captured, stage.attr("Targuments").types(), {}, &Output::type);
  if (named && !named.is_opaque() && are_values && arguments.size() == shapes.size() &&
      Fits(named, stage)) {
    function = named;
  }
}

Output ParallelCalls(Node map) {
  return map.is("MapDataset") ? Output() : map.input(map.input_count() - 1);
}

bool Reshuffles(Node shuffle) {
  const Attr each_pass = shuffle.attr("reshuffle_each_iteration");
  return !each_pass || each_pass.boolean() || !BuildsSeedGenerator(shuffle);
}

bool IsSeeded(Node shuffle) {
  if (shuffle.is("ShuffleDatasetV2") || !BuildsSeedGenerator(shuffle)) return true;
  return IntInput(shuffle, 2) != 0 || IntInput(shuffle, 3) != 0;
}

bool SharesSeedGenerator(Node shuffle) {
  if (BuildsSeedGenerator(shuffle)) return false;
  const Node generator = SeedGenerator(shuffle);
  if (!generator.is("AnonymousSeedGenerator", "AnonymousRandomSeedGenerator")) return true;
  // Beside the shuffle, there is at most the op that deletes it.
  if (generator.output().is_kept() || generator.output().use_count() > 2) return true;
  return std::ranges::any_of(generator.output().uses(), [&](const Use& use) {
    return use.reader != shuffle &&
           !use.reader.is("DeleteSeedGenerator", "DeleteRandomSeedGenerator");
  });
}

Attr FusedMetadata(List<Node> stages) {
  if (std::ranges::none_of(stages, [](Node stage) { return !!stage.own_attr("metadata"); })) {
    return {};
  }
  std::string name = "fused(";
  for (const Node stage : stages) name.append(NameInMetadata(stage)).push_back(',');
  name.back() = ')';
  std::string metadata;
  protozero::pbf_writer(metadata).add_bytes(kMetadataName, name);
  return Attr::String(metadata);
}

void Bypass(Node stage) {
  if (!stage.graph().Replace(stage, stage.input(0))) {
    Context().Fail(std::string("could not bypass ").append(stage.name()));
  }
}

// Backwards, or what the first stages wait for would be handed down the whole run.
void BypassAllButLast(const std::vector<Node>& run) {
  std::for_each(run.rbegin() + 1, run.rend(), Bypass);
}

}  // namespace grapnel::datasets
