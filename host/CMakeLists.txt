# Newer protobuf must be found by its own config, which brings in Abseil. Debian's has none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(absl REQUIRED)
find_package(Boost CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_library(LEVELDB_LIBRARY leveldb REQUIRED)
find_path(LEVELDB_INCLUDE_DIR leveldb/table.h REQUIRED)

add_subdirectory(${PROJECT_SOURCE_DIR}/proto ${PROJECT_BINARY_DIR}/proto)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ops/tensorflow_ops.txt)
file(READ ops/tensorflow_ops.txt op_table)
file(CONFIGURE OUTPUT tensorflow_ops.inc CONTENT "R\"table(@op_table@)table\"\n" @ONLY)

# In the order of their layers: a folder includes only from those before it.
file(GLOB sources CONFIGURE_DEPENDS values/*.cc ops/*.cc graph/*.cc formats/*.cc registry/*.cc
     analysis/*.cc loader/*.cc pipeline/*.cc)
add_library(grapnel_host STATIC ${sources})
target_include_directories(grapnel_host PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(grapnel_host SYSTEM PRIVATE ${LEVELDB_INCLUDE_DIR})
target_compile_definitions(grapnel_host PUBLIC GRAPNEL_VERSION="${PROJECT_VERSION}")
target_link_libraries(grapnel_host
  PUBLIC grapnel::plugin_api grapnel_proto absl::flat_hash_map absl::flat_hash_set
         absl::node_hash_set absl::statusor absl::strings absl::str_format nlohmann_json::nlohmann_json
  PRIVATE Boost::headers Eigen3::Eigen PkgConfig::xxhash Threads::Threads ${LEVELDB_LIBRARY}
          ${CMAKE_DL_LIBS})
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Moving an empty absl::InlinedVector copies its unused storage, which GCC takes for a read.
  target_compile_options(grapnel_host PUBLIC -Wno-uninitialized -Wno-maybe-uninitialized)
endif()
target_link_options(grapnel_host INTERFACE "LINKER:--as-needed")

file(GLOB sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(grapnel ${sources})
target_link_libraries(grapnel PRIVATE grapnel_host CLI11::CLI11)
# Loading some thirty shared libraries takes longer than optimizing a small model. So the program
# takes the system's archives of them where it has both, and --as-needed drops the shared ones.
get_filename_component(folder "${Protobuf_LIBRARY}" DIRECTORY)
file(GLOB archives ${folder}/libabsl_*.a)
if(archives AND EXISTS ${folder}/libprotobuf.a)
  find_package(ZLIB REQUIRED)
  target_link_libraries(grapnel PRIVATE grapnel_proto ${folder}/libprotobuf.a ZLIB::ZLIB
                        "$<LINK_GROUP:RESCAN,${archives}>")
endif()
set_target_properties(grapnel PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS grapnel RUNTIME DESTINATION bin)

add_library(grapnel_bridge MODULE bridge/bridge.cc)
target_link_libraries(grapnel_bridge PRIVATE grapnel_host)
target_link_options(grapnel_bridge PRIVATE "LINKER:--exclude-libs,ALL")
add_library(grapnel_tensorflow MODULE bridge/tensorflow_plugin.c)
target_include_directories(grapnel_tensorflow PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(grapnel_tensorflow PRIVATE grapnel::plugin_api ${CMAKE_DL_LIBS})
set_target_properties(grapnel_bridge grapnel_tensorflow PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS grapnel_bridge grapnel_tensorflow LIBRARY DESTINATION lib)
