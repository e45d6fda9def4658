# What the tf.data passes share. It is linked into each of them, and is no plugin itself.
add_library(datasets STATIC elementwise.cc functions.cc options.cc stage.cc survey.cc
            traits.cc wire.cc)
target_link_libraries(datasets PUBLIC grapnel_functions)
set_target_properties(datasets PROPERTIES POSITION_INDEPENDENT_CODE ON
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
