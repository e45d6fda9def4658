find_package(absl REQUIRED)

# It lies one folder below the build's root, as the program does, and so finds the plugins.
add_executable(op_graphs case.cc draft.cc judge.cc main.cc motifs.cc operands.cc)
target_link_libraries(op_graphs PRIVATE fuzz_targets absl::flags_parse)
target_compile_options(op_graphs PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(op_graphs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
# Abseil's shared library tells a flag's type by the address of a symbol, which must not be hidden.
set_target_properties(op_graphs PROPERTIES CXX_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN OFF)
add_dependencies(op_graphs product)

add_test(NAME op_graphs COMMAND op_graphs --graphs 300)
add_test(NAME op_graphs/finds_a_fault
         COMMAND op_graphs --graphs 12 --shrink 1 --program ${CMAKE_CURRENT_SOURCE_DIR}/saboteur)
set_tests_properties(op_graphs/finds_a_fault PROPERTIES ENVIRONMENT "GRAPNEL=$<TARGET_FILE:grapnel>"
                     PASS_REGULAR_EXPRESSION "wrong result.* = Mul\\(")
