grapnel_add_bundled_plugin(control_flow_simplification
  control_flow_simplification.cc dead_branches.cc frame_loops.cc frame_rules.cc functional_rules.cc
  known_courses.cc loop_values.cc site.cc site_arguments.cc site_editor.cc site_invariants.cc
  site_liveness.cc)
target_link_libraries(control_flow_simplification PRIVATE grapnel_functions)
