// What the environment and the pipeline ask of grapnel inside TensorFlow.
#ifndef GRAPNEL_HOST_BRIDGE_SETUP_H_
#define GRAPNEL_HOST_BRIDGE_SETUP_H_

#include "host/analysis/device.h"
#include "host/pipeline/pipeline.h"

namespace grapnel::host {

struct Setup {
  absl::Status Load();

  LoadedPlugins plugins;
  // The environment's memory limit and report folder have taken the place of its own.
  Pipeline pipeline;
  Machine machine;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_BRIDGE_SETUP_H_
