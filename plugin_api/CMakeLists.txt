add_library(grapnel_plugin_api INTERFACE)
add_library(grapnel::plugin_api ALIAS grapnel_plugin_api)
target_include_directories(grapnel_plugin_api INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/include)
target_compile_features(grapnel_plugin_api INTERFACE cxx_std_20)

include(cmake/grapnel_add_plugin.cmake)

# The package files find everything from their own place, so the same ones serve the build tree,
# an install, and an install that has been moved.
include(CMakePackageConfigHelpers)
set(package_dir lib/cmake/grapnel)
grapnel_add_data(${CMAKE_CURRENT_SOURCE_DIR}/include include *.h*)
grapnel_add_data(${CMAKE_CURRENT_SOURCE_DIR}/cmake ${package_dir} *.cmake)
grapnel_add_data(${CMAKE_CURRENT_SOURCE_DIR}/cmake ${package_dir} *.map)
# The ABI only grows, so a newer grapnel serves a project that asks for an older one.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/${package_dir}/grapnel-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/${package_dir}/grapnel-config-version.cmake DESTINATION ${package_dir})
foreach(package grapnel grapnel-sdk)
  configure_file(cmake/${package}.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/${package}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/lib/pkgconfig/${package}.pc DESTINATION lib/pkgconfig)
endforeach()

grapnel_add_data(${CMAKE_CURRENT_SOURCE_DIR}/template ${GRAPNEL_DATA_DIR}/plugin_template *)
grapnel_add_data(${CMAKE_CURRENT_SOURCE_DIR}/examples ${GRAPNEL_DATA_DIR}/plugin_examples *)

add_subdirectory(sdk)

enable_testing()
add_subdirectory(examples)
