// The bundled plugins, on any listing that loads. They may decline, but none may fail.

#include "tests/fuzz/harness.h"

namespace grapnel::host::fuzz {
namespace {

PipelineStep EveryPipeline() {
  PipelineStep all = {.steps = {{PipelineStep::kEstimate}}};
  for (const char* name : {"serving", "data", "memory", "debug_stripper"}) {
    all.steps.push_back(
        Must(ReadPipeline({.pipeline = name}, ConfigFolders("pipelines"), Plugins()),
             "a bundled pipeline is malformed")
            .root);
  }
  return all;
}

bool RunPasses(std::string_view input) {
  static const PipelineStep kSteps = EveryPipeline();
  const absl::StatusOr<std::vector<LoadedModel>> models = LoadListing(input);
  if (!models.ok()) return false;
  Model& model = *models->front().model;
  const std::unique_ptr<Analysis> analysis = Analyse(model);
  const RunSettings settings = {.memory_limit = 1024};
  Require(Runner(*analysis, settings).Run(kSteps).status(), "a pipeline failed");
  CheckRoundTrip(model);
  return true;
}

}  // namespace

const Target kPasses = {"passes", RunPasses, CaseListings, /*is_text=*/true};

}  // namespace grapnel::host::fuzz
