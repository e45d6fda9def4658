grapnel_add_bundled_plugin(constant_folding
  constant_folding.cc denormals.cc gradient_axes.cc known_values.cc regions.cc reshape_targets.cc)
# At -O2, GCC leaves a loop scalar if it does not know the trip count.
target_compile_options(constant_folding PRIVATE -ftree-vectorize)
