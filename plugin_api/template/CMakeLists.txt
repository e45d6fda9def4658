cmake_minimum_required(VERSION 3.25)
project(my_plugin LANGUAGES CXX)

# Found if grapnel's bin folder is on the PATH. Otherwise pass -Dgrapnel_ROOT=PREFIX.
find_package(grapnel REQUIRED)

# The version is written once, in the source, and names the files that are shipped.
file(STRINGS my_plugin.cc registration REGEX "^GRAPNEL_PLUGIN")
if(NOT registration MATCHES ", *\"([^\"]+)\"")
  message(FATAL_ERROR "my_plugin.cc: expected a line that begins GRAPNEL_PLUGIN(\"NAME\", \"VERSION\"")
endif()
set(versioned_name my_plugin-${CMAKE_MATCH_1})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS my_plugin.cc)

grapnel_add_plugin(plugin my_plugin.cc)
set_target_properties(plugin PROPERTIES OUTPUT_NAME "my_plugin")
target_link_libraries(plugin PRIVATE grapnel::sdk)
target_compile_options(plugin PRIVATE -Wall -Wextra -Wno-missing-field-initializers)

# `--plugins build` then finds the pipelines and the devices by their names.
file(GLOB configs CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} pipelines/*.json devices/*.json)
foreach(config IN LISTS configs)
  configure_file(${config} ${config} COPYONLY)
  configure_file(${config} staged/${config} COPYONLY)
endforeach()

enable_testing()
add_test(NAME cases COMMAND grapnel::grapnel plugin test ${PROJECT_SOURCE_DIR}/cases
                            --plugins ${PROJECT_BINARY_DIR})
add_test(NAME check COMMAND grapnel::grapnel plugin check $<TARGET_FILE:plugin>)
# Whatever else is installed must not change the outcome.
set_tests_properties(cases check PROPERTIES
                     ENVIRONMENT "GRAPNEL_PLUGIN_PATH=;XDG_DATA_HOME=${PROJECT_BINARY_DIR}")

# With `--prefix ~/.local`, these are the folders that grapnel searches for the user.
install(PROGRAMS $<TARGET_FILE:plugin> DESTINATION share/grapnel/plugins RENAME ${versioned_name}.so)
install(DIRECTORY pipelines devices DESTINATION share/grapnel OPTIONAL)

# The package unpacks into a folder for --plugins, beside other versions. The last line prints the
# hash that a pipeline can pin.
add_custom_target(dist
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:plugin> ${PROJECT_BINARY_DIR}/staged/${versioned_name}.so
  COMMAND ${CMAKE_COMMAND} -E chdir ${PROJECT_BINARY_DIR}/staged ${CMAKE_COMMAND} -E tar czf
          ../${versioned_name}.tar.gz ${versioned_name}.so ${configs}
  COMMAND ${CMAKE_COMMAND} -E chdir ${PROJECT_BINARY_DIR}/staged ${CMAKE_COMMAND} -E sha256sum
          ${versioned_name}.so
  DEPENDS plugin VERBATIM)
