# What the passes that move code between functions, or change when it runs, share.
add_library(grapnel_functions STATIC body.cc branches.cc call_graph.cc dependence.cc marks.cc
            splicer.cc)
target_link_libraries(grapnel_functions PUBLIC grapnel::plugin_api)
set_target_properties(grapnel_functions PROPERTIES
                      POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON)
