# Newer protobuf must be found by its own config, which brings in Abseil. Debian's has none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(absl REQUIRED)
find_package(Boost CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(nettle REQUIRED IMPORTED_TARGET nettle)
find_package(ZLIB REQUIRED)
# Archives where there are any, since every shared library slows the program's start.
find_library(MINIZIP_LIBRARY NAMES libminizip.a minizip REQUIRED)
find_path(MINIZIP_INCLUDE_DIR minizip/unzip.h REQUIRED)
find_library(LEVELDB_LIBRARY leveldb REQUIRED)
find_path(LEVELDB_INCLUDE_DIR leveldb/table.h REQUIRED)

add_subdirectory(${PROJECT_SOURCE_DIR}/proto ${PROJECT_BINARY_DIR}/proto)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ops/tensorflow_ops.txt)
file(READ ops/tensorflow_ops.txt op_table)
file(CONFIGURE OUTPUT tensorflow_ops.inc CONTENT "R\"table(@op_table@)table\"\n" @ONLY)

# Each folder is a library that links the one before it, and so sees only the folders above.
set(layers values ops graph formats registry analysis interpreter loader pipeline)

# All folders share one include root. So the headers of each are shadowed, for the folders above it,
# by stubs that fail the build.
function(hide_headers folder)
  file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder}/*.h)
  foreach(header IN LISTS headers)
    file(CONFIGURE OUTPUT hidden/${folder}/${header}
         CONTENT "#error \"${header} may be included only from host/${folder} and the folders below it\"\n")
  endforeach()
  foreach(target IN LISTS ARGN)
    target_include_directories(${target} BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/hidden/${folder})
  endforeach()
endfunction()

foreach(layer IN LISTS layers)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cc)
  add_library(host_${layer} STATIC ${sources})
  target_link_libraries(host_${layer} PUBLIC ${previous})
  hide_headers(${layer} ${above})
  set(previous host_${layer})
  list(APPEND above host_${layer})
endforeach()
add_library(grapnel_host ALIAS ${previous})

target_include_directories(host_values PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(host_values PUBLIC GRAPNEL_VERSION="${PROJECT_VERSION}")
target_link_libraries(host_values
  PUBLIC grapnel::plugin_api grapnel_proto absl::flat_hash_map absl::flat_hash_set
         absl::node_hash_set absl::statusor absl::strings absl::str_format
  PRIVATE Eigen3::Eigen PkgConfig::xxhash)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Moving an empty absl::InlinedVector copies its unused storage, which GCC takes for a read.
  target_compile_options(host_values PUBLIC -Wno-uninitialized -Wno-maybe-uninitialized)
endif()
target_link_options(host_values INTERFACE "LINKER:--as-needed")
target_include_directories(host_ops PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(host_formats SYSTEM PRIVATE ${LEVELDB_INCLUDE_DIR})
target_link_libraries(host_formats PUBLIC nlohmann_json::nlohmann_json
                      PRIVATE Boost::headers PkgConfig::nettle ${LEVELDB_LIBRARY})
target_link_libraries(host_analysis PRIVATE Eigen3::Eigen)
target_include_directories(host_interpreter SYSTEM PRIVATE ${MINIZIP_INCLUDE_DIR})
target_link_libraries(host_interpreter PRIVATE Eigen3::Eigen ${MINIZIP_LIBRARY} ZLIB::ZLIB)
target_link_libraries(host_loader PRIVATE Boost::headers Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(grapnel ${sources})
target_link_libraries(grapnel PRIVATE grapnel_host CLI11::CLI11 quick_to_load)
# CLI11 is large, and its file changes apart from the commands.
set_source_files_properties(cli/arguments.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Loading some thirty shared libraries takes longer than optimizing a small model. So the program
# takes the system's archives of them where it has both, and --as-needed drops the shared ones.
foreach(name leveldb snappy nettle xxhash z)
  find_library(${name}_ARCHIVE lib${name}.a)
  list(APPEND small_archives ${${name}_ARCHIVE})
endforeach()
if(NOT small_archives MATCHES NOTFOUND)
  target_link_libraries(grapnel PRIVATE "$<LINK_GROUP:RESCAN,${small_archives}>")
endif()
get_filename_component(folder "${Protobuf_LIBRARY}" DIRECTORY)
file(GLOB archives ${folder}/libabsl_*.a)
if(archives AND EXISTS ${folder}/libprotobuf.a)
  target_link_libraries(grapnel PRIVATE grapnel_proto ${folder}/libprotobuf.a ZLIB::ZLIB
                        "$<LINK_GROUP:RESCAN,${archives}>")
  # For cli/lazy_descriptors.cc.
  target_link_options(grapnel PRIVATE
    "LINKER:--wrap=_ZN6google8protobuf8internal20AddDescriptorsRunnerC1EPKNS1_15DescriptorTableE")
endif()
set_target_properties(grapnel PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS grapnel RUNTIME DESTINATION bin)

add_library(grapnel_bridge MODULE bridge/bridge.cc bridge/setup.cc)
target_link_libraries(grapnel_bridge PRIVATE grapnel_host)
target_link_options(grapnel_bridge PRIVATE "LINKER:--exclude-libs,ALL")
add_library(grapnel_tensorflow MODULE bridge/tensorflow_plugin.c)
target_include_directories(grapnel_tensorflow PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(grapnel_tensorflow PRIVATE grapnel::plugin_api ${CMAKE_DL_LIBS})
set_target_properties(grapnel_bridge grapnel_tensorflow PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS grapnel_bridge grapnel_tensorflow LIBRARY DESTINATION lib)

# None of these has a loop over the nodes of a graph that a run waits for, and -O1 compiles them sooner.
foreach(target grapnel grapnel_bridge grapnel_proto host_pipeline host_registry)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

hide_headers(cli ${above} grapnel_bridge)
hide_headers(bridge ${above} grapnel)
add_dependencies(product grapnel)
