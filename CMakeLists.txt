cmake_minimum_required(VERSION 3.25)
project(grapnel VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "An optimizer and cost analyser for TensorFlow graphs")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Folded constants must not depend on whether the compiler fuses a multiply with an add.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

# Most of a source file's compile time goes into the headers and templates that its neighbours use
# too. So the files of a target are compiled, and linted, as one.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile the sources of a target together")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold GRAPNEL_HAS_MOLD)
if(GRAPNEL_HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

# Loading libstdc++ as a shared library, and binding each plugin to it, takes longer than optimizing a
# small model. No C++ object crosses between the program and a plugin, so each can hold the little
# that it uses. libgcc stays shared: a bad_alloc may unwind through both, and needs one unwinder.
option(GRAPNEL_STATIC_RUNTIME "Link libstdc++ into the program and the bundled plugins" ON)
add_library(quick_to_load INTERFACE)
check_linker_flag(CXX -static-libstdc++ GRAPNEL_HAS_STATIC_RUNTIME)
if(GRAPNEL_STATIC_RUNTIME AND GRAPNEL_HAS_STATIC_RUNTIME AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  target_link_options(quick_to_load INTERFACE -static-libstdc++ LINKER:--gc-sections
                      LINKER:--exclude-libs,ALL)
endif()
if(GRAPNEL_HAS_MOLD)
  # One mapping fewer for each file.
  target_link_options(quick_to_load INTERFACE LINKER:--no-rosegment)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

# The build tree is laid out as an install is, so the program finds its files in one way.
set(GRAPNEL_PLUGIN_DIR lib/grapnel/plugins)
set(GRAPNEL_DATA_DIR share/grapnel)

# Puts the files under `folder` that match `pattern` into the build tree, and installs them.
function(grapnel_add_data folder destination pattern)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/${pattern})
  foreach(file IN LISTS files)
    configure_file(${folder}/${file} ${PROJECT_BINARY_DIR}/${destination}/${file} COPYONLY)
    cmake_path(GET file PARENT_PATH parent)
    install(FILES ${folder}/${file} DESTINATION ${destination}/${parent})
  endforeach()
endfunction()

grapnel_add_data(${PROJECT_SOURCE_DIR}/configs ${GRAPNEL_DATA_DIR} *.json)
grapnel_add_data(${PROJECT_SOURCE_DIR}/examples ${GRAPNEL_DATA_DIR}/examples *.pbtxt)

option(GRAPNEL_FUZZ "Link tests/fuzz with libFuzzer" OFF)

find_package(Eigen3 REQUIRED NO_MODULE)

# All that a user runs, without the tests and the examples.
add_custom_target(product)

add_subdirectory(plugin_api)
add_subdirectory(host)
add_subdirectory(plugins)
add_subdirectory(python)

option(BUILD_TESTING "Build the tests" ON)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
include(cmake/packaging.cmake)
