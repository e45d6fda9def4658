# What memory_scheduling, recomputation and memory_swapping share.
add_library(memory_planning STATIC accumulation.cc budget.cc dataflow.cc hazards.cc orders.cc
            plan.cc swaps.cc)
target_link_libraries(memory_planning PUBLIC grapnel_functions)
set_target_properties(memory_planning PROPERTIES POSITION_INDEPENDENT_CODE ON
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
