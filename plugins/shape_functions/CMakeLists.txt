grapnel_add_bundled_plugin(shape_functions
  control_flow.cc convolution.cc elementwise.cc gather.cc generator.cc image.cc input.cc join.cc
  layout.cc matmul.cc network.cc plugin.cc reduction.cc reshape.cc shape_algebra.cc signal.cc
  slice.cc sparse.cc tensor_array.cc tensor_list.cc text.cc variable.cc)
