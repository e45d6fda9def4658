find_package(GTest REQUIRED)
# Not the first python3 on the PATH, but the one that has the system's pytest.
find_program(PYTEST NAMES pytest-3 pytest)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE grapnel_host GTest::gmock GTest::gtest_main)
add_test(NAME unit COMMAND unit_tests)

add_executable(cpp_layer_test abi/cpp_layer_test.cc)
target_link_libraries(cpp_layer_test PRIVATE grapnel::plugin_api GTest::gtest_main)
add_test(NAME abi/cpp_layer COMMAND cpp_layer_test)

# Each goes in a folder of its own, so that a test loads just the ones that it wants.
function(add_test_plugin name source)
  grapnel_add_plugin(${name} plugins/${source})
  target_compile_definitions(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugins/${name})
endfunction()
add_test_plugin(probes probes.cc)
add_test_plugin(faults faults.cc)
add_test_plugin(rewrites rewrites.cc)
add_test_plugin(struct_sizes struct_sizes.c)
add_test_plugin(taught_ops taught_ops.cc)
add_test_plugin(walks walks.cc)
target_link_libraries(walks PRIVATE grapnel::sdk)
add_test_plugin(regions regions.cc)
target_link_libraries(regions PRIVATE grapnel::sdk)
add_test_plugin(choices choices.cc)
target_link_libraries(choices PRIVATE grapnel::sdk)
add_test_plugin(shipping shipping.cc)
foreach(version 1.2 1.10 2.0)
  add_test_plugin(acme-${version} versions.c NAME="acme" VERSION="${version}")
endforeach()
add_test_plugin(acme-part versions.c NAME="acme" VERSION="3.0" SHARED_NAME="acme.other")
add_test_plugin(rival versions.c NAME="rival" VERSION="1.0")
add_test_plugin(dies_loading unloadable.c DIES)
add_test_plugin(needs_newer_abi unloadable.c)
add_library(file_system MODULE plugins/file_system.c)
set_target_properties(file_system PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugins/file_system)

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} passes/* handlers/*)
foreach(folder IN LISTS folders)
  add_test(NAME ${folder} COMMAND grapnel plugin test ${CMAKE_CURRENT_SOURCE_DIR}/${folder} --check all)
endforeach()
# The editing API must do the same in a child, whose journal is replayed, as in the host.
add_test(NAME api COMMAND grapnel plugin test ${CMAKE_CURRENT_SOURCE_DIR}/api --plugins $<TARGET_FILE:probes>)
add_test(NAME api/in_process COMMAND grapnel plugin test ${CMAKE_CURRENT_SOURCE_DIR}/api --plugins $<TARGET_FILE:probes> --in-process)

add_test(NAME sdk COMMAND grapnel plugin test ${CMAKE_CURRENT_SOURCE_DIR}/sdk --plugins $<TARGET_FILE:walks> --plugins $<TARGET_FILE:regions>)

add_test(NAME traits COMMAND grapnel plugin test ${CMAKE_CURRENT_SOURCE_DIR}/traits --plugins $<TARGET_FILE:taught_ops>)

add_subdirectory(fuzz)
add_subdirectory(op_graphs)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(selection -m "not toolchain")
endif()
file(GLOB files CONFIGURE_DEPENDS cli/test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  add_test(NAME cli/${name} COMMAND ${PYTEST} ${file} ${selection})
  # pytest exits with 5 when the selection leaves a file no test.
  set_tests_properties(cli/${name} PROPERTIES SKIP_RETURN_CODE 5
                       ENVIRONMENT "GRAPNEL=$<TARGET_FILE:grapnel>;PYTHONDONTWRITEBYTECODE=1")
endforeach()
