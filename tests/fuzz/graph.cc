// Model files of every kind and encoding, and listings. What is read must be written and read
// again.

#include "host/formats/graph_def.h"
#include "host/formats/listing.h"
#include "tests/fuzz/harness.h"

namespace grapnel::host::fuzz {
namespace {

// Names, through each of its parts, nodes of examples/classifier.pbtxt.
constexpr std::string_view kAroundGraph = R"(
  meta_info_def {
    tags: "serve"
    stripped_op_list { op { name: "Scale" input_arg { name: "x" type_attr: "T" }
                            output_arg { name: "y" type_attr: "T" number_attr: "N" }
                            attr { name: "T" type: "type" }
                            attr { name: "N" type: "int" default_value { i: 2 } } } }
  }
  saver_def { filename_tensor_name: "features:0" save_tensor_name: "loss:0" restore_op_name: "loss" }
  collection_def { key: "train_op" value { node_list { value: "loss" } } }
  collection_def { key: "variables" value { bytes_list { value: "\n\007scale:0" } } }
  signature_def { key: "serving_default" value {
    inputs { key: "x" value { name: "dense:0" dtype: DT_FLOAT tensor_shape { dim { size: -1 } } } }
    outputs { key: "y" value { name: "scores:0" dtype: DT_FLOAT } } } }
  asset_file_def { tensor_info { name: "features:0" } filename: "words.txt" }
  object_graph_def { nodes { constant { operation: "scale" } } concrete_functions { key: "f" } }
)";

bool Check(const absl::StatusOr<std::vector<LoadedModel>>& models) {
  if (!models.ok()) return false;
  for (const LoadedModel& loaded : *models) {
    WriteListing(*loaded.model);
    CheckRoundTrip(*loaded.model);
    if (!loaded.meta) continue;
    const std::string written = loaded.meta->Write(*loaded.model).Flatten();
    Require(MetaGraph::Read(written).status(), "the MetaGraph that was written cannot be read");
  }
  return true;
}

bool RunGraph(std::string_view input) {
  absl::StatusOr<Message> message = DecodeMessage(Bytes::Of(std::string(input)));
  return message.ok() && Check(Load(*std::move(message)));
}

Seeds GraphSeeds() {
  const std::string graph = ReadAll("examples", ".pbtxt").front();
  const std::string meta = Concat(kAroundGraph, "graph_def {\n", graph, "\n}");
  Seeds seeds;
  for (const std::string& text : {graph, meta, Concat("meta_graphs {", meta, "}")}) {
    seeds.push_back(text);
    seeds.emplace_back(Must(DecodeMessage(Bytes::Of(text)), "a seed is malformed").bytes.view);
  }
  for (const std::string& listing : CaseListings()) {
    const auto models = Must(LoadListing(listing), "a case is malformed");
    seeds.push_back(WriteGraphDef(*models.front().model).Flatten());
  }
  return seeds;
}

bool RunListing(std::string_view input) { return Check(LoadListing(input)); }

}  // namespace

const Target kGraph = {"graph", RunGraph, GraphSeeds};
const Target kListing = {"listing", RunListing, CaseListings};

}  // namespace grapnel::host::fuzz
