grapnel_add_bundled_plugin(evaluators
  binary.cc element_types.cc elementwise.cc evaluators.cc generators.cc joining.cc reductions.cc
  shapes.cc slicing.cc unary.cc view.cc)
# At -O2, GCC leaves a loop scalar if it does not know the trip count or must set errno.
target_compile_options(evaluators PRIVATE -ftree-vectorize -fno-math-errno)
