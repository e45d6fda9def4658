# The same targets make two programs: the fuzzer, under the preset `fuzz`, and otherwise a test that
# runs each of them once on each seed. Both lie one folder below the build's root, as the program
# does, and so find its plugins.
add_library(fuzz_targets STATIC checkpoint.cc config.cc graph.cc harness.cc interpreter.cc journal.cc
            mutation.cc npz.cc passes.cc tensor.cc)
target_compile_definitions(fuzz_targets PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(fuzz_targets PUBLIC grapnel_host)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)

if(GRAPNEL_FUZZ)
  add_executable(fuzzer fuzzer.cc)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzzer PROPERTIES ENABLE_EXPORTS ON)
  add_custom_target(fuzzers DEPENDS fuzzer product)
else()
  # Compiled here too, so that it is checked.
  add_library(fuzzer OBJECT fuzzer.cc)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  add_executable(seeds_test seeds_test.cc)
  target_link_libraries(seeds_test PRIVATE fuzz_targets GTest::gtest_main)
  add_test(NAME fuzz/seeds COMMAND seeds_test)
endif()
