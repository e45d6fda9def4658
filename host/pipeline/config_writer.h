// Pipelines as configs that need no other, and that run as the original does.
#ifndef GRAPNEL_HOST_PIPELINE_CONFIG_WRITER_H_
#define GRAPNEL_HOST_PIPELINE_CONFIG_WRITER_H_

#include "host/pipeline/pipeline.h"

namespace grapnel::host {

// With what it includes and patches spelt out, and each step's options and origin.
Json ExpandedConfig(const Pipeline& pipeline);

// A config that runs just this step of a pass.
Json OneStepConfig(const PipelineStep& step);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_PIPELINE_CONFIG_WRITER_H_
