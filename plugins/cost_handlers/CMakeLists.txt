grapnel_add_bundled_plugin(cost_handlers
  containers.cc control_flow.cc convolution.cc elementwise.cc free.cc gather.cc matmul.cc media.cc
  movement.cc normalization.cc plugin.cc pooling.cc reduction.cc sizes.cc transfer.cc trip_count.cc)
