# One static library, so that a plugin that uses it still needs nothing beside it when it runs. Only
# include/ is installed.
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

add_library(grapnel_sdk STATIC)
add_library(grapnel::sdk ALIAS grapnel_sdk)
target_link_libraries(grapnel_sdk PUBLIC grapnel::plugin_api)
target_include_directories(grapnel_sdk PUBLIC include PRIVATE src)
target_include_directories(grapnel_sdk SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
# A plugin takes just the functions that it calls.
target_compile_options(grapnel_sdk PRIVATE -ffunction-sections -fdata-sections -ftree-vectorize)
target_link_options(grapnel_sdk INTERFACE "LINKER:--gc-sections")
set_target_properties(grapnel_sdk PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                      UNITY_BUILD_MODE GROUP)

file(GLOB folders CONFIGURE_DEPENDS src/*)
foreach(folder IN LISTS folders)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  target_sources(grapnel_sdk PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
endforeach()

grapnel_add_data(${CMAKE_CURRENT_SOURCE_DIR}/include include *.hpp)
install(TARGETS grapnel_sdk ARCHIVE DESTINATION lib)
