# Every folder of passes/*/ and handlers/, but handlers/elements, is one plugin, made of all its sources.
# They are built as a stranger's plugin is: they see the API, the SDK and their own folder.

# Each of the others holds just the pass that it is named after, and is opened when that is asked for.
set(always_loaded cost_handlers evaluators memory_swapping shape_functions)

# At -O2, GCC leaves a loop scalar if it does not know the trip count or must set errno.
add_compile_options(-ftree-vectorize -fno-math-errno)

function(grapnel_add_bundled_plugin name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  grapnel_add_plugin(${name} ${sources})
  target_link_libraries(${name} PRIVATE quick_to_load)
  set_target_properties(${name} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GRAPNEL_PLUGIN_DIR})
  if(GRAPNEL_FUZZ)
    # Clang leaves the sanitizers' functions for the program to bring.
    target_link_options(${name} PRIVATE "LINKER:-z,undefs")
  endif()
  if(NOT name IN_LIST always_loaded)
    set(mark " on demand")
  endif()
  set(bundled "${bundled}${name}.so${mark}\n" PARENT_SCOPE)
  add_dependencies(product ${name})
  install(TARGETS ${name} LIBRARY DESTINATION ${GRAPNEL_PLUGIN_DIR})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS passes/*/*)
foreach(folder IN LISTS folders)
  cmake_path(GET folder FILENAME name)
  grapnel_add_bundled_plugin(${name} ${folder})
  target_link_libraries(${name} PRIVATE grapnel::sdk)
endforeach()

grapnel_add_bundled_plugin(shape_functions handlers/shapes)
grapnel_add_bundled_plugin(cost_handlers handlers/costs)
target_link_libraries(cost_handlers PRIVATE grapnel::sdk)
grapnel_add_bundled_plugin(evaluators handlers/evaluators)

# What the two plugins of evaluators share: views, element types and element-wise loops.
file(GLOB sources CONFIGURE_DEPENDS handlers/elements/*.cc)
add_library(handler_elements STATIC ${sources})
target_include_directories(handler_elements PUBLIC handlers/elements)
target_link_libraries(handler_elements PUBLIC grapnel::plugin_api PRIVATE Eigen3::Eigen)
target_link_libraries(evaluators PRIVATE handler_elements)
add_subdirectory(handlers/kernels)

# The host runs only the plugins on this list in its own process.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${GRAPNEL_PLUGIN_DIR}/bundled.txt CONTENT "${bundled}")
install(FILES ${PROJECT_BINARY_DIR}/${GRAPNEL_PLUGIN_DIR}/bundled.txt DESTINATION ${GRAPNEL_PLUGIN_DIR})
