# find_package(grapnel) gives:
#
#   grapnel::plugin_api    the headers
#   grapnel::sdk           the library behind <grapnel/sdk/...>
#   grapnel::grapnel       the program, for add_test and custom commands
#   grapnel_add_plugin()   a plugin's target

# The real path, since /lib may be a link to /usr/lib while there is no /include.
file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}" _grapnel_prefix)
get_filename_component(_grapnel_prefix "${_grapnel_prefix}/../../.." ABSOLUTE)

if(NOT TARGET grapnel::plugin_api)
  add_library(grapnel::plugin_api INTERFACE IMPORTED)
  target_include_directories(grapnel::plugin_api INTERFACE "${_grapnel_prefix}/include")
  target_compile_features(grapnel::plugin_api INTERFACE cxx_std_20)

  add_library(grapnel::sdk STATIC IMPORTED)
  set_target_properties(grapnel::sdk PROPERTIES IMPORTED_LOCATION "${_grapnel_prefix}/lib/libgrapnel_sdk.a")
  target_link_libraries(grapnel::sdk INTERFACE grapnel::plugin_api)
  target_link_options(grapnel::sdk INTERFACE "LINKER:--gc-sections")

  add_executable(grapnel::grapnel IMPORTED)
  set_target_properties(grapnel::grapnel PROPERTIES IMPORTED_LOCATION "${_grapnel_prefix}/bin/grapnel")
endif()
unset(_grapnel_prefix)

include("${CMAKE_CURRENT_LIST_DIR}/grapnel_add_plugin.cmake")
