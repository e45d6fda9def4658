grapnel_add_bundled_plugin(horizontal_fusion horizontal_fusion.cc lanes.cc lookups.cc siblings.cc)
target_link_libraries(horizontal_fusion PRIVATE layers)
