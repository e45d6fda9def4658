# What the passes that rewrite neural-network layers share.
add_library(layers STATIC linear.cc window.cc)
target_link_libraries(layers PUBLIC grapnel::plugin_api)
set_target_properties(layers PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON)
# At -O2, GCC leaves a loop scalar if it does not know the trip count.
target_compile_options(layers PRIVATE -ftree-vectorize)
