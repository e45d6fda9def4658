# The project that pip builds. It puts a whole install of grapnel into the Python package, as `prefix`.
cmake_minimum_required(VERSION 3.25)
project(grapnel_wheel NONE)

set(GRAPNEL_BUILD "" CACHE PATH "A finished build of grapnel; without one, it is built here")
set(build ${GRAPNEL_BUILD})
if(NOT build)
  include(ExternalProject)
  set(build ${PROJECT_BINARY_DIR}/grapnel)
  ExternalProject_Add(grapnel SOURCE_DIR ${PROJECT_SOURCE_DIR}/../.. BINARY_DIR ${build}
                      CMAKE_ARGS --preset release -B ${build} -DBUILD_TESTING=OFF
                                 -DCMAKE_COMPILE_WARNING_AS_ERROR=OFF
                                 -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
                      INSTALL_COMMAND "" USES_TERMINAL_BUILD ON)
endif()
install(CODE "execute_process(COMMAND \"${CMAKE_COMMAND}\" --install \"${build}\" --component Unspecified
                                      --strip --prefix \"\${CMAKE_INSTALL_PREFIX}/grapnel/prefix\"
                              OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)")

# So find_package(grapnel) succeeds wherever the environment's `bin` is on the PATH.
foreach(name grapnel-config.cmake grapnel-config-version.cmake)
  configure_file(forward.cmake ${name} COPYONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name} DESTINATION ${SKBUILD_DATA_DIR}/share/cmake/grapnel)
endforeach()
