grapnel_add_bundled_plugin(freeze_variables
  freeze_variables.cc handle_flow.cc reach.cc retyping.cc saved_keys.cc)
target_link_libraries(freeze_variables PRIVATE grapnel_functions)
