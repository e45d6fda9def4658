# Every folder here is one plugin, or a static library that related plugins share. They are built
# as a stranger's plugin is, and see nothing of the host.
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

# Each of the others holds just the pass that it is named after, and is opened when that is asked for.
set(always_loaded cost_handlers evaluators memory_swapping shape_functions)

function(grapnel_add_bundled_plugin name)
  grapnel_add_plugin(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GRAPNEL_PLUGIN_DIR})
  if(GRAPNEL_FUZZ)
    # Clang leaves the sanitizers' functions for the program to bring.
    target_link_options(${name} PRIVATE "LINKER:-z,undefs")
  endif()
  if(NOT name IN_LIST always_loaded)
    set(mark " on demand")
  endif()
  set_property(GLOBAL APPEND_STRING PROPERTY GRAPNEL_BUNDLED "${name}.so${mark}\n")
  set_property(GLOBAL APPEND PROPERTY GRAPNEL_BUNDLED_TARGETS ${name})
  install(TARGETS ${name} LIBRARY DESTINATION ${GRAPNEL_PLUGIN_DIR})
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

# The host runs only the plugins on this list in its own process.
get_property(bundled GLOBAL PROPERTY GRAPNEL_BUNDLED)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${GRAPNEL_PLUGIN_DIR}/bundled.txt CONTENT "${bundled}")
install(FILES ${PROJECT_BINARY_DIR}/${GRAPNEL_PLUGIN_DIR}/bundled.txt DESTINATION ${GRAPNEL_PLUGIN_DIR})
