grapnel_add_bundled_plugin(arithmetic_simplification
  arithmetic_simplification.cc casts.cc joins.cc layout.cc logic.cc neutral.cc no_ops.cc
  rectifiers.cc reshapes.cc signs.cc slices.cc transposes.cc)
