add_library(grapnel_plugin_api INTERFACE)
add_library(grapnel::plugin_api ALIAS grapnel_plugin_api)
target_include_directories(grapnel_plugin_api INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/include)
target_compile_features(grapnel_plugin_api INTERFACE cxx_std_20)

include(cmake/grapnel_add_plugin.cmake)
