grapnel_add_bundled_plugin(fold_batch_norms affine.cc chains.cc fold_batch_norms.cc weights.cc)
target_link_libraries(fold_batch_norms PRIVATE layers)
# At -O2, GCC leaves a loop scalar if it does not know the trip count.
set_source_files_properties(weights.cc PROPERTIES COMPILE_OPTIONS -O3)
